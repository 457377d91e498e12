//! Chooses a run's figures, and writes its plots and its report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use halobench_analysis::Conclusions;
use halobench_dataset::{Detail, Group, Run};
use halobench_model::{Measurement, unknown};
use halobench_report::figures::{self, FigureStyle, Gain, NamedFigure};
use halobench_results::Database;
use itertools::Itertools;
use strum::VariantNames;

use super::figure_files::{save_figures, save_picture};
use super::question::presentation;
use crate::exit::bad_input;
use crate::output::{note, save};
use crate::suite::Presentation;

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

/// Rejects a `--y` that no row can have.
pub fn check_y(groups: &[Group], name: &str) -> Result<()> {
    check_metric(groups, name, &[&Measurement::COLUMNS, Gain::VARIANTS].concat())
}

/// The figures that the suite of the latest of `runs` asks for. `style` outranks the suite's.
pub fn declared_figures(
    database: &Database,
    runs: &[Rc<Run>],
    groups: &[Group],
    style: &FigureStyle,
) -> Result<Vec<NamedFigure>> {
    let mut named = Vec::new();
    for (number, (mut spec, mut filter)) in
        (1..).zip(presentation(database, &runs[runs.len() - 1])?.figures)
    {
        let name = spec.name.get_or_insert_with(|| format!("figure-{number}")).clone();
        spec.style = style.or(spec.style);
        filter.0.extend(database.selection.0.iter().cloned());
        let rows = runs.iter().map(|run| database.load(run, &filter, Detail::Metrics));
        let own = figures::of_results(&rows.flatten_ok().collect::<Result<Vec<_>>>()?, &spec);
        if own.is_empty() {
            let typo = spec.y.iter().find_map(|y| check_y(groups, y).err());
            let cause = typo.map_or("no measured row fits it".into(), |error| error.to_string());
            note(format!("warning: the suite's figure `{name}` is not drawn: {cause}"));
        }
        named.extend(own);
    }
    Ok(named)
}

/// Writes the report, and the plots too if `with_plots`. Returns the paths of the curves, and last that
/// of the report.
pub fn publish(
    out: &Path,
    database: &Database,
    conclusions: &mut Conclusions,
    with_plots: bool,
) -> Result<Vec<PathBuf>> {
    conclusions.add_events(database)?;
    let (question, style, report) =
        (&conclusions.question, FigureStyle::default(), out.join("report.html"));
    let mut figures = declared_figures(database, question.shown_runs(), &question.groups, &style)?;
    let Presentation { default_figures, figures: declared, .. } =
        presentation(database, question.latest())?;
    // `--set` may have left the suite's own figures without any rows.
    if default_figures || (figures.is_empty() && !declared.is_empty()) {
        figures.extend(figures::essentials(&question.groups));
    }
    let mut paths = if with_plots { save_figures(out, &figures)? } else { Vec::new() };
    if let Some(plot) = figures::ratio_plot(conclusions).filter(|_| with_plots) {
        save_picture(out, "ratios", &plot.draw()?, &style.formats())?;
    }
    save(&report, halobench_report::html(database, conclusions, &figures)?, 0o666)?;
    paths.push(report);
    Ok(paths)
}
