//! The statistics behind verdicts, and the fit of latency and bandwidth. Verdicts work on the
//! logarithms of times, where a ratio becomes a difference and the noise is about as large for fast
//! cases as for slow ones.

mod contrast;
mod criteria;
mod estimate;
mod fit;
mod gate;
mod left_out;
mod line;
mod pooled_noise;
pub mod race;
#[cfg(test)]
mod reference_tests;
mod summaries;
mod suspects;
mod verdicts;
mod weighting;
mod wild;

pub use contrast::{Observation, Sample};
pub use criteria::{Cause, Criteria, Judgement, MIN_SEQUENTIAL_REPEATS, Verdict};
pub use estimate::Estimate;
pub use fit::{Fit, Interval, MIN_SIZES, Reach, Segment};
pub(crate) use gate::{ACCEPTED_NIGHTS, nightly_noise};
pub use gate::{Gate, LEVEL_NIGHTS, Night, Standing, Step, shared_nights};
pub use left_out::Contrast;
pub(crate) use pooled_noise::judge_with_pooled_noise;
pub(crate) use summaries::{mean, trimmed_mean};
pub use suspects::{Layout, Outliers, SlowRanks, SuspectKind, find_suspects};
pub use verdicts::{Judged, Verdicts};
pub(crate) use weighting::log_of_mean;
pub use weighting::{AddedTime, Weighting};
