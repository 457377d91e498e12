//! The results database, the formats that can be imported into it, and the verdicts drawn from it.
#![forbid(unsafe_code)]

mod analysis;
mod formats;
mod rows;
mod store;

pub use analysis::*;
pub use formats::{ImportOptions, Imported, import};
pub use rows::*;
pub use store::{Condition, Database, Filter, Locking, Merged, StatusCounts};
