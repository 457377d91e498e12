//! Verdicts on times. Everything works on logarithms, where a ratio is a difference and noise is
//! about as large for quick cases as for slow ones. Nothing here touches the database.

mod contrast;
mod fit;
mod history;

pub use contrast::{Contrast, Sample};
pub use fit::Fit;
pub use history::{History, LEVEL_NIGHTS, Step};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The chance that any point of a comparison has its true ratio below its `low`; and so for `high`.
const ALPHA: f64 = 0.05;
/// No launch or night repeats better than this, however alike a few of them happen to be.
const LEAST_NOISE: f64 = 0.01;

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

/// What a verdict is held to.
#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// The smallest slowdown that matters, such as 0.05.
    pub margin: f64,
    /// The points that are judged together.
    pub points: usize,
}

impl Criteria {
    fn log_margin(self) -> f64 {
        self.margin.ln_1p()
    }

    /// The standard errors from an estimate to its bounds: Student's t with Bonferroni's correction.
    fn half_width(self, freedom: f64) -> f64 {
        thread_local! {
            // A quantile takes microseconds, and thousands of points ask for the same few.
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

/// A candidate's time over its baseline's.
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

    /// A verdict needs the whole interval beyond the margin, or within it.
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
