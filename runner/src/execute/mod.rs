//! Carrying out launches: starting and supervising each one, judging how it ended, and storing what
//! it measured.

mod benchmark;
mod context;
mod deadline;
mod diagnosis;
mod executor;
mod health;
mod launch;
mod lock;
mod probes;
mod progress;
mod provenance;
mod recorder;
mod stored_run;
mod worker;

pub use context::{RunContext, Settings, start_timeout};
pub use deadline::{Deadline, StopTime};
pub use probes::check_install;
pub use stored_run::{StoredRun, wait_for_database};
pub use worker::worker_command;
