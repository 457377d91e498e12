//! The `links` workload, as the worker and `diagnose` both see it: which pairs of ranks are measured,
//! and what their times should be on a healthy network.

mod matrix;
mod pair;
mod positions;
mod retests;
mod rounds;

pub use matrix::{PairTimes, Slowness};
pub use pair::PairTime;
pub use retests::{Changes, RETEST_PASSES, SUSPICIOUS, TimesByPair};
pub use rounds::{partner, rounds};
