//! `export`: writes rows of the `results` view to standard output, as CSV or JSON Lines, or
//! the latest run as OpenMetrics.

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_results::{METRICS, metrics_to_json};
use jiff::Timestamp;
use serde_json::Value as Json;

use super::Shared;
use super::selection::Selection;
use crate::exit::{Exit, bad_input};
use crate::output::{csv_line, print, print_with};
use crate::present::{Findings, Question, openmetrics};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    #[value(alias = "json")]
    Jsonl,
    /// For Prometheus: the latest run's figures, verdicts and age
    #[value(alias = "prometheus")]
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
    let database = shared.read_with(&args.selection.conditions.filter(), [])?;
    if args.format == Format::Openmetrics {
        let (runs, filter) =
            (args.selection.runs_or_latest(&database)?, args.selection.conditions.filter());
        let [run] = &runs[..] else {
            return Err(bad_input("OpenMetrics hold one run; --run names several"));
        };
        let groups = database.groups_with_metrics(run, &filter)?;
        let findings =
            Findings::of(&database, Question { filter, ..Question::about(&runs, &groups) })?;
        return print(openmetrics::text(&findings, Timestamp::now())?).map(|()| Exit::Success);
    }
    let (runs, columns) = (args.selection.runs_or_all(&database)?, database.result_columns()?);
    print_with(|out| {
        if args.format == Format::Csv {
            out.write_all(&csv_line(columns.iter().map(|name| name.as_str().into()))?)?;
        }
        for run in runs {
            database.each_result(
                run.id,
                &args.selection.conditions.filter(),
                |cells, measurements| {
                    Ok(match args.format {
                        Format::Csv => out.write_all(&csv_line(cells)?),
                        _ => {
                            let metrics =
                                metrics_to_json(&measurements).map(|metrics| (METRICS, metrics));
                            let fields =
                                columns.iter().map(String::as_str).zip(cells).chain(metrics);
                            writeln!(out, "{}", Json::from_iter(fields))
                        }
                    }?)
                },
            )?;
        }
        Ok(())
    })?;
    Ok(Exit::Success)
}
