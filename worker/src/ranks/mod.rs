//! The ranks of a launch, and the machines that they run on.

pub mod capacity;
mod early_gpu;
mod gpu_libraries;
mod local_ranks;
pub mod machine;
mod provenance;
mod startup;
mod world;

pub use provenance::gather_provenance;
pub use startup::{StartupCosts, resident_mib};
pub use world::{TOO_FEW_CORES, World, lack_cores, print_line};
