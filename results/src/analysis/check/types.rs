//! What `check` is asked, and what it answers.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use halobench_model::{Parameters, Status};
use serde::Serialize;

use super::{Expectation, UnmatchedRule};
use crate::analysis::Difference;
use crate::analysis::statistics::{Cause, Judgement, Verdict};
use crate::{Filter, Group, Run};

/// The settings of `check`.
pub struct CheckOptions {
    /// The metric to check, such as `time_us`.
    pub metric: String,
    pub margin: f64,
    /// The most earlier days whose nights are compared with.
    pub nights: usize,
    pub filter: Filter,
    /// The absolute limits for each checked run, by its id.
    pub expectations: BTreeMap<i64, Vec<Expectation>>,
}

/// The result of checking the latest results against their history.
#[derive(Serialize)]
pub struct Check {
    /// The latest of the checked runs. `machine` and `started` are its own.
    pub run: i64,
    pub machine: String,
    pub started: String,
    pub checked_runs: Vec<i64>,
    pub earlier_runs: usize,
    pub margin: f64,
    pub metric: String,
    /// The number of planned rows that the checked runs have no result for.
    pub missing: u64,
    pub overall: Vec<SharedChange>,
    pub points: Vec<CheckedPoint>,
    pub failures: Vec<NewFailure>,
    pub unmatched_rules: Vec<UnmatchedRule>,
    pub accepted: Vec<Accepted>,
    pub suspect_hosts: Vec<SuspectHost>,
    /// The points that the previous run of this suite measured, but for which this run has no row.
    pub absent: Vec<Parameters>,
    /// The other machines that have run this suite. It is filled only if the checked run has no
    /// history on its own machine.
    pub other_machines: BTreeSet<String>,
    pub change_points: Vec<Shift>,
    /// By MPI name. For an MPI with a slower or newly failed point, this lists what changed in the
    /// provenance since the night on which that point last passed. For any MPI, it also lists a
    /// recent change of `pages`.
    pub differences: BTreeMap<String, Vec<Difference>>,
    /// The runs that `timelines` refer to, the oldest first.
    #[serde(skip)]
    pub runs: Vec<Rc<Run>>,
    #[serde(skip)]
    pub timelines: Vec<Timeline>,
}

/// All nights of one case under one MPI build, whether or not it was measured in the last.
pub struct Timeline {
    pub point: Parameters,
    /// Its index in `Check::points`, if it has a verdict.
    pub checked: Option<usize>,
    /// The accepted level, or else the median of its first nights.
    pub reference: Option<f64>,
    /// Each night's index in `Check::runs`, with its median, or with the status of a night that has none.
    pub nights: Vec<(u32, Result<f32, Status>)>,
}

/// The verdict on one case under one MPI build.
#[derive(Serialize)]
pub struct CheckedPoint {
    #[serde(flatten)]
    pub point: Parameters,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub cause: Option<Cause>,
    /// The run that has this result.
    pub run: i64,
    /// The run whose level was accepted as this point's reference, if any was.
    pub accepted_run: Option<i64>,
    /// Each limit of `expect` that the point breaks, as a sentence.
    pub broken_limits: Vec<String>,
    pub time_us: Option<f64>,
    /// The median of the checked metric.
    pub value: f64,
    /// The number of earlier nights that have a time for this point.
    pub nights: usize,
    /// The caveats on the verdict: disturbed measurements, and differences in how the nights were
    /// measured.
    pub disturbed: Option<String>,
}

/// A case that used to pass and no longer does.
#[derive(Serialize)]
pub struct NewFailure {
    #[serde(flatten)]
    pub point: Parameters,
    pub run: i64,
    pub status: Status,
    pub reason: String,
    pub last_passed: String,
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
    /// Indices into `Check::points`.
    pub points: Vec<usize>,
    pub differences: Vec<Difference>,
}

/// The change that the points of one machine have in common.
#[derive(Serialize)]
pub struct SharedChange {
    pub machine: String,
    /// `None` for the points of all MPI builds together.
    pub mpi: Option<String>,
    pub points: usize,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub cause: Option<Cause>,
}

impl SharedChange {
    pub(super) fn covers(&self, group: &Group) -> bool {
        self.machine == group.run.machine && self.mpi.iter().all(|mpi| *mpi == group.mpi)
    }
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

impl CheckedPoint {
    pub fn is_judged(&self) -> bool {
        self.judgement.low.is_some() || self.cause.is_some()
    }
}

impl Check {
    pub fn is_slower(&self) -> bool {
        self.count(Verdict::Slower) > 0 || self.overall.iter().any(|shared| shared.cause.is_some())
    }

    /// Whether the results are incomplete or broken, whatever their times.
    pub fn has_failed(&self) -> bool {
        let lacks_rows = self.missing > 0
            || self.points.is_empty()
            || self.unmatched_rules.iter().any(|rule| rule.is_required);
        lacks_rows || !self.failures.is_empty()
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.points.iter().filter(|point| point.judgement.verdict == verdict).count()
    }

    /// The number of points that have too few earlier nights to be judged.
    pub fn short_history_count(&self) -> usize {
        self.points.iter().filter(|point| !point.is_judged()).count()
    }
}
