//! Estimates what each pair's time should be on a healthy network, from the times of the other pairs.
//!
//! A network has levels (the same node, the same switch, further away), which need not be known here. In a
//! tree of switches, the distance from A to B is at most the larger of their distances to any third rank C.
//! So the pair A-B counts as slow only if some third ranks are fast to both A and B.

use std::collections::{BTreeMap, HashMap};

use super::pair::PairTime;
use super::positions::{level_positions, positions};
use crate::median;

/// How many of each end's quickest peers are tried as third ranks.
const THIRD_RANKS: usize = 8;
/// A pair within a node is compared with the same two local ranks on other nodes, if at least this many nodes
/// have that pair.
const MIN_NODES: usize = 3;
/// Times within this factor of each other are taken to be of one level of the network.
const ONE_LEVEL: f64 = 1.1;

/// How slow one rank is to all its peers, compared with similar ranks, which are usually its nearest peers.
#[derive(Clone, Copy, Debug)]
pub struct Slowness {
    /// The rank's times divided by those of the similar ranks. It is about 1 unless the rank is slower both
    /// to its near peers and to its far ones.
    pub ratio: f64,
    /// The rank's time to its far peers divided by that to its nearest. This is about 1 for a rank that is
    /// slow only because it is far from all the others.
    pub spread: f64,
    /// Whether the similar ranks are known to be no nearer to the peers, so that distance cannot explain
    /// `ratio`.
    pub is_like_for_like: bool,
    pub nearest: usize,
}

/// The times of the measured pairs, indexed for comparison. Except in `measured`, times between nodes are
/// corrected for each rank's position on its node (see `level_positions`).
pub struct PairTimes<'a> {
    /// For each rank, a number that only the ranks of its node share.
    nodes: &'a [usize],
    node_count: usize,
    pub(super) measured: Vec<PairTime>,
    /// For each rank, its times by peer.
    times: Vec<BTreeMap<usize, f64>>,
    /// For each rank, its peers on other nodes and those on its own, each with the quickest first.
    peers: Vec<[Vec<(usize, f64)>; 2]>,
    positions: Vec<usize>,
    /// The times of the pairs within nodes, by the positions of their ranks, in ascending order.
    by_positions: HashMap<[usize; 2], Vec<f64>>,
}

/// The middle one of sorted values, or the lower of two. Faults only add time.
fn lower_median<T>(sorted: &[T]) -> Option<&T> {
    sorted.get(sorted.len().checked_sub(1)? / 2)
}

/// The lower and the upper quartile of sorted values, each rounded towards the quicker one.
fn quartiles(sorted: &[f64]) -> Option<[f64; 2]> {
    let last = sorted.len().checked_sub(1)?;
    Some([sorted[last / 4], sorted[3 * last / 4]])
}

impl<'a> PairTimes<'a> {
    pub fn new(nodes: &'a [usize], pairs: impl IntoIterator<Item = PairTime>) -> Self {
        let (measured, positions) = (Vec::from_iter(pairs), positions(nodes));
        let mut leveled = measured.clone();
        level_positions(nodes, &mut leveled);
        let (mut times, mut peers) =
            (vec![BTreeMap::new(); nodes.len()], vec![[Vec::new(), Vec::new()]; nodes.len()]);
        let mut by_positions: HashMap<_, Vec<f64>> = HashMap::new();
        for PairTime { ranks: [rank, peer], time_us } in leveled {
            let is_local = nodes[rank] == nodes[peer];
            for (own, other) in [(rank, peer), (peer, rank)] {
                times[own].insert(other, time_us);
                peers[own][usize::from(is_local)].push((other, time_us));
            }
            if is_local {
                by_positions.entry([positions[rank], positions[peer]]).or_default().push(time_us);
            }
        }
        peers.iter_mut().flatten().for_each(|own| own.sort_by(|a, b| a.1.total_cmp(&b.1)));
        by_positions.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let node_count = positions.iter().filter(|&&position| position == 0).count();
        Self { nodes, node_count, measured, times, peers, positions, by_positions }
    }

    pub fn is_local(&self, [rank, peer]: [usize; 2]) -> bool {
        self.nodes[rank] == self.nodes[peer]
    }

    /// The peers of `rank` on its own node, or else on other nodes, with the quickest first.
    pub fn peers(&self, rank: usize, is_local: bool) -> &[(usize, f64)] {
        &self.peers[rank][usize::from(is_local)]
    }

