//! From rows to verdicts. Nothing here names a key: what a key means to a comparison is declared
//! with the key, in the model.

mod caveats;
mod check;
mod compare;
mod distinctions;
mod matching;
mod provenance;
pub mod statistics;

pub use caveats::MCA_SETTINGS;
pub use check::{Check, CheckOptions, CheckedPoint, NewFailure, Shift, check};
pub use compare::{CompareOptions, ComparedPoint, Comparison, LeftOut, Overall, compare};
pub use distinctions::distinguishing_keys;
pub use provenance::{Difference, Provenance};
