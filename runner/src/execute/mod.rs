//! Carrying out launches: starting and supervising each one, judging how it ended, and storing what
//! it measured.

mod benchmark;
mod context;
mod deadline;
mod diagnosis;
mod executor;
mod forcing;
mod health;
mod launch;
mod lock;
mod preparation;
mod probes;
mod program;
mod progress;
mod provenance;
mod recorder;
mod settings;
mod stored_run;
mod unmasking;
mod worker;

pub use context::{RunContext, Settings, start_timeout};
pub use deadline::{Deadline, StopTime};
pub use forcing::SUPPLIED;
pub use lock::Lock;
pub use probes::{check_install, report_settings};
pub use program::{ProgramBuild, program_command, read_profile, unpack_profiler};
pub use settings::by_variable;
pub use stored_run::StoredRun;
pub use worker::worker_command;
