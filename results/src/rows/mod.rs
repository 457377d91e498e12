//! The types that are written to the database and read back from it.

mod group;
mod record;
mod retry;
mod run;
mod states;

pub use group::{Group, Row, Spread};
pub use record::{MEAN_OF_RANKS, OVERSUBSCRIBED, Record, SLOWEST_RANK};
pub use retry::Retry;
pub use run::{Adaptive, Launch, Plan, Run, timestamp};
pub use states::States;
