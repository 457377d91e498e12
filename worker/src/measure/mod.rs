//! Timing: takes the samples, times the phases of an exchange, and detects what may have disturbed
//! a measurement.

mod agreed_start;
mod carrier;
mod core_latency;
pub mod disturbance;
mod global_clock;
pub mod phases;
mod rank_times;
mod timing;

pub use agreed_start::AgreedStart;
pub use carrier::Carrier;
pub use core_latency::CoreLatencyProbe;
pub use disturbance::Suspensions;
pub use phases::{Phase, Phases};
pub use rank_times::gather_rank_times;
pub use timing::{Budget, Timed, Timer};
