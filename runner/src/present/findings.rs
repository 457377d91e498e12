//! Everything that a run shows, gathered once for its summary, its report and its OpenMetrics.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::slice;

use anyhow::Result;
use halobench_model::{Key, Status, TIME_US, Value};
use halobench_results::{
    Check, CheckOptions, CompareOptions, Comparison, Database, Diagnosis, Expectation, Filter,
    Group, NothingToCompare, Ranking, RankingOptions, Run, StatusCounts, rank,
};
use itertools::Itertools;

use super::ranking;
use crate::execute::Settings;
use crate::site::Site;
use crate::suite::{Presentation, USUAL_MARGIN};

pub const USUAL_NIGHTS: usize = 60;
/// The days that the report's history goes back.
const YEAR: usize = 365;
/// A report's figures and tables show only its latest runs, up to about this many rows, because
/// more would be cut from the tables anyway. Its verdicts and failures cover all its runs.
const MAX_SHOWN_ROWS: usize = 20_000;

/// The baseline and figures that the run's suite asks for.
pub(super) fn presentation(database: &Database, run: &Run) -> Result<Presentation> {
    let stored = database.suite_and_settings(run.id)?;
    stored.map_or(Ok(Presentation::default()), |(suite, _)| Presentation::of_stored(&suite))
}

/// The rules of `expect` for each of `runs`: its suite's, and those of `site` unless that names
/// another machine. Without `site`, the site file that the run was measured with counts.
pub fn expectations(
    database: &Database,
    runs: &[Rc<Run>],
    site: Option<&Site>,
) -> Result<BTreeMap<i64, Vec<Expectation>>> {
    let of_run = |run: &Rc<Run>| {
        let settings = Settings::of_run(database, run.id)?;
        let site = site.filter(|site| site.machine.iter().all(|name| *name == run.machine));
        let site = site.or(settings.as_ref().map(|settings| &settings.site));
        let rules = settings
            .iter()
            .flat_map(|settings| &settings.expect)
            .chain(site.iter().flat_map(|site| &site.expect));
        Ok((run.id, rules.cloned().collect()))
    };
    runs.iter().map(of_run).collect()
}

/// The latest of `runs`, going back only until they hold `MAX_SHOWN_ROWS` rows.
pub fn latest_that_fit<'a>(
    database: &Database,
    runs: &'a [Rc<Run>],
    filter: &Filter,
) -> Result<&'a [Rc<Run>]> {
    let mut rows = 0;
    for (index, run) in runs.iter().enumerate().rev() {
        rows += database.groups(run, filter)?.iter().map(|group| group.rows.len()).sum::<usize>();
        if rows >= MAX_SHOWN_ROWS {
            return Ok(&runs[index..]);
        }
    }
    Ok(runs)
}

/// The groups that have a failed or skipped row. Runs are read from the latest back; once there are
/// `MAX_SHOWN_ROWS` groups, earlier runs add only those that failed verification (`wrong`).
fn troubled_groups(database: &Database, runs: &[Rc<Run>], filter: &Filter) -> Result<Vec<Group>> {
    let mut troubled = Vec::new();
    for run in runs.iter().rev() {
        let wanted = |status: Status| {
            status == Status::Wrong || (status != Status::Ok && troubled.len() < MAX_SHOWN_ROWS)
        };
        if database.status_counts(run.id)?.count(wanted) > 0 {
            let mut groups = database.groups(run, filter)?;
            groups.retain(|group| group.worst_row().is_some_and(|row| wanted(row.status)));
            groups.iter_mut().for_each(|group| group.rows.retain(|row| row.status != Status::Ok));
            troubled.splice(..0, groups);
        }
    }
    Ok(troubled)
}

/// The results to draw conclusions from.
pub struct Question<'a> {
    /// From the oldest to the latest.
    pub runs: &'a [Rc<Run>],
    /// The groups of the runs that the tables and figures show, which may be only the latest runs.
    pub groups: &'a [Group],
    pub filter: Filter,
    pub baseline: Option<(Key, Value)>,
    pub margin: f64,
}

impl<'a> Question<'a> {
    /// With the baseline and the margin that the latest run itself has.
    pub fn about(runs: &'a [Rc<Run>], groups: &'a [Group]) -> Self {
        let margin = runs[runs.len() - 1].adaptive.as_ref().map_or(USUAL_MARGIN, |own| own.margin);
        Self { runs, groups, filter: Filter::default(), baseline: None, margin }
    }

