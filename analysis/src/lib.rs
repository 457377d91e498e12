//! Turns a dataset into typed findings, for `compare`, `check`, `best`, `tune` and `diagnose`. There
//! is no SQL here, no file and no sentence.
//!
//! A point is one case under one MPI build. The commands differ in what they set against what: they
//! share `pairing`, the estimates of `statistics`, and `Finding`. Only `rules`, `caveats` and `sign_off` know what
//! particular suite keys mean.
#![forbid(unsafe_code)]

mod caveats;
mod check;
mod compare;
mod conclusions;
mod diagnose;
mod finding;
mod pairing;
mod rules;
mod settling;
mod sides;
mod sign_off;
pub mod statistics;
mod tuning;

pub use caveats::{Caveat, Side};
pub use check::*;
pub use compare::{CompareOptions, Comparison, NothingToCompare, compare};
pub use conclusions::{Conclusions, Question, latest_that_fit};
pub use diagnose::{Diagnosis, PairMatrix, Suspect};
pub use finding::{Against, Breach, Evidence, Finding, Findings, Gap, GapKind, Outcome, Rename};
pub use settling::Settling;
pub use sign_off::{Decision, FamilyPoints, Faults, SignOff, Untested};
pub use statistics::{Cause, Judgement, Verdict};
pub use tuning::*;
