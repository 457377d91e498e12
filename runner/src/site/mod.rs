//! Everything that is specific to a cluster: the site file, its MPI installations and their
//! workers, the launchers, and the batch schedulers.

mod allocation;
mod batch;
mod batch_script;
mod build;
mod cache;
mod cray;
mod discover;
mod entry;
mod env_list;
mod environment;
mod file;
mod install;
mod launcher;
mod mounts;
mod nodes;
mod prebuilt;
mod tools;
mod words;
mod wrapper;
mod written;

pub use allocation::{Allocation, TOO_FEW_CORES};
pub use batch::{BATCH_SCHEDULERS, Job, JobState, default_machine, scheduler_for, submit_script};
pub use batch_script::{batch_script, missing_resource_warnings};
pub use discover::mpis_on_path;
pub use entry::{Family, Hosts, MpiEntry};
pub use file::{MPI, SITE, Site};
pub use install::MpiInstall;
pub use launcher::{LaunchRequest, Oversubscription};
pub use mounts::keeps_locks_within_node;
pub use nodes::local_cores;
pub use tools::MpiTools;
