//! `export`: writes rows of the `results` view to standard output, as CSV or JSON Lines, or
//! the latest run as OpenMetrics.

use std::io::Write;
use std::rc::Rc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_analysis::Conclusions;
use halobench_dataset::Run;
use halobench_model::{Measurement, Scope};
use halobench_report::formats::openmetrics;
use halobench_results::{AUTO_MARGIN, Database, METRICS, Origins, metric_heading, metrics_to_json};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value as Json};

use super::selection::Selection;
use super::{Shared, question};
use crate::exit::{Exit, bad_input};
use crate::output::{csv_line, note, print, print_with};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    /// For Prometheus: the latest run's figures, verdicts and age
    Openmetrics,
}

#[derive(Args)]
pub struct ExportArgs {
    /// Both CSV and JSON Lines hold the metrics, and JSON Lines also the provenance
    #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

fn write_csv(out: &mut dyn Write, database: &Database, runs: &[Rc<Run>]) -> Result<()> {
    let is_alike = |one: &Measurement, other: &Measurement| {
        (&one.metric, &one.unit, one.better) == (&other.metric, &other.unit, other.better)
    };
    let kinds = database
        .metric_kinds(runs)?
        .into_iter()
        .sorted_by_cached_key(metric_heading)
        .dedup_by(is_alike)
        .collect_vec();
    for run in runs {
        if !database.weights(run.id)?.calls.is_empty() {
            note(format!(
                "warning: a CSV cannot hold the weights of run {}, without which its overall verdict differs; --format jsonl keeps them",
                run.id
            ));
        }
    }
    let has_margins = runs.iter().any(|run| run.adaptive.is_some());
    let columns =
        database.result_columns()?.into_iter().chain(has_margins.then(|| AUTO_MARGIN.into()));
    let headings = columns.chain(kinds.iter().map(metric_heading));
    out.write_all(&csv_line(headings.map(Json::from))?)?;
    runs.iter().try_for_each(|run| {
        let margin = has_margins.then(|| Json::from(run.adaptive.as_ref().map(|own| own.margin)));
        database.each_result(run.id, &database.selection, |cells, measurements| {
            let value = |kind| {
                measurements
                    .iter()
                    .find(|own| own.scope == Scope::World && is_alike(own, kind))
                    .map(|own| own.value)
            };
            Ok(out.write_all(&csv_line(
                cells
                    .into_iter()
                    .chain(margin.clone())
                    .chain(kinds.iter().map(value).map(Json::from)),
            )?)?)
        })
    })
}

fn write_json_lines(out: &mut dyn Write, database: &Database, runs: &[Rc<Run>]) -> Result<()> {
    let columns = database.result_columns()?;
    for run in runs {
        let mut origins = Origins::of(database, run)?;
        database.each_result(run.id, &database.selection, |cells, measurements| {
            let origin =
                origins.next(cells[0].as_i64().expect("the id comes first"), &measurements)?;
            let mut line = Map::from_iter(columns.iter().cloned().zip(cells));
            line.extend(metrics_to_json(&measurements).map(|metrics| (METRICS.into(), metrics)));
            if let Json::Object(origin) = serde_json::to_value(origin)? {
                line.extend(origin);
            }
            Ok(writeln!(out, "{}", Json::Object(line))?)
        })?;
    }
    Ok(())
}

pub fn export(shared: &Shared, args: &ExportArgs) -> Result<Exit> {
    let database = shared.read_with(args.selection.conditions.filter(), [])?;
    if args.format == Format::Openmetrics {
        let runs = args.selection.runs_or_latest(&database)?;
        if runs.len() > 1 {
            return Err(bad_input("OpenMetrics hold one run; --run names several"));
        }
        let conclusions = Conclusions::of(&database, question::about(&database, runs)?)?;
        return print(openmetrics::text(&conclusions, Timestamp::now())?).map(|()| Exit::Success);
    }
    let runs = args.selection.runs_or_all(&database)?;
    print_with(|out| match args.format {
        Format::Csv => write_csv(out, &database, &runs),
        _ => write_json_lines(out, &database, &runs),
    })?;
    Ok(Exit::Success)
}
