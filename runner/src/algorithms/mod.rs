//! What halobench knows about the collective algorithms of each family of MPI libraries: how to list
//! them, how to force one, and how to write rules that choose among them.

mod catalog;
mod deployment;
mod family;
mod intel;
mod mpich;
mod open_mpi;
mod selection_tree;

pub use catalog::{Catalog, Catalogs, Changes};
pub use deployment::{Deployment, RULE_FILES};
pub use family::Forcing;
pub use intel::REPLACED;
pub use open_mpi::DYNAMIC_RULES;
