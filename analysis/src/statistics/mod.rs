//! The statistics behind verdicts, and the fit of latency and bandwidth. Verdicts work on the
//! logarithms of times, where a ratio becomes a difference and the noise is about as large for fast
//! cases as for slow ones.

mod contrast;
mod criteria;
mod drift;
mod estimate;
mod fit;
mod history;
mod levels;
mod pooled_noise;
pub mod race;
#[cfg(test)]
mod reference_tests;
mod summaries;
mod suspects;
mod verdicts;
mod wild;

pub use contrast::{Observation, Sample};
pub use criteria::{Criteria, Judgement, MIN_SEQUENTIAL_REPEATS, Verdict};
pub use estimate::Estimate;
pub use fit::Fit;
pub use history::{Cause, History, LEVEL_NIGHTS, Night, REFERENCE_NIGHTS, Reference, Step};
pub(crate) use levels::nightly_noise;
pub(crate) use summaries::{mean, trimmed_mean};
pub use suspects::{Outliers, SlowRanks, SuspectKind, find_suspects};
pub use verdicts::{Judged, Verdicts};
