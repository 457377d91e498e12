//! Decides which candidates of `tune` are worth another launch.
//!
//! The rule is quick rather than certain, and does not control an error rate. That is safe because a race
//! only proposes a winner: the verdict comes from new launches.

use std::collections::BTreeMap;

use halobench_dataset::States;
use halobench_model::median;
use itertools::Itertools;

use super::summaries::{MIN_NOISE, deviation_from_distances, mean};
use super::{Observation, Sample};

/// A candidate is dropped once it is this many standard errors short of beating the leader by the
/// margin.
const DROPPING_ERRORS: f64 = 2.0;
/// A launch that is this many standard deviations slower than a candidate's others is left out.
const WILD_DEVIATIONS: f64 = 4.0;
/// Every candidate gets this many launches, so that one wild launch cannot drop it.
const MIN_LAUNCHES: usize = 2;

/// The logarithm of a candidate's time in each repeat.
pub type Times = BTreeMap<i64, f64>;

/// The candidates' times at one point, corrected to the most common machine state. A state's effect is
/// estimated only from candidates that ran in both states, so a candidate that causes a slow state is still
/// charged for it.
pub fn in_one_state(samples: &[&Sample]) -> Vec<Times> {
    let latencies =
        || samples.iter().flat_map(|sample| sample.values()).map(|one| one.core_latency_ns);
    let states = States::of(latencies());
    let usual = States::most_common(latencies().collect(), |&latency| latency);
    let usual = usual.first().and_then(|&latency| states.index(latency));
    let level = |sample: &Sample, state: Option<usize>| {
        let own = sample.values().filter(|one| states.index(one.core_latency_ns) == state);
        Some(median(&own.map(|one| one.log).collect_vec())).filter(|level| level.is_finite())
    };
    let effect = |state: Option<usize>| {
        let each =
            samples.iter().filter_map(|sample| Some(level(sample, state)? - level(sample, usual)?));
        let effect = median(&each.collect_vec());
        (state, if effect.is_finite() { effect } else { 0.0 })
    };
    let effects =
        BTreeMap::from_iter(latencies().map(|latency| states.index(latency)).unique().map(effect));
    let time = |one: &Observation| one.log - effects[&states.index(one.core_latency_ns)];
    let times = |own: &&Sample| own.iter().map(|(unit, one)| (unit.1, time(one))).collect();
    samples.iter().map(times).collect()
}

/// The candidates' times so far, by the candidates' numbers.
pub struct Race {
    /// Each candidate's typical time, and the number of launches behind it.
    scores: BTreeMap<usize, (f64, usize)>,
    /// The standard deviation of one launch, from all candidates together.
    noise: f64,
    log_margin: f64,
}

impl Race {
    pub fn new(times: &BTreeMap<usize, Times>, log_margin: f64) -> Self {
        let steps = times.values().flat_map(|own| own.values().tuple_windows());
        let steps = steps.map(|(a, b): (&f64, &f64)| (a - b).abs() / 2_f64.sqrt()).collect_vec();
        // Inflate the noise estimate while it is based on few launches.
        let noise = deviation_from_distances(&steps).max(MIN_NOISE)
            * (1.0 + 3.0 / steps.len().max(1) as f64);
        let score = |own: &Times| {
            let sorted = own.values().copied().sorted_by(f64::total_cmp).collect_vec();
            let limit = sorted[(sorted.len() - 1) / 2] + WILD_DEVIATIONS * noise;
            (mean(&sorted[..sorted.partition_point(|&time| time <= limit)]), own.len())
        };
        let measured = times.iter().filter(|(_, own)| !own.is_empty());
        Self {
            scores: measured.map(|(&candidate, own)| (candidate, score(own))).collect(),
            noise,
            log_margin,
        }
    }

    /// The logarithm of a candidate's typical time, and the number of launches behind it.
    pub fn score(&self, candidate: usize) -> Option<(f64, usize)> {
        self.scores.get(&candidate).copied()
    }

    /// The quickest of `candidates`.
    pub fn leader(&self, candidates: impl IntoIterator<Item = usize>) -> Option<usize> {
        let known = candidates.into_iter().filter(|candidate| self.scores.contains_key(candidate));
        known.min_by(|a, b| self.scores[a].0.total_cmp(&self.scores[b].0))
    }

    /// Whether `candidate` is ahead of `other` by more than the margin.
    pub fn is_well_ahead(&self, candidate: usize, other: usize) -> bool {
        let scores = self.scores.get(&candidate).zip(self.scores.get(&other));
        scores.is_none_or(|(own, theirs)| own.0 < theirs.0 - self.log_margin)
    }

    /// Whether further launches might show `candidate` to beat `leader` by the margin.
    pub fn may_catch_up(&self, candidate: usize, leader: usize) -> bool {
        let Some((&(own, launches), &(theirs, _))) =
            self.scores.get(&candidate).zip(self.scores.get(&leader))
        else {
            return false;
        };
        let allowed =
            DROPPING_ERRORS * self.noise * (2.0 / launches as f64).sqrt() - self.log_margin;
        // A candidate within the margin gets one more launch, so that it can be reported as tied.
        let allowed = if launches == MIN_LAUNCHES { allowed.max(self.log_margin) } else { allowed };
        launches < MIN_LAUNCHES || own - theirs <= allowed
    }
}
