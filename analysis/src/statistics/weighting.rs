//! Turns the times of single calls into an application's time, by how often it makes each.

use std::rc::Rc;

use halobench_dataset::{Application, Weight};
use halobench_model::Parameters;
use itertools::Itertools;

use super::Judgement;

/// How the application's time in some calls is divided among them.
#[derive(Clone, Debug)]
pub struct Weighting {
    application: Rc<Application>,
    /// How many of the application's kinds of call the points cover.
    calls: usize,
    cases: Vec<Option<Rc<Parameters>>>,
    unweighted: usize,
    /// Each point's part of `total_s`. It is 0 for a point without a weight.
    pub parts: Vec<f64>,
    pub total_s: f64,
}

/// What a change adds to an application's time.
#[derive(Clone, Debug)]
pub struct AddedTime {
    pub added_s: f64,
    pub interval_s: Option<[f64; 2]>,
    /// `added_s` over the application's time, if the suite gives that.
    pub share: Option<f64>,
    /// The time that the weighted calls took before the change.
    pub baseline_s: f64,
    /// The number of kinds of call that it covers, and the number that the application has.
    pub calls: [usize; 2],
    /// The number of compared points that it leaves out, because they have no weight.
    pub unweighted: usize,
    /// The case that contributes most to `added_s`, and its share of all changes in the same direction.
    pub main: Option<(Rc<Parameters>, f64)>,
}

impl Weighting {
    /// Each point is a weight and a time in microseconds. The variants of one call split its count equally.
    /// If the points belong to several applications, only the application of the latest run counts.
    pub fn of(points: &[(Option<&Weight>, f64)]) -> Option<Self> {
        let timed = points.iter().map(|own| own.0.filter(|_| own.1.is_finite())).collect_vec();
        let application = &timed.iter().flatten().max_by_key(|own| own.run)?.application;
        let weights =
            timed.iter().map(|own| own.filter(|own| own.application == *application)).collect_vec();
        let variants = weights.iter().flatten().counts_by(|own| own.call.number);
        let seconds = |(weight, point): (&Option<&Weight>, &(_, f64))| {
            weight.map_or(0.0, |Weight { call, .. }| {
                call.count / variants[&call.number] as f64 * point.1 / 1e6
            })
        };
        let times = weights.iter().zip(points).map(seconds).collect_vec();
        let total_s: f64 = times.iter().sum();
        Some(Self {
            application: Rc::clone(application),
            calls: variants.len(),
            cases: weights.iter().map(|own| own.map(|own| Rc::clone(&own.case))).collect(),
            unweighted: points.iter().filter(|own| own.0.is_none()).count(),
            parts: times.iter().map(|time| time / total_s).collect(),
            total_s,
        })
    }

    /// The effective sample size: how many equally weighted points would give a mean as steady as this one.
    pub fn effective_points(&self) -> usize {
        self.parts.iter().map(|part| part * part).sum::<f64>().recip() as usize
    }

    /// `judgement` is the verdict on the total time, and `ratios` has each point's ratio. The interval
    /// treats the baseline's time as exact.
    pub fn added(&self, judgement: &Judgement, ratios: &[f64]) -> Option<AddedTime> {
        let seconds = |ratio: f64| (ratio - 1.0) * self.total_s;
        let added_s = seconds(judgement.ratio?);
        let changes = self.parts.iter().zip(ratios);
        let changes =
            changes.map(|(part, ratio)| (part * (ratio - 1.0) * added_s.signum()).max(0.0));
        let (changes, all) = (changes.clone().zip(&self.cases), changes.sum::<f64>());
        let main = changes.filter(|own| own.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        Some(AddedTime {
            added_s,
            interval_s: judgement.low.zip(judgement.high).map(|own| [own.0, own.1].map(seconds)),
            share: self.application.time_s.map(|time| added_s / time),
            baseline_s: self.total_s,
            calls: [self.calls, self.application.calls],
            unweighted: self.unweighted,
            main: main.and_then(|(change, case)| Some((case.clone()?, change / all))),
        })
    }
}

/// The logarithm of the weighted arithmetic mean of some ratios. Each item is a weight and a log ratio.
pub fn log_of_mean(ratios: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let whole: f64 = ratios.clone().map(|own| own.0).sum();
    (ratios.map(|(part, log)| part * log.exp()).sum::<f64>() / whole).ln()
}
