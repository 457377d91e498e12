//! `export`: writes rows of the `results` view to standard output, as CSV or JSON Lines, or
//! the latest run as OpenMetrics.

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_analysis::Conclusions;
use halobench_report::formats::openmetrics;
use halobench_results::{METRICS, metrics_to_json};
use jiff::Timestamp;
use serde_json::Value as Json;

use super::selection::Selection;
use super::{Shared, question};
use crate::exit::{Exit, bad_input};
use crate::output::{csv_line, print, print_with};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    /// For Prometheus: the latest run's figures, verdicts and age
    Openmetrics,
}

#[derive(Args)]
pub struct ExportArgs {
    /// JSON Lines also hold the metrics
    #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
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
    let (runs, columns) = (args.selection.runs_or_all(&database)?, database.result_columns()?);
    print_with(|out| {
        if args.format == Format::Csv {
            out.write_all(&csv_line(columns.iter().map(|name| name.as_str().into()))?)?;
        }
        for run in runs {
            database.each_result(run.id, &database.selection, |cells, measurements| {
                Ok(match args.format {
                    Format::Csv => out.write_all(&csv_line(cells)?),
                    _ => {
                        let metrics =
                            metrics_to_json(&measurements).map(|metrics| (METRICS, metrics));
                        let fields = columns.iter().map(String::as_str).zip(cells).chain(metrics);
                        writeln!(out, "{}", Json::from_iter(fields))
                    }
                }?)
            })?;
        }
        Ok(())
    })?;
    Ok(Exit::Success)
}
