//! Turns stored results into verdicts such as "slower" or "same", for `compare`, `check`, `best`
//! and `tune`.
//!
//! A "point" here is one case under one MPI build. The role that a suite key plays in a comparison
//! is not decided here: the model declares it, in `case/roles.rs`.

mod caveats;
mod check;
mod compare;
mod diagnose;
mod distinctions;
mod matching;
mod provenance;
mod settling;
mod sides;
pub mod statistics;
mod tuning;

pub use caveats::MCA_SETTINGS;
pub use check::*;
pub use compare::{
    CompareOptions, ComparedPoint, Comparison, LeftOut, NothingToCompare, Overall, compare,
};
pub use diagnose::{Diagnosis, PairMatrix, Suspect};
pub use distinctions::distinguishing_keys;
pub use provenance::{Difference, HOSTS, Provenance, setup_changes};
pub use settling::Settling;
pub use tuning::*;
