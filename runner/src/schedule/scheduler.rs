//! What a scheduler is given, and what it answers.

use std::collections::HashSet;

use halobench_model::Placement;

/// One repeat under one MPI build, which is given by its index in the site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Repeat {
    pub mpi: usize,
    pub number: u32,
}

/// Some cases of the plan, by their indices, that are to get their rows next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchSpec {
    pub repeat: Repeat,
    /// None for cases that cannot run anywhere. They are stored as skipped, with no launch.
    pub placement: Option<Placement>,
    pub cases: Vec<usize>,
}

/// The rows that need no more measuring, each as its case's index and its repeat.
pub type SettledRows = HashSet<(usize, Repeat)>;

pub trait Scheduler {
    /// The next launch, or None when the run is complete. A launch may end before all its cases
    /// have rows, so the answer depends on what is settled and not on what was asked before.
    fn next(&mut self, settled: &SettledRows) -> Option<LaunchSpec>;
    /// Whether the MPI build with this index may still be launched, and so needs a worker.
    fn may_launch(&self, mpi: usize, settled: &SettledRows) -> bool;
}
