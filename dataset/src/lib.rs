//! Stored results as plain values, which is all that analysis and reports see of the database.
//!
//! Storage details are resolved before this crate. Old rows are converted to the current form, a program
//! that failed as a whole has a failed row at each point of its table, and the machine state that summaries
//! use is already chosen.
#![forbid(unsafe_code)]

mod bisection;
mod differences;
mod group;
mod order;
mod provenance;
mod rule;
mod run;
mod states;
mod weight;

use std::rc::Rc;

use anyhow::Result;
use halobench_model::TIME_US;
use halobench_model::links::PairTime;

pub use bisection::{Bisection, Step};
pub use differences::Difference;
pub use group::{Group, Row, SEE_LOG, Spread};
pub use order::Order;
pub use provenance::{
    HOSTS, IGNORED_SETTINGS, LIBRARY, MCA_SETTINGS, NODE_NAMES, Provenance, SWITCHES, Sources,
};
pub use rule::{Dropped, Rule, RuleRace, Withheld};
pub use run::{
    Acceptance, AcceptedPoints, Adaptive, Launch, Plan, Run, StatusCounts, Trouble, timestamp,
};
pub use states::States;
pub use weight::{Application, Call, Weight, Weights};

/// How much of each row to load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The time and the rates that follow from it.
    Times,
    Metrics,
    /// The metrics of single ranks too.
    Ranks,
}

impl Detail {
    pub fn needed_for(metric: &str) -> Self {
        if metric == TIME_US { Self::Times } else { Self::Metrics }
    }
}

/// The host of each rank at which the host changes, beginning with rank 0.
pub type HostRanges = Vec<(i64, String)>;

/// The results that a command has selected. They are loaded a run at a time, because years of them
/// would not fit in memory.
pub trait Dataset {
    /// Every run, the latest last.
    fn runs(&self) -> Result<Vec<Rc<Run>>>;
    /// The selected groups of `run`, in the order in which its suite or its imported file has them.
    fn groups_as_written(&self, run: &Rc<Run>, detail: Detail) -> Result<Vec<Group>>;
    /// The same, sorted by [`Order`].
    fn groups(&self, run: &Rc<Run>, detail: Detail) -> Result<Vec<Group>> {
        self.groups_as_written(run, detail).map(Order::sorted)
    }
    /// The groups of `run` that meet `conditions`, each as it is written after `--where`. They are not
    /// sorted.
    fn groups_where(
        &self,
        run: &Rc<Run>,
        conditions: &[String],
        detail: Detail,
    ) -> Result<Vec<Group>>;
    fn status_counts(&self, run: i64) -> Result<StatusCounts>;
    /// The text of the run's suite. An imported run has none.
    fn suite_text(&self, run: i64) -> Result<Option<String>>;
    /// Each launch of a run, with its id.
    fn launches(&self, run: i64) -> Result<Vec<(i64, Launch)>>;
    /// Every acceptance, the latest last.
    fn acceptances(&self) -> Result<Vec<Acceptance>>;
    /// One entry of a launch's provenance.
    fn launch_fact(&self, launch: i64, name: &'static str) -> Result<Option<Rc<str>>>;
    /// The name and the value of each entry of a launch's provenance.
    fn launch_facts(&self, launch: i64) -> Result<Vec<(String, String)>>;
    /// Each distinct MPI build, name and value in the provenance of a run.
    fn run_facts(&self, run: i64) -> Result<Vec<(String, String, String)>>;
    fn launch_hosts(&self, launch: i64) -> Result<HostRanges>;
    /// The pairs of ranks that have a value of `metric` in the row `result`.
    fn pair_times(&self, result: i64, metric: &str) -> Result<Vec<PairTime>>;
}
