//! Chooses the pairs that are measured again while all other ranks rest, and says what that showed. A
//! fault is there every time, but congestion is not.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::matrix::PairTimes;
use crate::median;

/// A pair or a rank is measured again if it takes more than this many times its expected time.
pub const SUSPICIOUS: f64 = 1.15;
/// Other jobs can slow a pair even when it is measured alone, so a pair that stays slow gets this many tries.
pub const RETEST_PASSES: usize = 3;
/// A pair that has come back to this many times its expected time needs no further try.
const RECOVERED: f64 = 1.1;
/// These bound the time that a badly broken network takes to measure.
const MAX_RETESTS: usize = 2048;
const MAX_OF_RANK: usize = 32;
/// This many healthy pairs are also measured alone, to show how much faster any pair is without congestion.
const CONTROLS: usize = 5;

pub type TimesByPair = BTreeMap<[usize; 2], f64>;

/// For each pair that was measured alone, its time alone divided by its first time. The ratio is normalised
/// so that a healthy pair has about 1.
pub type Changes = HashMap<[usize; 2], f64>;

impl PairTimes<'_> {
    /// The ranks that seem slow to all their peers, each as the pair with its nearest one.
    fn suspicious_ranks(&self) -> Vec<([usize; 2], f64)> {
        let ranks = BTreeSet::from_iter(self.measured.iter().flat_map(|pair| pair.ranks));
        let of_rank = |rank: usize| {
            let slow = [false, true]
                .map(|is_local| self.slowness(rank, is_local).filter(|own| own.ratio > SUSPICIOUS));
            slow.into_iter()
                .flatten()
                .map(move |own| ([rank.min(own.nearest), rank.max(own.nearest)], own.ratio))
        };
        ranks.into_iter().flat_map(of_rank).collect()
    }

    pub fn changes(&self, alone: &TimesByPair) -> Changes {
        let retested = self
            .measured
            .iter()
            .filter_map(|pair| Some((pair.ranks, alone.get(&pair.ranks)? / pair.time_us)));
        let mut changes = Changes::from_iter(retested);
        let of_slow_ranks = Changes::from_iter(self.suspicious_ranks());
        let mut controls = [Vec::new(), Vec::new()];
        for (ranks, excess) in self.excesses() {
            if excess < SUSPICIOUS.sqrt() && !of_slow_ranks.contains_key(&ranks) {
                controls[usize::from(self.is_local(ranks))].extend(changes.get(&ranks));
            }
        }
        let usual = controls.map(|own: Vec<f64>| median(&own).min(1.0));
        changes
            .iter_mut()
            .for_each(|(ranks, change)| *change /= usual[usize::from(self.is_local(*ranks))]);
        changes
    }

    /// The pairs to measure in the next pass. `alone` has each pair's best time in the earlier ones.
    pub fn to_retest(&self, alone: &TimesByPair) -> Vec<[usize; 2]> {
        let mut ranked = Vec::from_iter(self.excesses());
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (slow, ordinary) = ranked.split_at(ranked.partition_point(|pair| pair.1 > SUSPICIOUS));
        let mut counts: HashMap<usize, usize> = HashMap::new();
        let has_turn = |(ranks, _): &([usize; 2], f64)| {
            let is_free = ranks.iter().all(|rank| counts.get(rank) != Some(&MAX_OF_RANK));
            ranks.iter().for_each(|&rank| *counts.entry(rank).or_default() += usize::from(is_free));
            is_free
        };
        let suspects =
            self.suspicious_ranks().into_iter().chain(slow.iter().copied().filter(has_turn));
        let changes = self.changes(alone);
        let is_open = |(ranks, ratio): &([usize; 2], f64)| {
            changes.get(ranks).is_none_or(|change| ratio * change > RECOVERED)
        };
        let mut pairs =
            BTreeSet::from_iter(suspects.take(MAX_RETESTS).filter(is_open).map(|pair| pair.0));
        for is_local in [false, true] {
            if alone.is_empty() && pairs.iter().any(|&ranks| self.is_local(ranks) == is_local) {
                let alike = ordinary
                    .iter()
                    .map(|pair| pair.0)
                    .filter(|&ranks| self.is_local(ranks) == is_local);
                let alike = Vec::from_iter(alike.filter(|ranks| !pairs.contains(ranks)));
                pairs.extend(
                    alike.iter().skip(alike.len().saturating_sub(CONTROLS) / 2).take(CONTROLS),
                );
            }
        }
        Vec::from_iter(pairs)
    }
}
