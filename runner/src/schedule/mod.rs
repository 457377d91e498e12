//! Deciding which launch comes next. Nothing here launches, stores or prints anything.

mod batches;
mod fixed;
mod scheduler;

pub use batches::{Batch, BatchLaunch, batches, interleaved};
pub use fixed::FixedScheduler;
pub use scheduler::{LaunchSpec, Repeat, Scheduler, SettledRows};
