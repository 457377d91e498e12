//! Lets the points of a sequential comparison, or of a machine's nights, share what they know about
//! the noise.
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

/// The variance of one launch or night, and the degrees of freedom that its estimate is worth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variance {
    pub value: f64,
    pub freedom: f64,
}

impl Variance {
    fn of_one(error: Error) -> Self {
        Self { value: error.size.powi(2) * (error.freedom + 1.0), freedom: error.freedom }
    }

    /// Pools two variances, weighted by their degrees of freedom.
    pub fn with(self, other: Self) -> Self {
        let freedom = self.freedom + other.freedom;
        Self { value: (self.freedom * self.value + other.freedom * other.value) / freedom, freedom }
    }
}

/// The variance that is typical of all points.
pub struct PooledNoise(pub Variance);

impl PooledNoise {
    pub fn of(all: &[Variance]) -> Option<Self> {
        let half = |own: &Variance| own.freedom / 2.0;
        // The logarithm of an estimated variance has a known bias and a known variance of its own.
        let logarithm = |own: &Variance| own.value.ln() - digamma(half(own)) + half(own).ln();
        let by_chance = |own: &Variance| (1.0 + 0.5 / half(own)) / half(own);
        let logarithms =
            (all.len() >= MIN_POINTS).then(|| all.iter().map(logarithm).collect_vec())?;
        let excess = squares_about_mean(&logarithms) / (all.len() - 1) as f64
            - mean(&all.iter().map(by_chance).collect_vec());
        let most =
            (TRUSTED_SHARE * all.iter().map(|own| own.freedom).sum::<f64>()).min(MAX_FREEDOM);
        let freedom = 2.0 / excess.max(2.0 / most);
        Some(Self(Variance { value: mean(&logarithms).exp(), freedom }))
    }

    /// A point that is clearly noisier than the others keeps its own variance.
    pub fn moderated(&self, own: Variance) -> Variance {
        let is_noisier = own.value > self.0.value * (1.0 + 3.0 * (2.0 / own.freedom).sqrt());
        if is_noisier { own } else { own.with(self.0) }
    }

    fn moderated_error(&self, error: Error) -> Error {
        let own = Variance::of_one(error);
        let Variance { value, freedom } = self.moderated(own);
        Error { size: error.size * (value / own.value).sqrt(), freedom }
    }
}

/// The verdicts on all points of one comparison. Only a sequential one pools its noise, which makes
/// up for the wider intervals that it needs.
pub fn judge_together(estimates: &[&Estimate], criteria: Criteria) -> Vec<Judgement> {
    match criteria.is_sequential {
        true => judge_with_pooled_noise(estimates, criteria),
        false => estimates.iter().map(|estimate| estimate.judge(criteria)).collect(),
    }
}

pub fn judge_with_pooled_noise(estimates: &[&Estimate], criteria: Criteria) -> Vec<Judgement> {
    let paired = estimates.iter().filter(|estimate| estimate.is_paired());
    let errors = paired.filter_map(|estimate| estimate.error());
    let pooled = PooledNoise::of(&errors.map(Variance::of_one).collect_vec());
    let judge = |estimate: &&Estimate| match pooled.as_ref().filter(|_| estimate.is_paired()) {
        Some(pooled) => estimate.judge_with(criteria, |own| pooled.moderated_error(own)),
        None => estimate.judge(criteria),
    };
    estimates.iter().map(judge).collect()
}
