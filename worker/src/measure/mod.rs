//! Timing: takes the samples, times the phases of an exchange, and detects what may have disturbed
//! a measurement.

pub mod disturbance;
pub mod phases;
pub mod timing;

pub use disturbance::Suspensions;
pub use phases::{Phase, Phases};
pub use timing::{Budget, Timed};
