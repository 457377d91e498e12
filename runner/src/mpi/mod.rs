//! MPI builds: finding their tools, building their workers, and their launchers' arguments.

mod build;
mod discover;
mod environment;
pub mod launcher;
mod prebuilt;
mod tools;
mod worker;

pub use discover::{complete, on_path};
pub use tools::Tools;
pub use worker::Worker;
