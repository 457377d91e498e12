//! The times of many pairs of ranks, and what each should be in view of the others.
//!
//! A network has levels: the same node, the same switch, and further away. They need not be known.
//! In a tree of switches, two ranks are never further from each other than the more distant of them
//! is from any third rank. So a pair is slow only if third ranks are quick to both of its ends.

use std::collections::{BTreeMap, HashMap};

/// How many of each end's quickest peers are tried as third ranks.
const THIRD_RANKS: usize = 8;
/// Pairs within a node are compared with the same pairs of other nodes, if this many nodes have them.
const MIN_NODES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct PairTime {
    /// The lower rank comes first.
    pub ranks: [usize; 2],
    pub time_us: f64,
}

pub struct PairTimes<'a> {
    /// For each rank, a number that only the ranks of its node share.
    nodes: &'a [usize],
    /// For each rank, its times by peer.
    times: Vec<BTreeMap<usize, f64>>,
    /// For each rank, its peers on other nodes and those on its own, each with the quickest first.
    peers: Vec<[Vec<(usize, f64)>; 2]>,
    /// Each rank's number within its node.
    local_ranks: Vec<usize>,
    /// The times of the pairs within nodes, by those numbers, in ascending order.
    by_local_ranks: HashMap<[usize; 2], Vec<f64>>,
}

/// The middle one of sorted values, or the lower of two. Faults only add time.
fn lower_median<T>(sorted: &[T]) -> Option<&T> {
    sorted.get(sorted.len().checked_sub(1)? / 2)
}

impl<'a> PairTimes<'a> {
    pub fn new(nodes: &'a [usize], pairs: impl IntoIterator<Item = PairTime>) -> Self {
        let mut counts = HashMap::new();
        let local_ranks = Vec::from_iter(
            nodes
                .iter()
                .map(|node| *counts.entry(node).and_modify(|count| *count += 1).or_insert(0)),
        );
        let (mut times, mut peers) =
            (vec![BTreeMap::new(); nodes.len()], vec![[Vec::new(), Vec::new()]; nodes.len()]);
        let mut by_local_ranks: HashMap<_, Vec<f64>> = HashMap::new();
        for PairTime { ranks: [rank, peer], time_us } in pairs {
            let is_local = nodes[rank] == nodes[peer];
            for (own, other) in [(rank, peer), (peer, rank)] {
                times[own].insert(other, time_us);
                peers[own][usize::from(is_local)].push((other, time_us));
            }
            if is_local {
                by_local_ranks
                    .entry([local_ranks[rank], local_ranks[peer]])
                    .or_default()
                    .push(time_us);
            }
        }
        peers.iter_mut().flatten().for_each(|own| own.sort_by(|a, b| a.1.total_cmp(&b.1)));
        by_local_ranks.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
        Self { nodes, times, peers, local_ranks, by_local_ranks }
    }

    /// The peers of `rank` on its own node, or else on other nodes, with the quickest first.
    pub fn peers(&self, rank: usize, is_local: bool) -> &[(usize, f64)] {
        &self.peers[rank][usize::from(is_local)]
    }

    pub fn typical_us(&self, rank: usize, is_local: bool) -> Option<f64> {
        lower_median(self.peers(rank, is_local)).map(|peer| peer.1)
    }

    /// What the pair should take, if its peers allow that to be said.
    pub fn expected_us(&self, [rank, peer]: [usize; 2]) -> Option<f64> {
        let is_local = self.nodes[rank] == self.nodes[peer];
        let elsewhere = self.by_local_ranks.get(&[self.local_ranks[rank], self.local_ranks[peer]]);
        if let Some(times) = elsewhere.filter(|times| is_local && times.len() >= MIN_NODES) {
            return lower_median(times).copied();
        }
        let quickest =
            |end| self.peers(end, is_local).iter().take(THIRD_RANKS).map(|third| third.0);
        let mut thirds = Vec::from_iter(quickest(rank).chain(quickest(peer)));
        thirds.sort_unstable();
        thirds.dedup();
        let reach =
            |third: &usize| Some(self.times[rank].get(third)?.max(*self.times[peer].get(third)?));
        let mut bounds = Vec::from_iter(thirds.iter().filter_map(reach));
        bounds.sort_by(f64::total_cmp);
        // The lowest bound may be low by chance. In a sample there may be none.
        let typical = || {
            let is_only_peer = self.peers(rank, is_local).len() < 2;
            Some(self.typical_us(rank, is_local)?.max(self.typical_us(peer, is_local)?))
                .filter(|_| !is_only_peer)
        };
        bounds.get(1).or(bounds.first()).copied().or_else(typical)
    }
}
