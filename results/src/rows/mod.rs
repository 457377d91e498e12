//! The types that are written to the database and read back from it.

mod group;
mod record;
mod retry;
mod run;

pub use group::{Group, Row, Spread};
pub use record::{OVERSUBSCRIBED, Record};
pub use retry::Retry;
pub use run::{Launch, Plan, Run, timestamp};
