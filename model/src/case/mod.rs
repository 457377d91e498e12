//! A case: one thing to measure. It has two forms.
//!
//! [`Parameters`] is a set of named values, and is all that storage, verdicts and plots see of a
//! case. [`Case`] holds the same values with their types, for code that runs or sizes a workload.

mod keys;
mod parameters;
mod placement;
mod resolve;
mod roles;
mod workloads;

pub use keys::{Case, Key, Setting};
pub use parameters::{Keyed, Parameters};
pub use placement::Placement;
pub use workloads::{Footprint, Rules, Traffic};