    /// For two ranks on one node, the median time of the same two local ranks over all nodes.
    fn on_other_nodes(&self, ranks: [usize; 2]) -> Option<f64> {
        let [a, b] = ranks.map(|rank| self.positions[rank]);
        let times = self.by_positions.get(&[a.min(b), a.max(b)]);
        lower_median(times.filter(|times| self.is_local(ranks) && times.len() >= MIN_NODES)?)
            .copied()
    }

    fn by_third_ranks(&self, ranks @ [rank, peer]: [usize; 2]) -> Option<f64> {
        let is_local = self.is_local(ranks);
        let quickest =
            |end| self.peers(end, is_local).iter().take(THIRD_RANKS).map(|third| third.0);
        let mut thirds = Vec::from_iter(quickest(rank).chain(quickest(peer)));
        thirds.sort_unstable();
        thirds.dedup();
        // The time to a rank of one's own node says nothing about the network.
        thirds.retain(|&third| ranks.iter().all(|&end| self.is_local([end, third]) == is_local));
        let reach =
            |third: &usize| Some(self.times[rank].get(third)?.max(*self.times[peer].get(third)?));
        let mut bounds = Vec::from_iter(thirds.iter().filter_map(reach));
        bounds.sort_by(f64::total_cmp);
        // Take the second lowest bound, since the lowest may be low by chance. If only a sample of the pairs
        // was measured, no third rank may have a time to both ends.
        bounds.get(1).or(bounds.first()).copied().or_else(|| self.by_far_peers(ranks))
    }

    /// Estimates a pair's time as the 90th percentile of its two ranks' times to their other peers. In a
    /// tree, at least half of those peers are as far away as the two are from each other, so even a small
    /// sample has some of them in its slowest tenth.
    fn by_far_peers(&self, ranks: [usize; 2]) -> Option<f64> {
        let peers = ranks.iter().flat_map(|&end| self.peers(end, self.is_local(ranks)));
        let mut times =
            Vec::from_iter(peers.filter(|peer| !ranks.contains(&peer.0)).map(|peer| peer.1));
        times.sort_by(f64::total_cmp);
        times.get(times.len() * 9 / 10).copied()
    }

    /// Each pair with the ratio of its time to its expected time. Pairs with no estimate are left out.
    pub fn excesses(&self) -> impl Iterator<Item = ([usize; 2], f64)> {
        self.measured.iter().filter_map(|&PairTime { ranks, .. }| {
            let expected = self.on_other_nodes(ranks).or_else(|| self.by_third_ranks(ranks))?;
            Some((ranks, self.times[ranks[0]][&ranks[1]] / expected))
        })
    }

    /// How slow `rank` is to the peers on its own node if `is_local`, and otherwise to those on other nodes.
    pub fn slowness(&self, rank: usize, is_local: bool) -> Option<Slowness> {
        let peers = self.peers(rank, is_local);
        let &[(nearest, quickest), _, ..] = peers else { return None };
        let excess = |&(peer, time): &(usize, f64)| Some(time / self.on_other_nodes([rank, peer])?);
        if let Some(mut excesses) = peers.iter().map(excess).collect::<Option<Vec<f64>>>() {
            excesses.sort_by(f64::total_cmp);
            return Some(Slowness {
                ratio: quartiles(&excesses)?[0],
                spread: 1.0,
                is_like_for_like: true,
                nearest,
            });
        }
        // With two nodes, only the other ranks of its own node have the same peers.
        let is_like_for_like = !is_local && self.node_count == 2;
        let likes = match is_like_for_like {
            true => self.peers(rank, true),
            false => &peers[..peers.partition_point(|peer| peer.1 <= quickest * ONE_LEVEL)],
        };
        let levels = |own: usize, other: usize| {
            let is_third =
                |peer: usize| if is_local { peer != other } else { !self.is_local([peer, other]) };
            let thirds = self.peers(own, is_local).iter().filter(|peer| is_third(peer.0));
            quartiles(&Vec::from_iter(thirds.map(|peer| peer.1)))
        };
        let against = |&(like, _): &(usize, f64)| {
            let ([near, far], theirs) = (levels(rank, like)?, levels(like, rank)?);
            Some(((near / theirs[0]).min(far / theirs[1]), far / quickest))
        };
        let (ratios, spreads): (Vec<f64>, Vec<f64>) =
            likes.iter().take(THIRD_RANKS).filter_map(against).unzip();
        (!ratios.is_empty()).then(|| Slowness {
            ratio: median(&ratios),
            spread: median(&spreads),
            is_like_for_like,
            nearest,
        })
    }
}
