//! The analysis behind `halobench capture`: where a program's MPI time goes, and which few cases stand
//! for its communication.

mod exchanges;
mod profile;
mod replay;

pub use profile::{CallKind, Omission, Profile, RankCounts, Totals};
pub use replay::{MAX_CASES, Replay, Traffic, WeightedCall};
