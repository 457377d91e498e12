//! Finds the slow nodes, ranks and links in the times of pairs of ranks.
//!
//! Pairs within a node are compared only with each other, as are pairs between nodes. The threshold
//! follows the noise among them, so it needs no setting for a particular network.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use halobench_model::links::{PairTime, PairTimes};
use halobench_model::median;
use itertools::Itertools;
use serde::Serialize;

use super::summaries::deviation_from_distances;

/// Nothing is a suspect unless it is this much slower than expected, and also this many standard
/// deviations. Among half a million healthy pairs, one is five deviations out.
const MIN_RATIO: f64 = 1.25;
const DEVIATIONS: f64 = 7.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SuspectKind {
    Node,
    Rank,
    Link,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlowRanks {
    pub kind: SuspectKind,
    pub ranks: Vec<usize>,
    /// Their time over the expected one.
    pub ratio: f64,
}

#[derive(Debug, Default)]
pub struct Outliers {
    pub suspects: Vec<SlowRanks>,
    /// The pairs that were slow only while other pairs were communicating.
    pub congested_pairs: usize,
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let sorted = values.sorted_by(f64::total_cmp).collect_vec();
    sorted
        .get((sorted.len().saturating_sub(1) as f64 * share) as usize)
        .copied()
        .unwrap_or(f64::NAN)
}

/// The ratio from which one of `ratios` is an outlier. The noise is taken from the lower half, which
/// faults do not reach.
fn threshold(ratios: impl Iterator<Item = f64> + Clone) -> f64 {
    let centre = quantile(ratios.clone(), 0.5);
    let below =
        ratios.filter(|&ratio| ratio <= centre).map(|ratio| (centre / ratio).ln()).collect_vec();
    (centre * (DEVIATIONS * deviation_from_distances(&below)).exp())
        .clamp(MIN_RATIO, 1.8 * centre.max(1.0))
}

/// The ranks that are slow to all their peers, within their node or else beyond it, each with its
/// ratio. A rank that is only far from most others, as behind a small switch, is quick to some.
fn slow_ranks(times: &PairTimes, ranks: usize, is_local: bool) -> Vec<(usize, f64)> {
    let figures = |rank| match times.peers(rank, is_local) {
        [quickest, _, ..] => Some((rank, quickest.1, times.typical_us(rank, is_local)?)),
        _ => None,
    };
    let all = (0..ranks).filter_map(figures).collect_vec();
    if all.is_empty() {
        return Vec::new();
    }
    let (near, typical) =
        (quantile(all.iter().map(|one| one.1), 0.1), quantile(all.iter().map(|one| one.2), 0.5));
    let limit = threshold(all.iter().map(|one| one.2 / typical));
    let slow = all.into_iter().filter(|one| one.2 / typical > limit && one.1 / near > limit);
    slow.map(|(rank, _, own)| (rank, own / typical)).collect()
}

fn nodes_and_ranks(nodes: &[usize], slow: &BTreeMap<usize, f64>) -> Vec<SlowRanks> {
    let (sizes, mut suspects) = (nodes.iter().counts(), Vec::new());
    for (node, own) in slow.iter().into_group_map_by(|(rank, _)| nodes[**rank]) {
        let (ranks, ratios): (Vec<usize>, Vec<f64>) = own.into_iter().unzip();
        match sizes.len() > 1 && ranks.len() == sizes[&node] {
            true => {
                suspects.push(SlowRanks { kind: SuspectKind::Node, ranks, ratio: median(&ratios) })
            }
            false => suspects.extend(ranks.into_iter().zip(ratios).map(|(rank, ratio)| {
                SlowRanks { kind: SuspectKind::Rank, ranks: vec![rank], ratio }
            })),
        }
    }
    suspects
}

/// `nodes` has each rank's node. `alone` has the pairs that were measured again by themselves.
pub fn find_suspects(
    nodes: &[usize],
    pairs: &[PairTime],
    alone: &HashMap<[usize; 2], f64>,
) -> Outliers {
    let times = PairTimes::new(nodes, pairs.iter().copied());
    let slow = BTreeMap::from_iter(
        [true, false].into_iter().flat_map(|is_local| slow_ranks(&times, nodes.len(), is_local)),
    );
    let mut findings = Outliers { suspects: nodes_and_ranks(nodes, &slow), congested_pairs: 0 };

    let others = pairs
        .iter()
        .filter(|pair| pair.ranks.iter().all(|rank| !slow.contains_key(rank)))
        .copied()
        .collect_vec();
    let times = if slow.is_empty() { times } else { PairTimes::new(nodes, others.iter().copied()) };
    let is_local = |pair: &PairTime| nodes[pair.ranks[0]] == nodes[pair.ranks[1]];
    let judged = others
        .iter()
        .filter_map(|pair| Some((pair, pair.time_us / times.expected_us(pair.ranks)?)));
    // All slow pairs between two nodes are one link.
    let mut links: BTreeMap<[usize; 3], (BTreeSet<usize>, Vec<f64>)> = BTreeMap::new();
    for alike in judged.into_group_map_by(|(pair, _)| is_local(pair)).into_values() {
        let limit = threshold(alike.iter().map(|one| one.1));
        let change_alone = |pair: &PairTime| Some(alone.get(&pair.ranks)? / pair.time_us);
        let controls = alike
            .iter()
            .filter(|one| one.1 < MIN_RATIO.sqrt())
            .filter_map(|one| change_alone(one.0));
        let usual_change = median(&controls.collect_vec()).min(1.0);
        for &(pair, ratio) in alike.iter().filter(|one| one.1 > limit) {
            if change_alone(pair).is_some_and(|change| ratio * change / usual_change <= limit) {
                findings.congested_pairs += 1;
                continue;
            }
            let ([rank, peer], ends) = (pair.ranks, pair.ranks.map(|rank| nodes[rank]));
            let place = if is_local(pair) {
                [rank, peer, 1]
            } else {
                [ends[0].min(ends[1]), ends[0].max(ends[1]), 0]
            };
            let link = links.entry(place).or_default();
            link.0.extend(pair.ranks);
            link.1.push(ratio);
        }
    }
    let link = |(ranks, ratios): (BTreeSet<usize>, Vec<f64>)| SlowRanks {
        kind: SuspectKind::Link,
        ranks: Vec::from_iter(ranks),
        ratio: median(&ratios),
    };
    findings.suspects.extend(links.into_values().map(link));
    findings
}
