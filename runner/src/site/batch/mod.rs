//! Batch schedulers: what a job has been given, and how a run is submitted as one.

mod pbs;
mod scheduler;
mod slurm;
mod slurm_options;
mod submission;
mod table;

pub use scheduler::{BatchOptions, JobRequest, JobState, Names};
pub use slurm_options::share_of_task;
pub use submission::submit_script;
pub use table::{BATCH_SCHEDULERS, Job, SUBMITTED, default_machine, scheduler_for};
