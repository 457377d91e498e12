//! Everything that a run shows, gathered once for its summary, its report and its OpenMetrics.

use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Acceptance, Dataset, Detail, Group, Run, StatusCounts};
use halobench_model::{Key, Status, TIME_US, Value};

use crate::{
    Check, CheckOptions, CompareOptions, Comparison, Diagnosis, Expectation, NothingToCompare,
    Ranking, Scope, SetupChange, SignOff, Tuning, check, compare, rank, setup_changes,
};

/// A report's figures and tables show only its latest runs, up to about this many rows, because
/// more would be cut from the tables anyway. Its verdicts and failures cover all its runs.
const MAX_SHOWN_ROWS: usize = 20_000;

/// The groups of the latest of `runs`, going back only until they hold `MAX_SHOWN_ROWS` rows.
pub fn latest_that_fit(data: &dyn Dataset, runs: &[Rc<Run>]) -> Result<Vec<Group>> {
    let mut groups = Vec::<Group>::new();
    for run in runs.iter().rev() {
        if groups.iter().map(|group| group.rows.len()).sum::<usize>() >= MAX_SHOWN_ROWS {
            break;
        }
        groups.splice(..0, data.groups(run, Detail::Metrics)?);
    }
    Ok(groups)
}

/// The groups that have a failed or skipped row. Runs are read from the latest back; once there are
/// `MAX_SHOWN_ROWS` groups, earlier runs add only those that failed verification (`wrong`).
fn troubled_groups(data: &dyn Dataset, runs: &[Rc<Run>]) -> Result<Vec<Group>> {
    let mut troubled = Vec::new();
    for run in runs.iter().rev() {
        let has_room = troubled.len() < MAX_SHOWN_ROWS;
        let wanted = |status: Status| status == Status::Wrong || (status != Status::Ok && has_room);
        if data.status_counts(run.id)?.count(wanted) > 0 {
            let mut groups = data.groups(run, Detail::Times)?;
            groups.retain(|group| group.worst_row().is_some_and(|row| wanted(row.status)));
            groups.iter_mut().for_each(|group| group.rows.retain(|row| row.status != Status::Ok));
            troubled.splice(..0, groups);
        }
    }
    Ok(troubled)
}

/// The results to draw conclusions from.
#[derive(Default)]
pub struct Question {
    /// From the oldest to the latest.
    pub runs: Vec<Rc<Run>>,
    /// The groups of the runs that the tables and figures show, which may be only the latest runs.
    pub groups: Vec<Group>,
    /// The baseline that the user named. It is an error if nothing can be compared with it.
    pub baseline: Option<(Key, Value)>,
    /// Without `baseline`, the first of these that anything can be compared with is used.
    pub usual_baselines: Vec<(Key, Value)>,
    pub margin: f64,
    /// Whether to decide if each candidate can safely replace the baseline.
    pub signs_off: bool,
    /// The `expect` rules of the latest run.
    pub expectations: Vec<Expectation>,
}

impl Question {
    pub fn latest(&self) -> &Rc<Run> {
        &self.runs[self.runs.len() - 1]
    }

    pub fn latest_groups(&self) -> &[Group] {
        &self.groups[self.groups.partition_point(|group| group.run.id != self.latest().id)..]
    }

    /// The latest runs, back to the first that `groups` are from.
    pub fn shown_runs(&self) -> &[Rc<Run>] {
        let is_first =
            |run: &Rc<Run>| self.groups.first().is_some_and(|group| group.run.id == run.id);
        &self.runs[self.runs.iter().position(is_first).unwrap_or(0)..]
    }

    fn check(&self, data: &dyn Dataset) -> Result<Check> {
        let expectations = &|_: &Run| Ok(self.expectations.clone());
        let options =
            CheckOptions { metric: TIME_US, margin: self.margin, nights: None, expectations };
        check(data, &Scope::Run(Rc::clone(self.latest())), &options)
    }

    fn comparison(&self, data: &dyn Dataset) -> Option<Result<Comparison>> {
        let with = |&(by, ref baseline): &(Key, Value)| {
            let (baseline, metric, ignore) = (baseline.clone(), TIME_US.into(), Vec::new());
            let options = CompareOptions { by, baseline, metric, margin: self.margin, ignore };
            compare(data, &self.runs, &options)
        };
        let is_possible =
            |tried: &Result<_>| !tried.as_ref().is_err_and(|error| error.is::<NothingToCompare>());
        self.baseline
            .as_ref()
            .map(with)
            .or_else(|| self.usual_baselines.iter().map(with).find(is_possible))
    }
}

pub struct Conclusions {
    pub question: Question,
    /// The status counts of the latest run.
    pub counts: StatusCounts,
    /// The groups, from all runs, in which some repeat failed or was skipped.
    pub troubled: Vec<Group>,
    pub comparison: Option<Comparison>,
    /// One sign-off for each candidate of `comparison`, if `Question::signs_off` is set.
    pub sign_offs: Vec<SignOff>,
    /// The outcome of `tune`.
    pub race: Option<Tuning>,
    /// The ranking of the methods. It is omitted if `comparison` already compares methods, so that they do
    /// not get two verdicts.
    pub methods: Option<Ranking>,
    pub diagnosis: Diagnosis,
    /// What `check` says of the latest run.
    pub check: Check,
    /// This field and `setup_changes` are empty until [`Self::add_events`] is called.
    pub acceptances: Vec<Acceptance>,
    /// The changes of setup among the runs of `check`.
    pub setup_changes: Vec<SetupChange>,
}

impl Conclusions {
    pub fn of(data: &dyn Dataset, mut question: Question) -> Result<Self> {
        let race = Tuning::of_race(data, question.latest())?;
        // A race chooses what to launch from its results, so its launches would bias any other comparison.
        question.usual_baselines.retain(|_| race.is_none());
        let (comparison, groups) =
            (question.comparison(data).transpose()?, question.latest_groups());
        let ranks_methods = race.is_none() && comparison.iter().all(|own| own.by != Key::Method);
        let signed = comparison.as_ref().filter(|_| question.signs_off);
        Ok(Self {
            sign_offs: signed
                .map_or(Ok(Vec::new()), |own| SignOff::of_all(data, &question.runs, own))?,
            counts: data.status_counts(question.latest().id)?,
            troubled: troubled_groups(data, &question.runs)?,
            methods: ranks_methods
                .then(|| rank(groups, &[Key::Method], TIME_US, question.margin))
                .flatten(),
            comparison,
            race,
            diagnosis: Diagnosis::of(data, groups)?,
            check: question.check(data)?,
            acceptances: Vec::new(),
            setup_changes: Vec::new(),
            question,
        })
    }

    /// Adds what only a report shows: the events of the history.
    pub fn add_events(&mut self, data: &dyn Dataset) -> Result<()> {
        (self.acceptances, self.setup_changes) =
            (data.acceptances()?, setup_changes(data, &self.check.runs)?);
        Ok(())
    }
}
