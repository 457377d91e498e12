//! What a comparison finds. The exit status, the summary, JSON, JUnit and the report are all views of
//! the same [`Findings`], and so cannot disagree.

use std::collections::BTreeSet;
use std::rc::Rc;

use halobench_dataset::{Difference, Row, Run};
use halobench_model::{Key, Parameters, Status, Value};

use crate::Caveat;
use crate::statistics::{AddedTime, Cause, Contrast, Judged, Judgement, Verdict};

/// The verdict on a point, or on several points together.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The point's keys, or those that its points share.
    pub subject: Parameters,
    pub judgement: Judgement,
    pub cause: Option<Cause>,
    /// Whether tonight is slower, in a way that may pass by itself. The next nights decide.
    pub is_pending: bool,
    pub caveats: BTreeSet<Caveat>,
    pub evidence: Evidence,
}

/// What a verdict rests on.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub points: usize,
    /// The number of repeats, or of earlier nights.
    pub units: usize,
    /// How many units would probably settle an inconclusive verdict.
    pub units_needed: Option<usize>,
    /// With 95% confidence, the true ratio is no higher than this.
    pub ratio_at_most: Option<f64>,
    /// How many units were left out because their times were wild.
    pub wild: usize,
    pub is_paired: bool,
    /// Whether the subject used another transport than the baseline. In an overall finding, only points
    /// whose ratio is beyond the margin count.
    pub has_other_transport: bool,
    /// The typical value of the metric for the baseline, and for the subject.
    pub values: [Option<f64>; 2],
    pub time_us: Option<f64>,
    /// The run that has the judged result, and the one whose level was accepted as its reference.
    pub run: Option<Rc<Run>>,
    pub accepted_run: Option<i64>,
    pub breaches: Vec<Breach>,
    /// The start of the run since which the subject has been slower or faster than its history.
    pub since: Option<String>,
    /// Other differences between the subject's setup and the baseline's. For `check`, what changed in the
    /// setup in the run `since`.
    pub differences: Vec<Difference>,
    /// For an overall finding on points with weights, what the subject adds to their application's time.
    pub application: Option<AddedTime>,
}

/// A median beyond a limit of `expect`.
#[derive(Clone, Debug)]
pub struct Breach {
    pub metric: String,
    pub value: f64,
    pub limit: f64,
}

/// Something that has no verdict, or lacks rows for it.
#[derive(Clone, Debug)]
pub struct Gap {
    pub subject: Parameters,
    pub kind: GapKind,
    /// Whether it makes the command fail.
    pub is_failure: bool,
    /// For `check`: the run in which the point failed, the start of the last in which it passed, and
    /// what changed in the setup after that.
    pub run: Option<i64>,
    pub last_passed: Option<String>,
    pub differences: Vec<Difference>,
}

/// The key in which a missing point differs from the new point that has probably replaced it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rename {
    pub key: Key,
    pub from: Value,
    pub to: Value,
}

#[derive(Clone, Debug)]
pub enum GapKind {
    /// A repeat failed or was skipped.
    Unmeasured {
        status: Status,
        reason: String,
    },
    /// A value is not positive, and so has no ratio.
    NotPositive,
    /// The side with this value lacks the point.
    OneSided(Key, Value),
    /// The point's suite has since run without it.
    Absent(Option<Rename>),
    /// The suite of the run `last` has not run since, for much longer than is usual.
    Stale {
        last: Rc<Run>,
        usual_days: f64,
    },
    /// The machine's name changes so often that no name builds up a history. `names` has the latest first.
    ChangingMachine {
        suite: String,
        names: Vec<String>,
    },
    Unfinished {
        run: i64,
        rows: u64,
    },
    /// No measured row falls under this rule of `expect`.
    UnmatchedRule(String),
    NothingJudged,
}

/// What the subjects were compared with.
#[derive(Clone, Debug)]
pub enum Against {
    Baseline(Key, Value),
    History,
}

#[derive(Clone, Debug)]
pub struct Findings {
    pub against: Against,
    pub metric: String,
    pub margin: f64,
    /// The verdicts on sets of points. A set can be slower even if none of its points is slower alone.
    pub overall: Vec<Finding>,
    pub points: Vec<Finding>,
    pub gaps: Vec<Gap>,
}

/// What a command's exit status says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    Slower,
}

impl Finding {
    /// The ratio's logarithm, counted once for each point. Ranking by it does not favour a candidate that
    /// applies to few points.
    pub(crate) fn total_log_ratio(&self) -> f64 {
        self.judgement.ratio.map_or(0.0, f64::ln) * self.evidence.points as f64
    }

