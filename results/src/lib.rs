//! The SQLite results database, the importers that read other formats into it, and the statistics
//! that compare results and detect regressions.
#![forbid(unsafe_code)]

mod analysis;
mod formats;
mod rows;
pub mod secrets;
mod store;

pub use analysis::*;
pub use formats::{
    FORMULA_STARTS, ImportOptions, Imported, LogReader, METRICS, import, metrics_to_json,
};
pub use rows::*;
pub use store::{
    Acceptance, Access, Condition, Database, Filter, Locking, Merged, Removal, StatusCounts,
    advice_on,
};
