//! Turns a dataset into typed findings, for `compare`, `check`, `best`, `tune`, `diagnose` and `fit`. This
//! crate has no SQL, does no file I/O and leaves the wording of findings to others.
//!
//! A point is one case under one MPI build. The commands differ in what they compare, but share `pairing`,
//! the estimates of `statistics`, and `Finding`. `pairing`, `statistics` and `tuning` know no particular
//! suite key.
#![forbid(unsafe_code)]

mod algorithms;
mod answers;
mod bisection;
pub mod capture;
mod caveats;
mod check;
mod compare;
mod conclusions;
mod diagnose;
mod finding;
mod guidelines;
mod models;
mod pairing;
mod race;
mod rules;
mod settling;
mod sides;
mod sign_off;
pub mod statistics;
mod tuning;

pub use algorithms::{ConfirmedRule, Curves, Elsewhere, RuleLimits, RuleSet};
pub use answers::{Disagreement, disagreements};
pub use bisection::{Bisected, Search};
pub use caveats::{Caveat, Side};
pub use check::*;
pub use compare::{CompareOptions, Comparison, NothingToCompare, compare};
pub use conclusions::{Conclusions, Question, latest_that_fit};
pub use diagnose::{Diagnosis, PairMatrix, Suspect};
pub use finding::{Against, Breach, Evidence, Finding, Findings, Gap, GapKind, Outcome, Rename};
pub use guidelines::{GUIDELINE_MARGIN, Guideline, Guidelines, SlowOperation};
pub use models::{Model, Prediction};
pub use race::{Edge, Tuning};
pub use settling::Settling;
pub use sign_off::{Decision, FamilyPoints, Faults, SignOff, Untested};
pub use statistics::{AddedTime, Cause, Judgement, Verdict};
pub use tuning::*;
