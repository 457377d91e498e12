//! What `check` is asked, and what it answers.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Difference, Run};
use halobench_model::{Parameters, Status};
use serde::Serialize;

use super::Expectation;
use crate::Findings;

/// The results that `check` and `accept` look at.
pub enum Scope {
    /// The results of one run, and the watched points that it lacks.
    Run(Rc<Run>),
    /// Each point's latest result among `runs`, which must not be empty. `now_s` is the current Unix time.
    Latest { runs: Vec<Rc<Run>>, now_s: i64 },
}

impl Scope {
    pub fn runs(&self) -> &[Rc<Run>] {
        match self {
            Self::Run(run) => std::slice::from_ref(run),
            Self::Latest { runs, .. } => runs,
        }
    }
}

/// The settings of `check`.
#[derive(Clone, Copy)]
pub struct CheckOptions<'a> {
    /// The metric to check, such as `time_us`.
    pub metric: &'a str,
    pub margin: f64,
    /// How many earlier days of history to use, or `None` for all.
    pub nights: Option<usize>,
    /// Gives the absolute limits of a checked run.
    pub expectations: &'a dyn Fn(&Run) -> Result<Vec<Expectation>>,
}

/// The result of checking the latest results against their history.
pub struct Check {
    /// An overall finding is the change that the points of a machine, or of one of its MPI builds, share.
    pub findings: Findings,
    /// The latest of the checked runs.
    pub run: Rc<Run>,
    pub checked_runs: Vec<Rc<Run>>,
    pub earlier_runs: usize,
    pub accepted: Vec<Accepted>,
    pub suspect_hosts: Vec<SuspectHost>,
    /// The other machines that have run this suite. It is filled only if the checked run has no
    /// history on its own machine.
    pub other_machines: BTreeSet<String>,
    pub change_points: Vec<Shift>,
    /// Failing comes first, then slower, then faster. Within each, onsets in the latest run come first, and
    /// then those with the most points.
    pub onsets: Vec<Onset>,
    /// The runs that `timelines` refer to, the oldest first.
    pub runs: Vec<Rc<Run>>,
    pub timelines: Vec<Timeline>,
}

/// All nights of one case under one MPI build, whether or not it was measured in the last.
pub struct Timeline {
    pub point: Parameters,
    /// Its index in `Findings::points`, if it has a verdict.
    pub checked: Option<usize>,
    /// The point's reference level, or if it has no verdict, the median of its first nights.
    pub reference: Option<f64>,
    /// Each night's index in `Check::runs`, with its median, or with the status of a night that has none.
    pub nights: Vec<(u32, Result<f32, Status>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Failing,
    Slower,
    Faster,
}

/// The night since which some points have been failing, slower or faster, and what changed in the
/// provenance on that night.
#[derive(Serialize)]
pub struct Onset {
    pub change: Change,
    pub run: i64,
    pub started: String,
    pub mpi: String,
    pub points: usize,
    pub differences: Vec<Difference>,
}

/// A change point: the points of one MPI build whose times moved to a new, lasting level on the
/// same night.
#[derive(Serialize)]
pub struct Shift {
    pub run: i64,
    pub started: String,
    pub mpi: String,
    /// The geometric mean of the points' ratios.
    pub ratio: f64,
    /// Indices into `Findings::points`.
    pub points: Vec<usize>,
    pub differences: Vec<Difference>,
}

/// A host that the slow nights of some points share.
#[derive(Serialize)]
pub struct SuspectHost {
    pub host: String,
    pub points: usize,
    pub slow_nights: usize,
}

/// An accepted level that is the reference of some checked points.
#[derive(Serialize)]
pub struct Accepted {
    pub run: i64,
    pub started: String,
    /// When it was accepted.
    pub accepted: String,
    pub note: Option<String>,
    pub points: usize,
}
