//! Joins the exchanges of single ranks into patterns of all ranks.
//!
//! The profiler keeps counts and no trace, so it cannot tell which exchanges ran at the same time. Those
//! that ranks made about as often, with about as many bytes, are taken to belong together.

use std::collections::BTreeMap;

use halobench_model::{Pattern, Transfer};
use itertools::Itertools;

use super::profile::size_class;

/// A message's latency costs about as much as this many bytes do.
pub const BYTES_PER_MESSAGE: f64 = 4096.0;
/// A rank's other exchanges are dropped, so that memory grows only with the number of ranks.
const MAX_OF_RANK: usize = 256;
/// Exchanges whose counts or bytes differ by more than this factor do not share a pattern.
const MAX_FACTOR: f64 = 8.0;

/// The messages that one rank sends between two waits.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub count: f64,
    /// How many other lists of peers the rank had used before it first used this one.
    pub order: usize,
    pub peers: Vec<usize>,
    /// The mean bytes of each message.
    pub sizes: Vec<f64>,
}

impl Exchange {
    /// In bytes, for one call.
    fn cost(&self) -> f64 {
        self.sizes.iter().map(|size| size + BYTES_PER_MESSAGE).sum()
    }

    fn importance(&self) -> f64 {
        self.count * self.cost()
    }

    fn class(&self) -> u32 {
        size_class(self.sizes.iter().copied().fold(0.0, f64::max))
    }

    /// How unlike `other` it is, unless the two cannot belong together.
    fn distance(&self, other: &Self) -> Option<f64> {
        let bytes = |own: &Self| own.sizes.iter().sum::<f64>() + 64.0;
        let [count, size] =
            [self.count / other.count, bytes(self) / bytes(other)].map(|own| own.ln().abs());
        let order = 0.1 * self.order.abs_diff(other.order).min(4) as f64;
        (count.max(size) <= MAX_FACTOR.ln()).then_some(count + size + order)
    }
}

pub fn most_important(all: &mut Vec<Exchange>) {
    all.sort_by(|a, b| b.importance().total_cmp(&a.importance()));
    all.truncate(MAX_OF_RANK);
    all.shrink_to_fit();
}

/// Averages the exchanges that have the same peers, and sizes within `classes` of each other.
fn merged(all: &[Exchange], classes: u32) -> Vec<Exchange> {
    let sorted = all
        .iter()
        .map(|own| (own.class(), own.clone()))
        .sorted_by_key(|own| (own.1.peers.clone(), own.0));
    let merge = |(first, mut one): (u32, Exchange), (class, other): (u32, Exchange)| {
        if one.peers != other.peers || class > first + classes {
            return Err(((first, one), (class, other)));
        }
        one.count += other.count;
        for (size, added) in one.sizes.iter_mut().zip(other.sizes) {
            *size += (added - *size) * other.count / one.count;
        }
        Ok((first, one))
    };
    sorted.coalesce(merge).map(|own| own.1).collect()
}

/// A pattern, how often it is exchanged, and the messages and bytes of the program that it stands for.
pub struct Joined {
    pub pattern: Pattern,
    pub count: f64,
    pub covered: [f64; 2],
}

/// Takes the most important exchange that is left, and the closest one of each other rank.
fn take_pattern(ranks: &mut BTreeMap<usize, Vec<Exchange>>) -> Option<Joined> {
    let first =
        ranks.values().flatten().max_by(|a, b| a.importance().total_cmp(&b.importance()))?.clone();
    let closest = |(&rank, own): (&usize, &mut Vec<Exchange>)| {
        let distances =
            own.iter().enumerate().filter_map(|(place, one)| Some((one.distance(&first)?, place)));
        Some((rank, distances.min_by(|a, b| a.0.total_cmp(&b.0))?.1))
    };
    let chosen = ranks.iter_mut().filter_map(closest).collect_vec();
    let counts =
        chosen.iter().map(|(rank, place)| ranks[rank][*place].count).sorted_by(f64::total_cmp);
    let count = counts.as_slice()[(chosen.len() - 1) / 2].min(first.count);
    let mut joined = Joined { pattern: Pattern(Vec::new()), count, covered: [0.0; 2] };
    for (from, place) in chosen {
        let own = ranks.get_mut(&from)?;
        let exchange = &mut own[place];
        if 2.0 * exchange.count < count {
            continue;
        }
        let taken = count.min(exchange.count);
        for (&to, size) in exchange.peers.iter().zip(&exchange.sizes) {
            let bytes = (size.round() as u64).min(i32::MAX as u64);
            joined.pattern.0.push(Transfer { from, to, bytes });
            joined.covered[0] += taken;
            joined.covered[1] += taken * size.min(f64::from(i32::MAX));
        }
        exchange.count -= taken;
        own.retain(|one| one.count > 0.0);
    }
    Some(joined)
}

/// The most important patterns first.
pub fn patterns(
    ranks: &BTreeMap<usize, Vec<Exchange>>,
    classes: u32,
) -> impl Iterator<Item = Joined> {
    let mut left = ranks.iter().map(|(&rank, own)| (rank, merged(own, classes))).collect();
    std::iter::from_fn(move || take_pattern(&mut left))
}
