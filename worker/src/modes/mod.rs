//! The ways to start the worker: on a job from the runner, or by hand to print a table.

pub mod arguments;
pub mod job;
pub mod table;

pub use arguments::{Mode, USAGE};
