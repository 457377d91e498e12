//! All SQL. No statement contains a user's text, which is always passed as a parameter.

mod cases;
mod database;
mod duplicates;
mod export;
mod filter;
mod merge;
mod outcomes;
mod read;
mod writer;

pub use database::{Database, Locking};
pub use filter::{Condition, Filter};
pub use merge::Merged;
pub use read::StatusCounts;
pub use writer::Writer;
