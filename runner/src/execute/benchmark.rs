//! The `Benchmark` trait: the program that a launch runs. The code that supervises a launch and
//! stores its results uses that program only through this trait.

use std::path::Path;
use std::process::ChildStderr;

use anyhow::Result;
use halobench_model::protocol;
use halobench_results::Record;

use crate::guard::Program;
use crate::site::LaunchRequest;

/// A finished case has one row, or many if it is a program that prints a table. The rows have no
/// MPI or repeat yet.
pub type Event = protocol::Event<Vec<Record>>;

/// A program that runs on the ranks of a launch and reports its measurements as events.
pub trait Benchmark {
    fn case_count(&self) -> usize;
    /// Writes what the ranks need into files beside `log`, and returns the launcher's command.
    fn prepare(&mut self, log: &Path, request: &LaunchRequest) -> Result<Program>;
    /// Takes the launch's output, if the command that `prepare` returned asks for that.
    fn read_output(&mut self, _output: ChildStderr) {}
    /// Returns the events that have arrived since the last call. `exit` is the launcher's exit
    /// status, once it has ended.
    fn events(&mut self, exit: Option<i32>) -> Result<Vec<Event>>;
    /// What is wrong with the event at which `events` stopped, if it could not read one.
    fn unreadable_event(&self) -> Option<&str> {
        None
    }
    /// What the user should be told about how the results were read.
    fn take_notes(&mut self) -> Vec<String> {
        Vec::new()
    }
    /// Whether it is a user's program, whose own output is the best explanation of a failure.
    fn is_program(&self) -> bool {
        false
    }
    /// Removes the benchmark's files. If the launch is not complete, it keeps those that are needed
    /// to run the launch again by hand.
    fn clean_up(&mut self, is_complete: bool);
}
