//! `plot` and `report`, and the same at the end of a run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
use clap::Args;
use halobench_model::{Key, Status, Value, unknown};
use halobench_plots::Figure;
use halobench_results::{CheckOptions, Column, CompareOptions, Database, Filter, Group, Run};

use super::compare::{self, Margin, USUAL_MARGIN, USUAL_NIGHTS};
use super::selection::{Selection, groups_of};
use crate::cli::Shared;
use crate::exit::{Exit, bad_input};
use crate::input::{FigureSpec, Horizontal, Presentation};
use crate::output::{note, print, save};
use crate::present::{figures, report};
use crate::sweep::Settings;

const MOST_FILES: usize = 60;
/// A report draws and lists the latest of its runs, up to about this many rows: more would be cut
/// from its tables anyway. Its verdicts and its failures come from all of them.
const MOST_SHOWN_ROWS: usize = 20_000;

#[derive(Args)]
pub struct PlotArgs {
    /// A key, or send_bytes [default: the size, else the ranks]
    #[arg(long, value_name = "KEY", value_parser = Horizontal::parse)]
    x: Option<Horizontal>,
    /// time_us, uni_gbps, duplex_gbps or a metric [default: bandwidth and time]
    #[arg(long, value_name = "FIGURE", value_parser = FigureSpec::parse_y)]
    y: Option<String>,
    /// The keys whose values make the curves of a panel
    #[arg(long, value_name = "KEY,KEY", value_parser = Column::named, value_delimiter = ',')]
    by: Vec<Column>,
    /// The keys whose values make the panels
    #[arg(long, value_name = "KEY,KEY", value_parser = Column::named, value_delimiter = ',')]
    facet: Vec<Column>,
    /// The line above the figure
    #[arg(long)]
    title: Option<String>,
    /// The name of the files in DIR/plots, without an ending
    #[arg(long, value_parser = FigureSpec::parse_name)]
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub struct ReportArgs {
    /// The key to compare by [default: the suite's `baseline`, else mpi, else method]
    #[arg(long, value_name = "KEY", value_parser = Column::named, requires = "baseline")]
    by: Option<Column>,
    /// The value that the others are held against
    #[arg(long, value_name = "VALUE")]
    baseline: Option<String>,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    selection: Selection,
}

pub fn check_metric(groups: &[Group], name: &str, others: &[&str]) -> Result<()> {
    let metrics = groups.iter().flat_map(|group| &group.rows).flat_map(|row| &row.metrics);
    let known: BTreeSet<&str> =
        metrics.map(|metric| metric.name.as_str()).chain(others.iter().copied()).collect();
    match known.contains(name) {
        true => Ok(()),
        false if known.is_empty() => {
            Err(bad_input(format!("these rows have no metrics, so no `{name}`")))
        }
        false => Err(bad_input(unknown("figure", name, known))),
    }
}

/// The suite's wishes for its report. Without a baseline of its own, that is the site's first MPI.
fn presentation(database: &Database, run: &Run) -> Result<Presentation> {
    let Some((suite, settings)) = database.suite_and_settings(run.id)? else {
        return Ok(Presentation::default());
    };
    let (mut presentation, mpis) =
        (Presentation::of_stored(&suite)?, serde_json::from_str::<Settings>(&settings)?.site.mpi);
    if presentation.baseline.is_none() && mpis.len() > 1 {
        presentation.baseline = mpis.keys().next().map(|name| (Column::Mpi, name.as_str().into()));
    }
    Ok(presentation)
}

/// The suite's own figures, then the usual ones.
fn all_figures(
    database: &Database,
    runs: &[Rc<Run>],
    groups: &[Group],
    filter: &Filter,
) -> Result<Vec<(String, Figure)>> {
    let mut named = Vec::new();
    for (number, mut spec) in (1..).zip(presentation(database, &runs[runs.len() - 1])?.figures) {
        spec.name.get_or_insert_with(|| format!("figure-{number}"));
        spec.filter.0.extend(filter.0.iter().cloned());
        let own = figures::of_results(
            &groups_of(runs, |run| database.groups_with_metrics(run, &spec.filter))?,
            &spec,
        );
        if own.is_empty() {
            let typo =
                spec.y.iter().find_map(|y| check_metric(groups, y, &FigureSpec::COLUMNS).err());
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

fn save_figures(shared: &Shared, figures: &[(String, Figure)]) -> Result<Vec<PathBuf>> {
    if figures.len() > MOST_FILES {
        note(format!(
            "drawing the first {MOST_FILES} of {} figures; `halobench plot --where` draws any part",
            figures.len()
        ));
    }
    let mut paths = Vec::new();
    for (name, figure) in figures.iter().take(MOST_FILES) {
        for (ending, bytes) in [("svg", figure.svg()?.into_bytes()), ("png", figure.png()?)] {
            let path = shared.out.join("plots").join(format!("{name}.{ending}"));
            save(&path, bytes, 0o666)?;
            paths.push(path);
        }
    }
    Ok(paths)
}

pub fn plot(shared: &Shared, args: &PlotArgs) -> Result<Exit> {
    let database = shared.open()?;
    let (filter, x_column) = (args.selection.conditions.filter(), args.x.map(Horizontal::column));
    // A figure over runs, labels or machines needs more than the latest run.
    let runs = match args
        .by
        .iter()
        .chain(&args.facet)
        .chain(&x_column)
        .any(|column| column.belongs_to_run())
    {
        true => args.selection.runs_or_all(&database)?,
        false => args.selection.runs_or_latest(&database)?,
    };
    let groups = groups_of(&runs, |run| database.groups_with_metrics(run, &filter))?;
    args.y.iter().try_for_each(|y| check_metric(&groups, y, &FigureSpec::COLUMNS))?;
    let spec = FigureSpec {
        name: args.name.clone(),
        title: args.title.clone(),
        x: args.x,
        y: args.y.clone(),
        by: args.by.clone(),
        facet: args.facet.clone(),
        filter: Filter::default(),
    };
    let is_plain = spec.x.is_none()
        && spec.y.is_none()
        && spec.name.is_none()
        && spec.title.is_none()
        && spec.by.is_empty()
        && spec.facet.is_empty();
    let figures = if is_plain {
        all_figures(&database, &runs, &groups, &filter)?
    } else {
        figures::of_results(&groups, &spec)
    };
    ensure!(
        !figures.is_empty(),
        "nothing to plot: no chosen row has such a figure; --run chooses other runs"
    );
    save_figures(shared, &figures)?.iter().try_for_each(|path| print(path.display()))?;
    Ok(Exit::Fine)
}

fn latest_that_fit<'a>(
    database: &Database,
    runs: &'a [Rc<Run>],
    filter: &Filter,
) -> Result<&'a [Rc<Run>]> {
    let mut rows = 0;
    for (index, run) in runs.iter().enumerate().rev() {
        rows += database.groups(run, filter)?.iter().map(|group| group.rows.len()).sum::<usize>();
        if rows >= MOST_SHOWN_ROWS {
            return Ok(&runs[index..]);
        }
    }
    Ok(runs)
}

/// The groups with a row that has no time. Once there are very many, only the `wrong` ones of
/// still earlier runs are added.
fn troubled_groups(database: &Database, runs: &[Rc<Run>], filter: &Filter) -> Result<Vec<Group>> {
    let mut troubled = Vec::new();
    for run in runs.iter().rev() {
        let wanted = |status: Status| {
            status == Status::Wrong || (status != Status::Ok && troubled.len() < MOST_SHOWN_ROWS)
        };
        if database.tally(run.id)?.count(wanted) > 0 {
            let mut groups = database.groups(run, filter)?;
            groups.retain(|group| group.trouble().is_some_and(|row| wanted(row.status)));
            groups.iter_mut().for_each(|group| group.rows.retain(|row| row.status != Status::Ok));
            troubled.splice(..0, groups);
        }
    }
    Ok(troubled)
}

struct Reporting<'a> {
    runs: &'a [Rc<Run>],
    /// Of the runs that are shown.
    groups: &'a [Group],
    filter: Filter,
    baseline: Option<(Column, Value)>,
    margin: f64,
}

impl Reporting<'_> {
    fn save(
        self,
        shared: &Shared,
        database: &Database,
        figures: Vec<(String, Figure)>,
    ) -> Result<PathBuf> {
        let Self { runs, groups, filter, baseline, margin } = self;
        let latest = &runs[runs.len() - 1];
        let compared = |(by, baseline)| {
            halobench_results::compare(
                database,
                runs,
                &CompareOptions {
                    by,
                    baseline,
                    margin,
                    ignore: Vec::new(),
                    filter: filter.clone(),
                },
            )
        };
        // A baseline that the user named must work; of the usual ones, the first that does is taken.
        let first_mpi = groups
            .iter()
            .find(|group| group.time_us().is_some())
            .map(|group| (Column::Mpi, group.value(Column::Mpi)));
        let usual = [
            presentation(database, latest)?.baseline,
            first_mpi,
            Some((Column::Key(Key::Method), "datatype".into())),
        ];
        let comparison = baseline
            .map(compared)
            .transpose()?
            .or_else(|| usual.into_iter().flatten().find_map(|usual| compared(usual).ok()));
        let troubled = troubled_groups(database, runs, &filter)?;
        let check = halobench_results::check(
            database,
            latest,
            &CheckOptions { margin, nights: USUAL_NIGHTS, filter },
        )?;
        let figures = figures.into_iter().map(|(_, figure)| figure).collect();
        let page = report::page(
            database,
            report::Contents { runs, groups, troubled, figures, comparison, check },
        )?;
        let path = shared.out.join("report.html");
        save(&path, page.html()?, 0o666).map(|()| path)
    }
}

