//! Verdicts, and the confidence that each of them needs.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The one-sided error rate. It is the chance that any point of a comparison has a true ratio below
/// its `low` bound, and the same for `high`. It is also the chance that one point whose true ratio
/// is on the margin is called `same`.
const ALPHA: f64 = 0.05;

/// A sequential test is made again after every repeat, so each time it gets only a share of the
/// error rate. The share is constant up to the usual number of repeats, and then falls in
/// proportion, which keeps the total finite. Simulations in `runner/src/schedule` check the total.
const LOOKS_FOR_A_DIFFERENCE: Looks = Looks { share: 1.0 / 12.0, usual_repeats: 20.0 };
const LOOKS_FOR_SAME: Looks = Looks { share: 1.0 / 9.0, usual_repeats: 60.0 };
/// A sequential test gives no verdict on fewer repeats. On a machine with two speeds, a few
/// launches of one side too often happen to be all fast while those of the other are all slow.
pub const MIN_SEQUENTIAL_REPEATS: usize = 6;

struct Looks {
    share: f64,
    usual_repeats: f64,
}

/// How a candidate performs relative to its baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Inconclusive,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Slower, Self::Faster, Self::Same, Self::Inconclusive];
}

/// Why a point is `slower`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Step,
    Drift,
    /// Some iterations stall.
    Tail,
    /// Some launches or nights are slow.
    Erratic,
    /// It breaks a limit of `expect`.
    Expect,
}

/// The thresholds for a verdict.
#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// The smallest relative slowdown that matters, such as 0.05 for 5%.
    pub margin: f64,
    /// The number of points that are judged together. More points widen each confidence interval.
    pub points: usize,
    /// Whether the verdicts so far decided how many repeats were measured.
    pub is_sequential: bool,
}

/// The value that Student's t exceeds with the probability `tail`.
pub(super) fn t_quantile(tail: f64, freedom: f64) -> f64 {
    thread_local! {
        // Quantiles are cached: each takes microseconds to compute, and thousands of points need
        // the same few.
        static KNOWN: RefCell<HashMap<[u64; 2], f64>> = RefCell::default();
    }
    let freedom = freedom.floor().max(1.0);
    let quantile = || {
        StudentsT::new(0.0, 1.0, freedom)
            .expect("positive degrees of freedom")
            .inverse_cdf(1.0 - tail)
    };
    KNOWN.with_borrow_mut(|known| {
        *known.entry([tail, freedom].map(f64::to_bits)).or_insert_with(quantile)
    })
}

impl Criteria {
    pub fn fixed(margin: f64, points: usize) -> Self {
        Self { margin, points, is_sequential: false }
    }

    pub fn log_margin(self) -> f64 {
        self.margin.ln_1p()
    }

    fn alpha(self, looks: &Looks, repeats: usize) -> f64 {
        let share = looks.share / (repeats as f64 / looks.usual_repeats).max(1.0);
        if self.is_sequential { ALPHA * share } else { ALPHA }
    }

    /// The half-width of the interval from `low` to `high`, in standard errors. It has Bonferroni's
    /// correction for the number of points.
    pub(super) fn critical_value(self, freedom: f64, repeats: usize) -> f64 {
        t_quantile(
            self.alpha(&LOOKS_FOR_A_DIFFERENCE, repeats) / self.points.max(1) as f64,
            freedom,
        )
    }

    /// The half-width of the interval that must lie within the margin for `same`. It needs no
    /// correction: to call several points `same` wrongly, each must pass its own test.
    pub(super) fn critical_value_for_same(self, freedom: f64, repeats: usize) -> f64 {
        t_quantile(self.alpha(&LOOKS_FOR_SAME, repeats), freedom)
    }
}

/// The ratio of a candidate's time to its baseline's, the confidence interval of that ratio, and
/// the resulting verdict. A ratio above 1 means that the candidate took longer.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Judgement {
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
}

impl Judgement {
    /// The judgement of something against itself.
    pub const IDENTICAL: Self =
        Self { ratio: Some(1.0), low: Some(1.0), high: Some(1.0), verdict: Verdict::Same };

    pub fn undecided(log_ratio: Option<f64>) -> Self {
        let ratio = log_ratio.map(f64::exp);
        Self { ratio, low: None, high: None, verdict: Verdict::Inconclusive }
    }

    /// A `slower` verdict from some other test. The interval is omitted unless it lies above 1.
    pub(super) fn slower(log_ratio: f64, half_width: f64) -> Self {
        let own = Some(Self::of(log_ratio, half_width, false, 0.0))
            .filter(|own| own.verdict == Verdict::Slower);
        own.unwrap_or(Self { verdict: Verdict::Slower, ..Self::undecided(Some(log_ratio)) })
    }

    /// Whether there were enough launches or nights for a verdict.
    pub fn is_made(&self) -> bool {
        self.low.is_some() || self.verdict != Verdict::Inconclusive
    }

    /// Whether the ratio itself is outside the margin, in either direction, whatever its interval.
    pub(crate) fn is_beyond(&self, margin: f64) -> bool {
        self.ratio.is_some_and(|ratio| ratio.ln().abs() > margin.ln_1p())
    }

    /// The verdict is `slower` or `faster` only if the whole interval lies beyond the margin.
    /// Otherwise `is_same` chooses between `same` and `inconclusive`.
    pub(super) fn of(log_ratio: f64, half_width: f64, is_same: bool, margin: f64) -> Self {
        let (low, high) = (log_ratio - half_width, log_ratio + half_width);
        let verdict = match () {
            () if low > margin => Verdict::Slower,
            () if high < -margin => Verdict::Faster,
            () if is_same => Verdict::Same,
            () => Verdict::Inconclusive,
        };
        Self { ratio: Some(log_ratio.exp()), low: Some(low.exp()), high: Some(high.exp()), verdict }
    }
}
