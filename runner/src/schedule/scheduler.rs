//! The `Scheduler` trait, which chooses the next launch, and the types that it takes and returns.

use std::collections::HashSet;

use halobench_model::Placement;

/// One repeat under one MPI build. `mpi` is the build's index in the site; `number` starts at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Repeat {
    pub mpi: usize,
    pub number: u32,
}

/// The next launch to carry out. `cases` holds indices into the plan's list of cases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchSpec {
    pub repeat: Repeat,
    /// None for cases that cannot run anywhere. They are stored as skipped, with no launch.
    pub placement: Option<Placement>,
    pub cases: Vec<usize>,
}

/// The rows that need no more measuring, each as its case's index and its repeat.
pub type SettledRows = HashSet<(usize, Repeat)>;

/// Decides which cases are launched next, and under which MPI build.
pub trait Scheduler {
    /// The next launch, or None when the run is complete. A launch may end before all its cases
    /// have rows, so the answer must depend on `settled`, not on which launches were returned
    /// before.
    fn next(&mut self, settled: &SettledRows) -> Option<LaunchSpec>;
    /// Whether the MPI build with this index may still be launched, and so needs a worker.
    fn may_launch(&self, mpi: usize, settled: &SettledRows) -> bool;
}
