//! Finds the slow nodes, ranks and links in the times of pairs of ranks.
//!
//! Pairs within a node are compared only with each other, as are pairs between nodes. The threshold
//! follows the noise among them, so it needs no setting for a particular network.

use std::collections::{BTreeMap, BTreeSet};

use halobench_model::links::{Changes, PairTime, PairTimes, SUSPICIOUS, Slowness, TimesByPair};
use halobench_model::median;
use itertools::Itertools;
use serde::Serialize;

use super::summaries::deviation_from_distances;

/// Nothing is a suspect unless it is this much slower than expected.
const MIN_RATIO: f64 = 1.18;
/// The highest allowed chance that normal noise takes any healthy pair past the threshold.
const FALSE_ALARMS: f64 = 0.01;
/// The largest ratio that distance can explain. Two more levels of switches add four hops to a path that
/// already has two adapters and a switch, and a hop takes less than half as long as an adapter.
const MAX_BY_DISTANCE: f64 = 1.75;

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
    /// The nodes or ranks that are slower than all others, but may only be further away.
    pub undecided: Vec<SlowRanks>,
    /// The nodes whose time to their nearest neighbour is about the usual one, so they are not just far away.
    pub near_nodes: BTreeSet<usize>,
    /// The number of slow pairs that were quick when measured alone, or were not measured again.
    pub congested_pairs: usize,
}

/// Where the ranks are, as far as that is known beforehand.
#[derive(Default)]
pub struct Layout {
    /// Each rank's node.
    pub nodes: Vec<usize>,
    /// For each node the switches above it, from the top down. It is empty if they are not known.
    pub switches: Vec<Vec<String>>,
    /// The nodes that another measurement has shown to be near some other.
    pub near_nodes: BTreeSet<usize>,
}

impl Layout {
    /// The levels of switches that a message between two ranks climbs above the first.
    fn level(&self, ranks: [usize; 2]) -> Option<usize> {
        let [own, other] = ranks.map(|rank| self.switches.get(self.nodes[rank]));
        let shared = own?.iter().zip(other?).take_while(|(a, b)| a == b).count();
        Some(own?.len().max(other?.len()) - shared)
    }

    /// The time of `rank` to its nearest peers, over that of other nodes' pairs that are as far apart.
    fn ratio_at_same_level(&self, times: &PairTimes, rank: usize) -> Option<f64> {
        let level =
            times.peers(rank, false).iter().filter_map(|peer| self.level([rank, peer.0])).min()?;
        let at_level = |own: usize| {
            let is_alike = move |peer: usize| {
                self.level([own, peer]) == Some(level) && !times.is_local([rank, peer])
            };
            times.peers(own, false).iter().filter(move |peer| is_alike(peer.0)).map(|peer| peer.1)
        };
        let others = (0..self.nodes.len())
            .filter(|&other| !times.is_local([rank, other]))
            .flat_map(at_level);
        Some(median(&at_level(rank).collect_vec()) / median(&others.collect_vec()))
            .filter(|ratio| !ratio.is_nan())
    }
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
    // A normal value is more than z deviations out with a chance below exp(−z² / 2).
    let deviations = (2.0 * (ratios.clone().count() as f64 / FALSE_ALARMS).ln()).sqrt();
    let below =
        ratios.filter(|&ratio| ratio <= centre).map(|ratio| (centre / ratio).ln()).collect_vec();
    (centre * (deviations * deviation_from_distances(&below)).exp())
        .clamp(MIN_RATIO, 1.8 * centre.max(1.0))
}

/// Returns the pairs that are slower than expected even when measured alone, each with its ratio, and the
/// number of other slow pairs. If no pair was measured alone (`changes` is empty), the first times decide.
fn slow_pairs(times: &PairTimes, changes: &Changes) -> (BTreeMap<[usize; 2], f64>, usize) {
    let (mut slow, mut congested) = (BTreeMap::new(), 0);
    for alike in times.excesses().into_group_map_by(|pair| times.is_local(pair.0)).into_values() {
        let limit = threshold(alike.iter().map(|pair| pair.1));
        for (ranks, ratio) in alike.into_iter().filter(|pair| pair.1 > limit) {
            match changes
                .get(&ranks)
                .map_or(changes.is_empty(), |change| ratio * change > SUSPICIOUS)
            {
                true => drop(slow.insert(ranks, ratio)),
                false => congested += 1,
            }
        }
    }
    (slow, congested)
}

