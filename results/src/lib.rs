//! The SQLite results database, which is loaded as a `Dataset`, and the importers that read other
//! formats into it.
#![forbid(unsafe_code)]

mod formats;
mod rows;
pub mod secrets;
mod store;

pub use formats::{
    FORMULA_STARTS, ImportOptions, Imported, LogReader, METRICS, import, metric_heading,
    metrics_to_json,
};
pub use rows::*;
pub use store::{
    AUTO_MARGIN, Access, Condition, Database, Filter, Locking, Merged, Origins, Removal, advice_on,
};
