//! The analysis behind `best` and `tune`, which choose among the values of some keys. A candidate is
//! one combination of those values, and a point is everything else about a case, with its MPI.

mod alternatives;
mod confirmation;
mod racing;
mod ranking;

pub use alternatives::Alternatives;
pub(crate) use confirmation::may_become;
pub use ranking::{Choice, Loss, Ranking, VARYING_DEFAULT, rank};
