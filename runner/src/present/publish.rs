//! Choosing a run's figures and comparisons, and writing its plots and its report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Measurement, Status, TIME_US, Value, unknown};
use halobench_plots::Figure;
use halobench_results::{CheckOptions, CompareOptions, Database, Expectation, Filter, Group, Run};
use itertools::Itertools;

use super::{figures, ranking, report};
use crate::execute::Settings;
use crate::exit::bad_input;
use crate::output::{note, save};
use crate::site::Site;
use crate::suite::{FigureSpec, Presentation, USUAL_MARGIN};

pub const USUAL_NIGHTS: usize = 60;
const MAX_FILES: usize = 60;
/// A report's figures and tables show only its latest runs, up to about this many rows, because
/// more would be cut from the tables anyway. Its verdicts and failures cover all its runs.
const MAX_SHOWN_ROWS: usize = 20_000;

/// Rejects `name` unless it is a metric of some row in `groups`, or one of `others`.
pub fn check_metric(groups: &[Group], name: &str, others: &[&str]) -> Result<()> {
    let metrics = groups.iter().flat_map(|group| &group.rows).flat_map(|row| &row.measurements);
    let known: BTreeSet<&str> =
        metrics.map(|metric| metric.metric.as_str()).chain(others.iter().copied()).collect();
    match known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        true => Ok(()),
        false if known.is_empty() => {
            Err(bad_input(format!("these rows have no metrics, so no `{name}`")))
        }
        false => Err(bad_input(unknown("figure", name, known))),
    }
}

/// The baseline and figures that the run's suite asks for.
fn presentation(database: &Database, run: &Run) -> Result<Presentation> {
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

/// The figures that the suite asks for, followed by the default ones.
pub fn all_figures(
    database: &Database,
    runs: &[Rc<Run>],
    groups: &[Group],
    filter: &Filter,
) -> Result<Vec<(String, Figure)>> {
    let mut named = Vec::new();
    for (number, mut spec) in (1..).zip(presentation(database, &runs[runs.len() - 1])?.figures) {
        spec.name.get_or_insert_with(|| format!("figure-{number}"));
        spec.filter.0.extend(filter.0.iter().cloned());
        let own = figures::of_results(&database.groups_of_runs(runs, &spec.filter)?, &spec);
        if own.is_empty() {
            let typo =
                spec.y.iter().find_map(|y| check_metric(groups, y, &Measurement::COLUMNS).err());
            let cause = typo.map_or("no measured row fits it".into(), |error| error.to_string());
            note(format!(
                "warning: the suite's figure `{}` is not drawn: {cause}",
                spec.name.unwrap_or_default()
            ));
        }
        named.extend(own);
    }
    named.extend(figures::of_results(groups, &FigureSpec::default()));
    Ok(named)
}

pub fn save_figures(out: &Path, figures: &[(String, Figure)]) -> Result<Vec<PathBuf>> {
    if figures.len() > MAX_FILES {
        note(format!(
            "drawing the first {MAX_FILES} of {} figures; `halobench plot --where` draws any part",
            figures.len()
        ));
    }
    let mut paths = Vec::new();
    for (name, figure) in figures.iter().take(MAX_FILES) {
        for (ending, bytes) in [("svg", figure.svg()?.into_bytes()), ("png", figure.png()?)] {
            let path = out.join("plots").join(format!("{name}.{ending}"));
            save(&path, bytes, 0o666)?;
            paths.push(path);
        }
    }
    Ok(paths)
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

/// The inputs from which `report.html` is made.
pub struct Reporting<'a> {
    pub runs: &'a [Rc<Run>],
    /// The groups of the runs that the tables and figures show, which may be only the latest runs.
    pub groups: &'a [Group],
    pub filter: Filter,
    pub baseline: Option<(Key, Value)>,
    pub margin: f64,
}

impl Reporting<'_> {
    pub fn save(
        self,
        out: &Path,
        database: &Database,
        figures: Vec<(String, Figure)>,
    ) -> Result<PathBuf> {
        let Self { runs, groups, filter, baseline, margin } = self;
        let latest = &runs[runs.len() - 1];
        let compared = |(by, baseline)| {
            let (metric, filter) = (TIME_US.into(), filter.clone());
            let options = CompareOptions { by, baseline, metric, margin, ignore: vec![], filter };
            halobench_results::compare(database, runs, &options)
        };
        // If the user named a baseline, a failed comparison is an error. Otherwise the defaults are
        // tried in turn.
        let settings = Settings::of_run(database, latest.id)?;
        let measured = groups
            .iter()
            .find(|group| group.spread(TIME_US).is_some())
            .map(|group| group.mpi.clone());
        let mpis =
            settings.iter().flat_map(Settings::mpi_names).chain(measured).unique().collect_vec();
        let usual = presentation(database, latest)?.baselines(&mpis);
        let ranking = settings
            .map(|settings| ranking::of_race(database, latest, &settings))
            .transpose()?
            .flatten();
        // The launches of a race are no fair sample of anything but its own candidates.
        let mut usual = usual.into_iter().filter(|_| ranking.is_none());
        let comparison = baseline
            .map(compared)
            .transpose()?
            .or_else(|| usual.find_map(|usual| compared(usual).ok()));
        let troubled = troubled_groups(database, runs, &filter)?;
        let checked = std::slice::from_ref(latest);
        let expectations = expectations(database, checked, None)?;
        let options = CheckOptions {
            metric: TIME_US.into(),
            margin,
            nights: USUAL_NIGHTS,
            filter,
            expectations,
        };
        let check = halobench_results::check(database, checked, &options)?;
        let figures = figures.into_iter().map(|(_, figure)| figure).collect();
        let page = report::page(
            database,
            report::Contents { runs, groups, troubled, figures, comparison, ranking, check },
        )?;
        let path = out.join("report.html");
        save(&path, page.html()?, 0o666).map(|()| path)
    }
}

/// Writes the plots and the report of a run that has just ended, and returns their paths.
pub fn publish(
    out: &Path,
    database: &Database,
    run: &Rc<Run>,
    groups: &[Group],
) -> Result<Vec<PathBuf>> {
    let (runs, filter) = (&[Rc::clone(run)], Filter::default());
    let margin = run.adaptive.as_ref().map_or(USUAL_MARGIN, |adaptive| adaptive.margin);
    let figures = all_figures(database, runs, groups, &filter)?;
    let mut paths = save_figures(out, &figures)?;
    paths.push(
        Reporting { runs, groups, filter, baseline: None, margin }.save(out, database, figures)?,
    );
    Ok(paths)
}
