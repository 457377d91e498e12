//! The SQLite database, and all of the SQL that reads and writes it. User input is always passed as
//! a bound parameter, and never becomes part of a statement's text.

mod accepted;
mod cases;
mod claim;
mod database;
mod dataset;
mod duplicates;
mod export;
mod filter;
mod groups;
mod merge;
mod migration;
mod origin;
mod outcomes;
mod read;
mod removal;
mod snapshot;
mod writer;

pub use claim::Locking;
pub use database::{Access, Database, advice_on};
pub use filter::{Condition, Filter};
pub use merge::Merged;
pub use origin::{AUTO_MARGIN, Origin, Origins};
pub use removal::Removal;
pub use writer::Writer;
