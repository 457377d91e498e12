//! A t-test between the baseline's and the candidate's times for one point.
//!
//! The independent samples, called units here, are launches or whole runs and never iterations. The
//! iterations of one launch are correlated, so a test on them would usually find a binary to be
//! different from itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Criteria, Judgement, MIN_NOISE, Verdict, mean, squares_about_mean};

/// The fewest units on each side that allow a verdict. With only two, a chance agreement between
/// them would look like certainty.
const MIN_UNITS: usize = 3;
/// The relative noise between launches that is assumed while there are too few to estimate it.
const USUAL_NOISE: f64 = 0.05;
const MAX_REPEATS: usize = 1000;

/// The logarithm of the time of each independent unit, keyed by run id and repeat number.
pub type Sample = BTreeMap<(i64, i64), f64>;

/// The samples of a baseline and a candidate, ready to be tested against each other.
#[derive(Clone, Debug)]
pub struct Contrast {
    /// The baseline's sample and then the candidate's. If `paired` is set, both have the same
    /// units.
    sides: [Sample; 2],
    pub paired: bool,
}

impl Contrast {
    /// Uses a paired test if enough units occur on both sides, and then drops the other units.
    /// Units with the same run and repeat were launched back to back. Neither side may be empty.
    pub fn new(mut baseline: Sample, mut candidate: Sample) -> Self {
        let shared = baseline.keys().filter(|unit| candidate.contains_key(unit)).count();
        let most = baseline.len().max(candidate.len());
        let paired = shared == most || (shared >= MIN_UNITS && 2 * shared > most);
        if paired {
            baseline.retain(|unit, _| candidate.contains_key(unit));
            candidate.retain(|unit, _| baseline.contains_key(unit));
        }
        Self { sides: [baseline, candidate], paired }
    }

    /// Combines many contrasts into one whose ratio is the geometric mean of theirs. The points
    /// measured in one launch drift together, so each launch still counts as only one unit.
    pub fn overall<'a>(contrasts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let shift = mean(&contrasts.clone().map(Self::log_ratio).collect_vec());
        let [baseline, candidate] = [(0, 0.0), (1, shift)].map(|(side, level)| {
            let mut residuals: BTreeMap<(i64, i64), Vec<f64>> = BTreeMap::new();
            for contrast in contrasts.clone() {
                let centre = mean(&contrast.values(side));
                for (&unit, value) in &contrast.sides[side] {
                    residuals.entry(unit).or_default().push(value - centre);
                }
            }
            let drift: Vec<f64> = residuals.values().map(|values| mean(values)).collect();
            let centre = mean(&drift);
            residuals.into_keys().zip(drift.iter().map(|drift| level + drift - centre)).collect()
        });
        Self::new(baseline, candidate)
    }

    fn values(&self, side: usize) -> Vec<f64> {
        self.sides[side].values().copied().collect()
    }

    /// The number of units on the side that has fewer.
    pub fn units(&self) -> usize {
        self.sides[0].len().min(self.sides[1].len())
    }

    /// The geometric mean time of the baseline and of the candidate.
    pub fn times(&self) -> [f64; 2] {
        [0, 1].map(|side| mean(&self.values(side)).exp())
    }

    fn log_ratio(&self) -> f64 {
        mean(&self.values(1)) - mean(&self.values(0))
    }

    /// The standard error of the log ratio and its degrees of freedom, for a paired t-test or else
    /// for Welch's test. It is `None` if there are too few units.
    fn error(&self) -> Option<(f64, f64)> {
        let variance_of_mean = |values: &[f64]| {
            let count = values.len() as f64;
            (squares_about_mean(values) / (count - 1.0)).max(MIN_NOISE.powi(2)) / count
        };
        let (baseline, candidate) = (self.values(0), self.values(1));
        if self.units() < MIN_UNITS {
            return None;
        }
        if self.paired {
            let differences: Vec<f64> =
                candidate.iter().zip(&baseline).map(|(b, a)| b - a).collect();
            return Some((variance_of_mean(&differences).sqrt(), differences.len() as f64 - 1.0));
        }
        let [(a, a_count), (b, b_count)] =
            [baseline, candidate].map(|side| (variance_of_mean(&side), side.len() as f64));
        Some((
            (a + b).sqrt(),
            (a + b).powi(2) / (a * a / (a_count - 1.0) + b * b / (b_count - 1.0)),
        ))
    }

    pub fn judge(&self, criteria: Criteria) -> Judgement {
        match self.error() {
            Some((error, freedom)) => {
                Judgement::of(self.log_ratio(), error * criteria.critical_value(freedom), criteria)
            }
            None => Judgement::undecided(Some(self.log_ratio())),
        }
    }

    /// Estimates how many repeats would settle an inconclusive contrast, assuming that its ratio
    /// and noise stay the same. A ratio exactly on the margin would never settle, so its distance
    /// from the margin is taken to be at least half the margin.
    pub fn repeats_needed(&self, criteria: Criteria) -> Option<usize> {
        if self.judge(criteria).verdict != Verdict::Inconclusive {
            return None;
        }
        let noise = self
            .error()
            .map_or(USUAL_NOISE * 2_f64.sqrt(), |(error, _)| error * (self.units() as f64).sqrt());
        let margin = criteria.log_margin();
        let room = (self.log_ratio().abs() - margin).abs().max(margin / 2.0);
        let enough = |&count: &usize| {
            criteria.critical_value(count as f64 - 1.0) * noise / (count as f64).sqrt() < room
        };
        let mut counts = (self.units() + 1).max(MIN_UNITS)..MAX_REPEATS;
        Some(counts.find(enough).unwrap_or(MAX_REPEATS))
    }
}