    pub fn latest(&self) -> &'a Rc<Run> {
        &self.runs[self.runs.len() - 1]
    }

    pub fn latest_groups(&self) -> &'a [Group] {
        &self.groups[self.groups.partition_point(|group| group.run.id != self.latest().id)..]
    }

    fn check(&self, database: &Database, nights: usize) -> Result<Check> {
        let (checked, filter) = (slice::from_ref(self.latest()), self.filter.clone());
        let expectations = expectations(database, checked, None)?;
        let options = CheckOptions {
            metric: TIME_US.into(),
            margin: self.margin,
            nights,
            filter,
            expectations,
        };
        halobench_results::check(database, checked, &options)
    }

    fn compare(&self, database: &Database, (by, baseline): (Key, Value)) -> Result<Comparison> {
        let (metric, filter) = (TIME_US.into(), self.filter.clone());
        let options =
            CompareOptions { by, baseline, metric, margin: self.margin, ignore: vec![], filter };
        halobench_results::compare(database, self.runs, &options)
    }
}

pub struct Findings<'a> {
    pub question: Question<'a>,
    /// Of the latest run.
    pub counts: StatusCounts,
    /// The groups, from all runs, in which some repeat failed or was skipped.
    pub troubled: Vec<Group>,
    pub comparison: Option<Comparison>,
    /// The outcome of `tune`.
    pub race: Option<Ranking>,
    pub methods: Option<Ranking>,
    pub diagnosis: Diagnosis,
    /// What `check` says of the latest run.
    pub check: Check,
    /// The same over a whole year, if that has been asked for and there is more history.
    pub year: Option<Check>,
}

impl<'a> Findings<'a> {
    pub fn of(database: &Database, question: Question<'a>) -> Result<Self> {
        let (latest, margin) = (question.latest(), question.margin);
        let settings = Settings::of_run(database, latest.id)?;
        let measured = question.groups.iter().filter(|group| group.spread(TIME_US).is_some());
        let measured = measured.min_by_key(|group| group.rows.iter().map(|row| row.id).min());
        let mpis = settings
            .iter()
            .flat_map(Settings::mpi_names)
            .chain(measured.map(|group| group.mpi.clone()));
        let mpis = mpis.unique().collect_vec();
        let race = settings
            .map(|settings| ranking::of_race(database, latest, &settings))
            .transpose()?
            .flatten();
        // If the user named a baseline, a failed comparison is an error. Otherwise the defaults are
        // tried in turn. The launches of a race are no fair sample of anything but its own candidates.
        let usual =
            presentation(database, latest)?.baselines(&mpis).into_iter().filter(|_| race.is_none());
        let is_absent = |tried: &Result<Comparison>| {
            tried.as_ref().is_err_and(|error| error.is::<NothingToCompare>())
        };
        let comparison = match question.baseline.clone() {
            Some(named) => Some(question.compare(database, named)),
            None => {
                usual.map(|usual| question.compare(database, usual)).find(|tried| !is_absent(tried))
            }
        };
        let comparison = comparison.transpose()?;

        let method = Key::USUAL_BASELINE.0;
        let mut methods = None;
        if race.is_none()
            && !question.latest_groups().iter().map(|group| group.case.get(method)).all_equal()
        {
            let groups = database.groups_as_written(latest, &question.filter, TIME_US, &mpis)?;
            methods = rank(
                &groups,
                &RankingOptions { over: vec![method], metric: TIME_US.into(), margin },
            );
        }
        Ok(Self {
            counts: database.status_counts(latest.id)?,
            troubled: troubled_groups(database, question.runs, &question.filter)?,
            comparison,
            race,
            methods,
            diagnosis: Diagnosis::of(database, question.latest_groups())?,
            check: question.check(database, USUAL_NIGHTS)?,
            year: None,
            question,
        })
    }

    pub fn with_year(mut self, database: &Database) -> Result<Self> {
        if self.check.runs.iter().map(|run| run.day()).dedup().count() > USUAL_NIGHTS {
            self.year = Some(self.question.check(database, YEAR)?);
        }
        Ok(self)
    }

    /// The check that looks furthest back.
    pub fn history(&self) -> &Check {
        self.year.as_ref().unwrap_or(&self.check)
    }
}
