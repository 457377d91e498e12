//! The first stage of `tune`: which candidates stay in the race, and which have won it.
//!
//! There is one race for the best candidate over all points, and one at each point. Nothing is
//! remembered between repeats: a candidate is still in a race if it was measured in the last one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Alternatives;
use super::alternatives::Point;
use crate::statistics::race::{Race, Times, in_one_state};
use crate::statistics::{Weighting, log_of_mean, mean, trimmed_mean};

/// The races after some number of repeats.
pub(super) struct Standings {
    /// The candidate that is best over all points.
    pub leader: usize,
    /// The others that may still overtake it.
    pursuers: BTreeSet<usize>,
    /// For each point, the candidates that are well ahead of the leader and of the default there,
    /// the quickest first.
    pub local_leaders: Vec<Vec<usize>>,
}

fn times_at(point: &Point, last: i64) -> BTreeMap<usize, Times> {
    let samples =
        point.entries.values().map(|entry| entry.repeats(|repeat| repeat <= last)).collect_vec();
    point.entries.keys().copied().zip(in_one_state(&samples.iter().collect_vec())).collect()
}

/// The candidates that were measured in the latest repeat in which any was.
fn remaining(times: &BTreeMap<usize, Times>) -> Vec<usize> {
    let latest = |own: &Times| own.keys().next_back().copied();
    let last = times.values().filter_map(latest).max();
    times
        .iter()
        .filter(|(_, own)| last.is_some() && latest(own) == last)
        .map(|(&candidate, _)| candidate)
        .collect()
}

impl Alternatives {
    /// Each candidate's mean time over all points, relative to the default, in the repeats in which
    /// it was measured at all of its points. Where it does not apply, the default takes its place.
    /// Points with weights count by the time that their application spends in them.
    fn overall_times(&self, times: &[BTreeMap<usize, Times>]) -> BTreeMap<usize, Times> {
        let level = |(point, times): (&Point, &BTreeMap<usize, Times>)| {
            Some(trimmed_mean(&times[&point.default].values().copied().collect_vec()))
                .filter(|level| level.is_finite())
        };
        let levels = self.points.iter().zip(times).map(level).collect_vec();
        let weights = self.points.iter().zip(&levels);
        let weights =
            weights.map(|(point, level)| (point.weight.as_ref(), level.map_or(f64::NAN, f64::exp)));
        let weighting = Weighting::of(&weights.collect_vec());
        let of_candidate = |candidate: usize| {
            let points = times.iter().zip(&levels);
            let own =
                Vec::from_iter(points.map(|(times, level)| times.get(&candidate).zip(*level)));
            let in_repeat = |&repeat: &i64| {
                let log = |own: &Option<(&Times, f64)>| {
                    own.map_or(Some(0.0), |(times, level)| Some(times.get(&repeat)? - level))
                };
                let logs = own.iter().map(log).collect::<Option<Vec<f64>>>()?;
                let weighted = |own: &Weighting| {
                    log_of_mean(own.parts.iter().copied().zip(logs.iter().copied()))
                };
                Some((repeat, weighting.as_ref().map_or_else(|| mean(&logs), weighted)))
            };
            Some((candidate, own.iter().flatten().next()?.0.keys().filter_map(in_repeat).collect()))
        };
        (0..self.candidates.len()).filter_map(of_candidate).collect()
    }

    pub(super) fn standings(&self, last_repeat: i64, log_margin: f64) -> Option<Standings> {
        let times = self.points.iter().map(|point| times_at(point, last_repeat)).collect_vec();
        let overall_times = self.overall_times(&times);
        let (overall, candidates) =
            (Race::new(&overall_times, log_margin), remaining(&overall_times));
        let leader = overall.leader(candidates.iter().copied())?;
        let pursuers = candidates
            .into_iter()
            .filter(|&other| other != leader && overall.may_catch_up(other, leader));
        let local = |(point, times): (&Point, &BTreeMap<usize, Times>)| {
            let race = Race::new(times, log_margin);
            let rivals = [point.default, leader]
                .into_iter()
                .filter(|rival| times.contains_key(rival))
                .collect_vec();
            let mut ahead = remaining(times);
            ahead.retain(|&own| rivals.iter().all(|&rival| race.is_well_ahead(own, rival)));
            let Some(first) = race.leader(ahead.iter().copied()) else { return Vec::new() };
            ahead.retain(|&own| own != first && race.may_catch_up(own, first));
            [vec![first], ahead].concat()
        };
        Some(Standings {
            leader,
            pursuers: pursuers.collect(),
            local_leaders: self.points.iter().zip(&times).map(local).collect(),
        })
    }

    /// The groups to measure after `last_repeat`, and the number of candidates among them. There
    /// are none when every race is decided. The default always takes part.
    pub fn still_racing(&self, last_repeat: i64, log_margin: f64) -> (Vec<usize>, usize) {
        let standings = self.standings(last_repeat, log_margin);
        let Some(Standings { leader, mut pursuers, local_leaders }) = standings else {
            return (Vec::new(), 0);
        };
        let is_open = !pursuers.is_empty() || local_leaders.iter().any(|own| own.len() > 1);
        pursuers.insert(leader);
        let mut wanted = Vec::new();
        for (point, local) in self.points.iter().zip(&local_leaders).filter(|_| is_open) {
            let takes_part = |own: &usize| {
                *own == point.default || pursuers.contains(own) || local.contains(own)
            };
            wanted.extend(point.entries.iter().filter(|entry| takes_part(entry.0)));
        }
        (
            wanted.iter().map(|(_, entry)| entry.group).unique().collect(),
            wanted.iter().map(|entry| entry.0).unique().count(),
        )
    }
}
