//! Everything that is specific to a cluster: the site file, its MPI installations and their
//! workers, the launchers, and Slurm.

mod allocation;
mod build;
mod cache;
mod discover;
mod entry;
mod environment;
mod file;
mod install;
mod launcher;
mod prebuilt;
mod sbatch;
mod slurm;
mod tools;
mod wrapper;
mod written;

pub use allocation::{Allocation, TOO_FEW_CORES, default_machine, local_cores};
pub use cache::fingerprint;
pub use discover::mpis_on_path;
pub use entry::{Family, MpiEntry};
pub use file::{MPI, SITE, SLURM, Site};
pub use install::MpiInstall;
pub use launcher::{LaunchRequest, Oversubscription};
pub use sbatch::run_sbatch;
pub use slurm::{batch_script, missing_resource_warnings};
pub use tools::MpiTools;
