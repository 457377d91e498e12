//! The `Benchmark` trait: the program that a launch runs. The code that supervises a launch and
//! stores its results uses that program only through this trait.

use std::path::Path;

use anyhow::Result;
use halobench_model::protocol::Event;

use crate::site::LaunchRequest;

/// A program that runs on the ranks of a launch and reports its measurements as events.
pub trait Benchmark {
    fn case_count(&self) -> usize;
    /// Writes what the ranks need into files beside `log`, and returns the command for each rank.
    fn prepare(&mut self, log: &Path, request: &LaunchRequest) -> Result<Vec<String>>;
    /// Returns the events that have arrived since the last call.
    fn events(&mut self) -> Result<Vec<Event>>;
    /// Removes the benchmark's files. If the launch is not complete, it keeps those that are needed
    /// to run the launch again by hand.
    fn clean_up(&mut self, is_complete: bool);
}
