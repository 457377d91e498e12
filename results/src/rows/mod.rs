//! The data that goes into the database and comes out of it.

mod group;
mod record;
mod retry;
mod run;

pub use group::{Group, Row, Spread};
pub use record::{OVERSUBSCRIBED, Record};
pub use retry::Retry;
pub use run::{Launch, Plan, Run, timestamp};
