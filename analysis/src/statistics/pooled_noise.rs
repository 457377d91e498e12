//! Lets the points of a sequential comparison share what they know about the noise.
//!
//! After ten repeats, much of a point's interval is doubt about the size of its own noise. If the
//! other points are about as noisy, that doubt is smaller. This is Smyth's moderated t-test (2004):
//! the more the points' variances differ, the less each borrows from the others.

use itertools::Itertools;
use statrs::function::gamma::digamma;

use super::criteria::{Criteria, Judgement};
use super::estimate::{Error, Estimate};
use super::summaries::{mean, squares_about_mean};

const MIN_POINTS: usize = 6;
/// The points of one launch are not independent, so only this share of their degrees of freedom is
/// trusted.
const TRUSTED_SHARE: f64 = 0.25;
const MAX_FREEDOM: f64 = 200.0;

/// The variance of one pair that is typical of all points, and the degrees of freedom it is worth.
struct PooledNoise {
    variance: f64,
    freedom: f64,
}

fn variance_of_one(error: Error) -> f64 {
    error.size.powi(2) * (error.freedom + 1.0)
}

impl PooledNoise {
    fn of(errors: &[Error]) -> Self {
        let half = |error: &Error| error.freedom / 2.0;
        // The logarithm of an estimated variance has a known bias and a known variance of its own.
        let logarithm =
            |error: &Error| variance_of_one(*error).ln() - digamma(half(error)) + half(error).ln();
        let by_chance = |error: &Error| (1.0 + 0.5 / half(error)) / half(error);
        let logarithms = errors.iter().map(logarithm).collect_vec();
        let excess = squares_about_mean(&logarithms) / (errors.len() - 1) as f64
            - mean(&errors.iter().map(by_chance).collect_vec());
        let most = (TRUSTED_SHARE * errors.iter().map(|error| error.freedom).sum::<f64>())
            .min(MAX_FREEDOM);
        Self { variance: mean(&logarithms).exp(), freedom: 2.0 / excess.max(2.0 / most) }
    }

    /// A point that is clearly noisier than the others keeps its own error.
    fn moderated(&self, own: Error) -> Error {
        let variance = variance_of_one(own);
        if variance > self.variance * (1.0 + 3.0 * (2.0 / own.freedom).sqrt()) {
            return own;
        }
        let freedom = own.freedom + self.freedom;
        let pooled = (own.freedom * variance + self.freedom * self.variance) / freedom;
        Error { size: own.size * (pooled / variance).sqrt(), freedom }
    }
}

/// The verdicts on all points of one comparison. Only a sequential one pools its noise, which makes
/// up for the wider intervals that it needs.
pub fn judge_together(estimates: &[&Estimate], criteria: Criteria) -> Vec<Judgement> {
    let paired = estimates.iter().filter(|estimate| criteria.is_sequential && estimate.is_paired());
    let errors = paired.filter_map(|estimate| estimate.error()).collect_vec();
    let pooled = (errors.len() >= MIN_POINTS).then(|| PooledNoise::of(&errors));
    let judge = |estimate: &&Estimate| match pooled.as_ref().filter(|_| estimate.is_paired()) {
        Some(pooled) => estimate.judge_with(criteria, |own| pooled.moderated(own)),
        None => estimate.judge(criteria),
    };
    estimates.iter().map(judge).collect()
}
