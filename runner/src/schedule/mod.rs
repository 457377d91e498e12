//! Deciding which launch comes next. Nothing here launches, stores or prints anything.

mod adaptive;
mod batches;
mod fixed;
mod queue;
mod rule_race;
mod scheduler;
#[cfg(test)]
mod simulations;
mod strategies;

pub use adaptive::AdaptiveScheduler;
pub use batches::{Batch, BatchLaunch, batches, interleaved};
pub use fixed::FixedScheduler;
pub use rule_race::RaceAlgorithms;
pub use scheduler::{
    DoneRows, LaunchSpec, Place, Places, Repeat, Scheduler, Status, StoredResults,
};
pub use strategies::{Bisect, RaceCandidates, SettlePoints};
