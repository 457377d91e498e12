//! Carrying out a stored plan. `run` and `resume` are the same thing: measure what is missing.

mod bench;
mod conductor;
mod deadline;
mod diagnosis;
mod events;
mod facts;
mod flight;
mod lock;
mod probes;
mod progress;
mod rows;
pub mod schedule;
mod standing;
pub mod venue;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use bench::{Bench, Hangar};
pub use conductor::Conductor;
pub use deadline::{Deadline, Stop};
pub use lock::lock_run;
pub use probes::{greet, probe};

use crate::input::Site;

/// All that a run needs besides its cases. It is stored with the run: a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub site: Site,
    pub timeout: Duration,
    pub seed: u32,
    /// Where the run began.
    pub venue: Option<venue::Venue>,
}

/// A short timeout is meant for cases, not for the start of MPI itself.
pub fn start_timeout(timeout: Duration) -> Duration {
    timeout.max(Duration::from_secs(10))
}
