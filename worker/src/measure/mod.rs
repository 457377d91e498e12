//! Timing: takes the samples, times the phases of an exchange, and detects what may have disturbed
//! a measurement.

mod core_latency;
pub mod disturbance;
pub mod phases;
mod rank_times;
pub mod timing;

pub use core_latency::CoreLatencyProbe;
pub use disturbance::Suspensions;
pub use phases::{Phase, Phases};
pub use rank_times::gather_rank_times;
pub use timing::{Budget, Timed};
