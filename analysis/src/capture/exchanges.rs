//! Joins the exchanges of single ranks into patterns of all ranks.
//!
//! The profiler keeps counts and no trace, so it cannot tell which exchanges ran at the same time. Those
//! that ranks made about as often, with about as many bytes, are taken to belong together.

use std::collections::BTreeMap;

use halobench_model::{Pattern, Transfer};
use itertools::Itertools;

/// A message's latency costs about as much as this many bytes do.
pub const BYTES_PER_MESSAGE: f64 = 4096.0;
/// Only this many exchanges are kept for each rank, so that memory grows only with the number of ranks.
const MAX_OF_RANK: usize = 256;
/// Exchanges whose counts or bytes differ by more than this factor do not share a pattern.
const MAX_FACTOR: f64 = 8.0;

/// Sizes within one class differ by at most a fifth.
pub(super) fn size_class(bytes: f64) -> u32 {
    (4.0 * (bytes + 1.0).log2()) as u32
}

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
    /// The cost of one call in bytes, with each message's latency counted as `BYTES_PER_MESSAGE`.
    fn cost(&self) -> f64 {
        self.sizes.iter().map(|size| size + BYTES_PER_MESSAGE).sum()
    }

    fn importance(&self) -> f64 {
        self.count * self.cost()
    }

    fn class(&self) -> u32 {
        size_class(self.sizes.iter().copied().fold(0.0, f64::max))
    }

    /// How much this exchange differs from `other`, or `None` if they cannot be in one pattern.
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
    #[expect(clippy::result_large_err, reason = "`coalesce` takes both items back as the error")]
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
) -> impl Iterator<Item = Joined> + use<> {
    let mut left = ranks.iter().map(|(&rank, own)| (rank, merged(own, classes))).collect();
    std::iter::from_fn(move || take_pattern(&mut left))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_exchange(random: &mut fastrand::Rng, ranks: usize, order: usize) -> Exchange {
        let peers = (0..random.usize(1..4)).map(|_| random.usize(..ranks)).collect_vec();
        let sizes = peers.iter().map(|_| f64::from(random.u32(..1 << 20) >> random.u32(..20)));
        let sizes = sizes.collect();
        Exchange {
            count: f64::from(random.u32(1..1 << 12) >> random.u32(..12)) + 1.0,
            order,
            peers,
            sizes,
        }
    }

    #[test]
    fn the_patterns_cover_each_message_once() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let count = random.usize(1..9);
            let mut ranks = BTreeMap::<usize, Vec<Exchange>>::new();
            for order in 0..random.usize(1..30) {
                let exchange = random_exchange(&mut random, count, order);
                ranks.entry(random.usize(..count)).or_default().push(exchange);
            }
            let sent = ranks
                .values()
                .flatten()
                .flat_map(|own| own.sizes.iter().map(|size| own.count * size));
            let joined = patterns(&ranks, random.u32(1..9)).take(10_000).collect_vec();
            let covered: f64 = joined.iter().map(|own| own.covered[1]).sum();
            assert!((covered - sent.sum::<f64>()).abs() <= 1e-9 * covered);
            for own in joined {
                // A rank that makes the exchange less often than the others is replayed as often as they are.
                let replayed = own.count * own.pattern.0.len() as f64;
                assert!((own.covered[0]..=2.0 * own.covered[0]).contains(&replayed));
            }
        }
    }

    #[test]
    fn the_exchanges_of_a_ring_are_found_again() {
        let exchange =
            |rank: usize, (order, (step, count, size)): (usize, (usize, f64, f64))| Exchange {
                count,
                order,
                peers: vec![(rank + step) % 6],
                sizes: vec![size * (1.0 + rank as f64 / 20.0)],
            };
        let kinds = [(1, 100.0, 8000.0), (5, 100.0, 8000.0), (3, 7.0, 64.0)];
        let of_rank =
            |rank| (rank, kinds.into_iter().enumerate().map(|own| exchange(rank, own)).collect());
        let found = patterns(&(0..6).map(of_rank).collect(), 1).map(|own| {
            let steps = own.pattern.0.iter().map(|message| (6 + message.to - message.from) % 6);
            (steps.collect_vec(), own.count as u32)
        });
        assert_eq!(
            found.sorted().collect_vec(),
            [(vec![1; 6], 100), (vec![3; 6], 7), (vec![5; 6], 100)]
        );
    }
}
