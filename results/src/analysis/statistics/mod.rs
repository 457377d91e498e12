//! The statistics behind verdicts, and the fit of latency and bandwidth. Verdicts work on the
//! logarithms of times, where a ratio becomes a difference and the noise is about as large for fast
//! cases as for slow ones. Nothing here touches the database.

mod contrast;
mod fit;
mod history;

pub use contrast::{Contrast, Sample};
pub use fit::Fit;
pub use history::{History, LEVEL_NIGHTS, Step};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The one-sided, family-wise error rate: the chance that any point of a comparison has a true
/// ratio below its `low` bound. The same chance applies to `high`.
const ALPHA: f64 = 0.05;
/// The smallest standard deviation (about 1%) that is assumed between launches or nights, even if a
/// few of them happen to agree more closely.
const MIN_NOISE: f64 = 0.01;

/// How a candidate performs relative to its baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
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

/// The thresholds for a verdict.
#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// The smallest relative slowdown that matters, such as 0.05 for 5%.
    pub margin: f64,
    /// The number of points that are judged together. More points widen each confidence interval.
    pub points: usize,
}

impl Criteria {
    fn log_margin(self) -> f64 {
        self.margin.ln_1p()
    }

    /// The half-width of a confidence interval, in standard errors. It is the quantile of Student's
    /// t for `freedom` degrees of freedom, with Bonferroni's correction for the number of points.
    fn critical_value(self, freedom: f64) -> f64 {
        thread_local! {
            // Quantiles are cached: each takes microseconds to compute, and thousands of points
            // need the same few.
            static KNOWN: std::cell::RefCell<std::collections::HashMap<(usize, u64), f64>> = Default::default();
        }
        let freedom = freedom.floor().max(1.0);
        let quantile = || {
            let distribution =
                StudentsT::new(0.0, 1.0, freedom).expect("positive degrees of freedom");
            distribution.inverse_cdf(1.0 - ALPHA / self.points.max(1) as f64)
        };
        KNOWN.with_borrow_mut(|known| {
            *known.entry((self.points, freedom as u64)).or_insert_with(quantile)
        })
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
    pub fn undecided(log_ratio: Option<f64>) -> Self {
        Self {
            ratio: log_ratio.map(f64::exp),
            low: None,
            high: None,
            verdict: Verdict::Inconclusive,
        }
    }

    /// The verdict is `slower` or `faster` only if the whole interval lies beyond the margin, and
    /// `same` only if it lies wholly within the margin. Anything else is `inconclusive`.
    fn of(log_ratio: f64, half_width: f64, criteria: Criteria) -> Self {
        let (low, high, margin) =
            (log_ratio - half_width, log_ratio + half_width, criteria.log_margin());
        let verdict = match () {
            () if low > margin => Verdict::Slower,
            () if high < -margin => Verdict::Faster,
            () if -margin <= low && high <= margin => Verdict::Same,
            () => Verdict::Inconclusive,
        };
        Self { ratio: Some(log_ratio.exp()), low: Some(low.exp()), high: Some(high.exp()), verdict }
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn squares_about_mean(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}
