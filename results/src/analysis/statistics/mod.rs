//! The statistics behind verdicts, and the fit of latency and bandwidth. Verdicts work on the
//! logarithms of times, where a ratio becomes a difference and the noise is about as large for fast
//! cases as for slow ones. Nothing here touches the database.

mod contrast;
mod criteria;
mod drift;
mod estimate;
mod fit;
mod history;
mod levels;
mod pooled_noise;
pub mod race;
mod summaries;
mod suspects;
mod wild;

pub use contrast::{Contrast, Observation, Sample};
pub use criteria::{Criteria, Judgement, MIN_SEQUENTIAL_REPEATS, Verdict};
pub use estimate::Estimate;
pub use fit::Fit;
pub use history::{Cause, History, LEVEL_NIGHTS, Night, REFERENCE_NIGHTS, Reference, Step};
pub(crate) use levels::nightly_noise;
pub use pooled_noise::judge_together;
pub(crate) use summaries::{mean, trimmed_mean};
pub use suspects::{Findings, SlowRanks, SuspectKind, find_suspects};
