//! The results database, what goes into it from other tools' logs, and the verdicts drawn from it.
#![forbid(unsafe_code)]

mod caveats;
mod check;
mod column;
mod compare;
mod filter;
mod group;
mod import;
mod keys;
mod matching;
mod provenance;
mod record;
pub mod statistics;
mod store;

pub use caveats::MCA_SETTINGS;
pub use check::{Check, CheckOptions, CheckedPoint, Lapse, Shift, check};
pub use column::{Column, Keyed, Point};
pub use compare::{CompareOptions, ComparedPoint, Comparison, LeftOut, Overall, compare};
pub use filter::{Condition, Filter};
pub use group::{Group, Row, Spread};
pub use import::{Imported, Supplied, import};
pub use keys::CaseKeys;
pub use provenance::{Difference, Provenance};
pub use record::{Launch, OVERSUBSCRIBED, Record, Run, timestamp};
pub use store::{Database, Locking, Merged, Plan, Tally};
