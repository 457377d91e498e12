//! Chooses a run's figures, and writes its plots and its report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Measurement, unknown};
use halobench_results::{Database, Filter, Group, Run};

use super::figure_files::{NamedFigure, save_drawing, save_figures};
use super::findings::{Findings, presentation};
use super::{figures, ratios, report};
use crate::exit::bad_input;
use crate::output::{note, save};
use crate::suite::{FigureSpec, FigureStyle};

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

/// The figures that the suite asks for, followed by the default ones. `style` outranks the
/// suite's.
pub fn all_figures(
    database: &Database,
    runs: &[Rc<Run>],
    groups: &[Group],
    filter: &Filter,
    style: &FigureStyle,
) -> Result<Vec<NamedFigure>> {
    let mut named = Vec::new();
    for (number, mut spec) in (1..).zip(presentation(database, &runs[runs.len() - 1])?.figures) {
        spec.name.get_or_insert_with(|| format!("figure-{number}"));
        spec.style = style.or(spec.style);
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
    named.extend(figures::of_results(
        groups,
        &FigureSpec { style: style.clone(), ..FigureSpec::default() },
    ));
    Ok(named)
}

pub fn save_report(
    out: &Path,
    database: &Database,
    findings: &Findings,
    figures: &[NamedFigure],
) -> Result<PathBuf> {
    let path = out.join("report.html");
    save(&path, report::page(database, findings, figures)?.html()?, 0o666).map(|()| path)
}

/// Writes the plots and the report of a run that has just ended. Returns the paths of its curves,
/// and last that of the report.
pub fn publish(out: &Path, database: &Database, findings: &Findings) -> Result<Vec<PathBuf>> {
    let (question, style) = (&findings.question, FigureStyle::default());
    let figures = all_figures(database, question.runs, question.groups, &question.filter, &style)?;
    let mut paths = save_figures(out, &figures)?;
    if let Some(plot) = ratios::plot(findings) {
        save_drawing(out, "ratios", &plot.draw(), &style.formats())?;
    }
    paths.push(save_report(out, database, findings, &figures)?);
    Ok(paths)
}
