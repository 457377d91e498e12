//! Batch schedulers: what a job has been given, and how a run is submitted as one.

mod pbs;
mod scheduler;
mod script;
mod slurm;
mod submission;
mod table;

pub use scheduler::JobState;
pub use script::{batch_script, missing_resource_warnings};
pub use submission::submit_script;
pub use table::{BATCH_SCHEDULERS, Job, default_machine, scheduler_for};
