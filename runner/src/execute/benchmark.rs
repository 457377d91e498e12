//! What a launch runs. Supervision, storage and verdicts know a benchmark only through this.

use std::path::Path;

use anyhow::Result;
use halobench_model::protocol::Event;

use crate::site::Request;

/// Anything that turns a launch into measurements.
pub trait Benchmark {
    fn case_count(&self) -> usize;
    /// Writes what the ranks need into files beside `log`, and returns the command for each rank.
    fn prepare(&mut self, log: &Path, request: &Request) -> Result<Vec<String>>;
    /// What has happened since the last call.
    fn events(&mut self) -> Result<Vec<Event>>;
    /// Removes its files. After a failure it keeps those needed to run the launch again by hand.
    fn clean_up(&mut self, is_complete: bool);
}
