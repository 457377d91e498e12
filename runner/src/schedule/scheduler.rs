//! The `Scheduler` trait, which chooses the next launch, and the types that it takes and returns.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use halobench_dataset::{Adaptive, Group};
use halobench_model::{Case, Parameters, Placement};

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
    /// None for cases that are stored as skipped, with no launch: those that cannot run anywhere,
    /// and those that the budget did not reach.
    pub placement: Option<Placement>,
    pub cases: Vec<usize>,
}

/// The rows that need no more measuring, each as its case's index and its repeat.
pub type DoneRows = HashSet<(usize, Repeat)>;

/// A case under an MPI build, by their indices in the plan and in the site.
pub type Place = (usize, usize);

/// Finds the place of stored results in the plan.
pub struct Places {
    cases: HashMap<Parameters, usize>,
    mpis: Vec<String>,
}

impl Places {
    pub fn new(cases: &[Case], mpis: Vec<String>) -> Self {
        Self { cases: cases.iter().map(Case::parameters).zip(0..).collect(), mpis }
    }

    pub fn of(&self, group: &Group) -> Option<Place> {
        let case = self.cases.get(&**group.planned_case.as_ref().unwrap_or(&group.case))?;
        Some((*case, self.mpis.iter().position(|mpi| *mpi == group.mpi)?))
    }
}

/// What a scheduler may know about its run.
pub trait StoredResults {
    fn done(&self) -> &DoneRows;
    /// The run's results so far, in the order of the plan.
    fn groups(&self) -> Result<Vec<Group>>;
    /// The time since this process began to launch.
    fn seconds_spent(&self) -> f64;
}

/// How far an adaptive run has come.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub adaptive: Adaptive,
    /// How many points or candidates need no more launches, and how many there are.
    pub counts: [usize; 2],
    /// The same in words, such as `7 of 24 points settled`.
    pub summary: String,
}

/// Decides which cases are launched next, and under which MPI build.
pub trait Scheduler {
    /// The next launch, or None when the run is complete. A launch may end before all its cases
    /// have rows, so the answer must depend on `stored`, not on which launches were returned
    /// before.
    fn next(&mut self, stored: &dyn StoredResults) -> Result<Option<LaunchSpec>>;
    /// Whether the MPI build with this index is sure to be launched, and so needs its worker at once.
    fn may_launch(&self, mpi: usize, done: &DoneRows) -> bool;
    /// The number of the plan's first cases that are sure to be launched.
    fn required_cases(&self) -> usize {
        self.status().and_then(|own| own.adaptive.required_cases).unwrap_or(usize::MAX)
    }
    /// None if the number of launches is known in advance.
    fn status(&self) -> Option<&Status> {
        None
    }
}
