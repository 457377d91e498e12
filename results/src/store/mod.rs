//! The SQLite database, and all of the SQL that reads and writes it. User input is always passed as
//! a bound parameter, and never becomes part of a statement's text.

mod accepted;
mod cases;
mod database;
mod duplicates;
mod export;
mod filter;
mod merge;
mod outcomes;
mod ranks;
mod read;
mod removal;
mod writer;

pub use accepted::Acceptance;
pub use database::{Database, Locking};
pub use filter::{Condition, Filter};
pub use merge::Merged;
pub use read::StatusCounts;
pub use writer::Writer;