/// The ranks that are slow to all their peers: on the same node if `is_local`, and otherwise on other
/// nodes. Each comes with its ratio, and whether distance is ruled out as the cause.
fn slow_ranks(
    layout: &Layout,
    times: &PairTimes,
    changes: &Changes,
    is_local: bool,
) -> Vec<(usize, f64, bool)> {
    let all = (0..layout.nodes.len())
        .filter_map(|rank| Some((rank, times.slowness(rank, is_local)?)))
        .collect_vec();
    if all.is_empty() {
        return Vec::new();
    }
    let limit = threshold(all.iter().map(|own| own.1.ratio));
    let quick_nodes = BTreeSet::from_iter(
        all.iter().filter(|own| own.1.ratio <= SUSPICIOUS.sqrt()).map(|own| layout.nodes[own.0]),
    );
    let judge = |&(rank, Slowness { ratio, spread, is_like_for_like, .. }): &(usize, Slowness)| {
        let retests = times
            .peers(rank, is_local)
            .iter()
            .filter_map(|&(peer, _)| changes.get(&[rank.min(peer), rank.max(peer)]));
        if ratio <= limit
            || retests.copied().reduce(f64::max).is_some_and(|change| ratio * change <= SUSPICIOUS)
        {
            return None;
        }
        if let Some(ratio) =
            layout.ratio_at_same_level(times, rank).filter(|_| !is_local && !is_like_for_like)
        {
            return (ratio > limit).then_some((rank, ratio, true));
        }
        let node = &layout.nodes[rank];
        let is_near = !is_local && (quick_nodes.contains(node) || layout.near_nodes.contains(node));
        Some((
            rank,
            ratio,
            is_like_for_like || is_near || spread > limit || ratio > MAX_BY_DISTANCE,
        ))
    };
    all.iter().filter_map(judge).collect()
}

fn near_nodes(nodes: &[usize], times: &PairTimes) -> BTreeSet<usize> {
    let nearest = (0..nodes.len())
        .filter_map(|rank| Some((nodes[rank], times.peers(rank, false).first()?.1)));
    let usual = quantile(nearest.clone().map(|own| own.1), 0.5);
    nearest.filter(|own| own.1 <= usual * SUSPICIOUS.sqrt()).map(|own| own.0).collect()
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

/// All slow pairs between two nodes are one link.
fn links(nodes: &[usize], slow: BTreeMap<[usize; 2], f64>) -> Vec<SlowRanks> {
    let place = |(ranks, _): &([usize; 2], f64)| match ranks.map(|rank| nodes[rank]) {
        [a, b] if a == b => (*ranks, true),
        [a, b] => ([a.min(b), a.max(b)], false),
    };
    let link = |pairs: Vec<([usize; 2], f64)>| SlowRanks {
        kind: SuspectKind::Link,
        ranks: pairs.iter().flat_map(|pair| pair.0).sorted().dedup().collect(),
        ratio: median(&pairs.iter().map(|pair| pair.1).collect_vec()),
    };
    BTreeMap::from_iter(slow.into_iter().into_group_map_by(place)).into_values().map(link).collect()
}

/// `alone` has the pairs that were measured again by themselves.
pub fn find_suspects(layout: &Layout, pairs: &[PairTime], alone: &TimesByPair) -> Outliers {
    let (nodes, times) = (&layout.nodes, PairTimes::new(&layout.nodes, pairs.iter().copied()));
    let (changes, near_nodes) = (times.changes(alone), near_nodes(nodes, &times));
    let (mut slow_links, mut congested_pairs) = slow_pairs(&times, &changes);
    // A pair's expected time already allows for distance, so a slow rank in a slow pair has a real fault.
    let with_slow_link = BTreeSet::from_iter(slow_links.keys().flatten().copied());
    let (mut slow, mut undecided) = (BTreeMap::new(), BTreeMap::new());
    for (rank, ratio, is_sure) in [true, false]
        .into_iter()
        .flat_map(|is_local| slow_ranks(layout, &times, &changes, is_local))
    {
        if is_sure || with_slow_link.contains(&rank) { &mut slow } else { &mut undecided }
            .insert(rank, ratio);
    }
    // The ranks of a node are equally far from other nodes, so proof for one of them holds for all.
    let slow_nodes = BTreeSet::from_iter(slow.keys().map(|&rank| nodes[rank]));
    let (proven, undecided): (BTreeMap<_, _>, _) =
        undecided.into_iter().partition(|own| slow_nodes.contains(&nodes[own.0]));
    slow.extend(proven);
    if !slow.is_empty() {
        let others =
            pairs.iter().filter(|pair| pair.ranks.iter().all(|rank| !slow.contains_key(rank)));
        (slow_links, congested_pairs) =
            slow_pairs(&PairTimes::new(nodes, others.copied()), &changes);
    }
    Outliers {
        suspects: [nodes_and_ranks(nodes, &slow), links(nodes, slow_links)].concat(),
        undecided: nodes_and_ranks(nodes, &undecided),
        near_nodes,
        congested_pairs,
    }
}