    /// Leaves out `method: copy`, which is only a bound for the other methods, unless there is nothing else.
    pub fn without_copy<'a>(
        findings: impl IntoIterator<Item = &'a Self>,
    ) -> impl Iterator<Item = &'a Self> {
        let (copies, others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|own| own.subject.is_copy());
        if others.is_empty() { copies } else { others }.into_iter()
    }

    pub(crate) fn new(subject: Parameters, judgement: Judgement, evidence: Evidence) -> Self {
        Self {
            subject,
            judgement,
            cause: None,
            is_pending: false,
            caveats: BTreeSet::new(),
            evidence,
        }
    }

    pub(crate) fn of(subject: Parameters, judged: &Judged) -> Self {
        let Judged {
            contrast: contrast @ Contrast { estimate, .. },
            judgement,
            cause,
            points,
            criteria,
            application,
        } = judged;
        let evidence = Evidence {
            points: *points,
            units: estimate.units(),
            units_needed: estimate.repeats_needed(judgement, *criteria),
            ratio_at_most: contrast.ratio_at_most(*criteria),
            wild: estimate.wild(),
            is_paired: estimate.is_paired(),
            application: application.clone(),
            ..Evidence::default()
        };
        Self { cause: *cause, ..Self::new(subject, *judgement, evidence) }
    }

    pub fn is_slower(&self) -> bool {
        self.judgement.verdict == Verdict::Slower
    }

    /// Whether there were enough units for a verdict.
    pub fn is_judged(&self) -> bool {
        self.judgement.is_made()
    }

    /// The one of `findings` that is slower by the most, if any is slower.
    pub fn worst<'a>(findings: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        let ratio = |finding: &Self| finding.judgement.ratio.unwrap_or(0.0);
        findings
            .into_iter()
            .filter(|one| one.is_slower())
            .max_by(|a, b| ratio(a).total_cmp(&ratio(b)))
    }
}

impl Gap {
    pub(crate) fn new(subject: Parameters, kind: GapKind, is_failure: bool) -> Self {
        Self { subject, kind, is_failure, run: None, last_passed: None, differences: Vec::new() }
    }

    /// A gap that concerns no point in particular.
    pub(crate) fn general(kind: GapKind, is_failure: bool) -> Self {
        Self::new(Parameters::default(), kind, is_failure)
    }

    pub(crate) fn of_row(subject: Parameters, row: &Row, is_failure: bool) -> Self {
        let (status, reason) = (row.status, row.reason.clone().unwrap_or_default());
        Self::new(subject, GapKind::Unmeasured { status, reason }, is_failure)
    }

    pub fn is_of_a_point(&self) -> bool {
        self.subject != Parameters::default()
    }

    pub fn status(&self) -> Option<Status> {
        if let GapKind::Unmeasured { status, .. } = self.kind { Some(status) } else { None }
    }
}

impl Findings {
    pub fn is_slower(&self) -> bool {
        self.overall.iter().chain(&self.points).any(Finding::is_slower)
    }

    /// Whether the results are incomplete or broken, whatever their times.
    pub fn has_failed(&self) -> bool {
        self.gaps.iter().any(|gap| gap.is_failure)
    }

    /// If something is slower and something else failed, `compare` reports `Slower` and `check`
    /// reports `Failed`.
    pub fn outcome(&self) -> Outcome {
        match (self.is_slower(), self.has_failed(), &self.against) {
            (true, false, _) | (true, _, Against::Baseline(..)) => Outcome::Slower,
            (_, true, _) => Outcome::Failed,
            (false, false, _) => Outcome::Passed,
        }
    }

    /// The failed or skipped points that make the command fail.
    pub fn failures(&self) -> impl Iterator<Item = &Gap> + Clone {
        self.gaps.iter().filter(|gap| gap.is_failure && gap.status().is_some())
    }

    /// The watched points that make `check` fail by their absence.
    pub fn missing(&self) -> impl Iterator<Item = &Gap> + Clone {
        self.gaps.iter().filter(|gap| gap.is_failure && matches!(gap.kind, GapKind::Absent(_)))
    }

    /// The number of points that have too few repeats or earlier nights for a verdict.
    pub fn unjudged(&self) -> usize {
        self.points.iter().filter(|point| !point.is_judged()).count()
    }

    /// The points that `overall` sums up.
    pub fn points_of<'a>(
        &'a self,
        overall: &'a Finding,
    ) -> impl Iterator<Item = &'a Finding> + Clone {
        let has_keys = |point: &&Finding| {
            overall.subject.iter().all(|(key, value)| point.subject.get(*key) == value)
        };
        self.points.iter().filter(has_keys)
    }
}
