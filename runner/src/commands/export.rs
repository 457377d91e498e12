//! `export`: writes rows of the `results` view to standard output, as CSV or JSON Lines.

use std::io;
use std::io::{BufWriter, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_results::{FORMULA_STARTS, METRICS, metrics_to_json};
use serde_json::Value as Json;

use super::Shared;
use super::selection::Selection;
use crate::exit::Exit;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    #[value(alias = "json")]
    Jsonl,
}

#[derive(Args)]
pub struct ExportArgs {
    /// JSON Lines also hold the metrics
    #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

fn csv_line(cells: impl IntoIterator<Item = Json>) -> Result<Vec<u8>> {
    let field = |cell| match cell {
        Json::Null => String::new(),
        // A spreadsheet would run such text as a formula, unless it begins with an apostrophe.
        Json::String(text) if text.starts_with(FORMULA_STARTS) => {
            format!("'{text}")
        }
        Json::String(text) => text,
        number => number.to_string(),
    };
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(field))?;
    Ok(writer.into_inner()?)
}

pub fn export(shared: &Shared, args: &ExportArgs) -> Result<Exit> {
    let database = shared.open_with(&args.selection.conditions.filter(), [])?;
    let (runs, columns) = (args.selection.runs_or_all(&database)?, database.result_columns()?);
    let mut out = BufWriter::new(io::stdout().lock());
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
                    Format::Jsonl => {
                        let metrics =
                            metrics_to_json(&measurements).map(|metrics| (METRICS, metrics));
                        let fields = columns.iter().map(String::as_str).zip(cells).chain(metrics);
                        writeln!(out, "{}", Json::from_iter(fields))
                    }
                }?)
            },
        )?;
    }
    out.flush()?;
    Ok(Exit::Success)
}