pub fn report(shared: &Shared, args: &ReportArgs) -> Result<Exit> {
    let database = shared.open()?;
    let baseline = args
        .baseline
        .as_deref()
        .map(|text| compare::baseline(&database, args.by.unwrap_or(Column::Mpi), text))
        .transpose()?;
    let runs = match &baseline {
        Some((by, value)) => compare::runs_for(&database, &args.selection, *by, value)?,
        None => args.selection.runs_or_latest(&database)?,
    };
    let filter = args.selection.conditions.filter();
    let shown = latest_that_fit(&database, &runs, &filter)?;
    let groups = groups_of(shown, |run| database.groups_with_metrics(run, &filter))?;
    let figures = all_figures(&database, shown, &groups, &filter)?;
    let reporting =
        Reporting { runs: &runs, groups: &groups, filter, baseline, margin: args.margin.margin };
    print(reporting.save(shared, &database, figures)?.display())?;
    Ok(Exit::Fine)
}

/// The plots and the report of a run that has just ended.
pub fn publish(
    shared: &Shared,
    database: &Database,
    run: &Rc<Run>,
    groups: &[Group],
) -> Result<Vec<PathBuf>> {
    let (runs, filter) = (&[Rc::clone(run)], Filter::default());
    let figures = all_figures(database, runs, groups, &filter)?;
    let mut paths = save_figures(shared, &figures)?;
    paths.push(
        Reporting { runs, groups, filter, baseline: None, margin: USUAL_MARGIN }
            .save(shared, database, figures)?,
    );
    Ok(paths)
}
