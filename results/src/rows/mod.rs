//! The types that are written to the database.

mod disturbed;
mod record;
mod retry;

pub use disturbed::Disturbed;
pub use record::{MEAN_OF_RANKS, Record, SLOWEST_RANK};
pub use retry::Retry;
