//! Taking times: the samples, the phases of an exchange, and what may have disturbed them.

pub mod disturbance;
pub mod phases;
pub mod timing;

pub use disturbance::Suspensions;
pub use phases::{Phase, Phases};
pub use timing::{Budget, Timed};
