//! Imports results from files: JSON Lines and CSV with halobench's own columns, and the logs of the
//! OSU micro-benchmarks, the Intel MPI Benchmarks (IMB), nccl-tests and OpenPFC.

mod csv_metrics;
mod csv_table;
mod dates;
mod imb;
mod json_lines;
mod json_metrics;
mod left_out;
mod log;
mod nccl;
mod numbers;
mod openpfc;
mod osu;
mod placement;
mod prefix;
mod reader;
mod source;
mod table;
mod typed_file;
mod typed_row;

use std::path::Path;

use anyhow::{Context, Result, bail};
pub use csv_metrics::metric_heading;
pub use csv_table::FORMULA_STARTS;
use csv_table::Header;
pub use json_metrics::{METRICS, metrics_to_json};
pub use reader::LogReader;
use source::Source;
pub use source::{ImportOptions, Imported};

use crate::store::Database;

/// Detects the file's format and imports it in one transaction, so that an error stores nothing.
pub fn import(database: &mut Database, path: &Path, options: &ImportOptions) -> Result<Imported> {
    let mut attempt = || {
        let source = &Source::open(path, options)?;
        let is_blank = |line: &(u64, Vec<u8>)| line.1.trim_ascii().is_empty();
        let first = source.lines()?.find(|line| !line.as_ref().is_ok_and(is_blank));
        let (number, first) = first.context("it holds no rows: it is empty")??;
        match (first.trim_ascii(), Header::find(source)?) {
            ([b'{', ..], _) => database
                .write(|writer| typed_file::import(source, &|| json_lines::rows(source), writer)),
            (b"[" | [b'[', b'{', ..], _) => {
                bail!("line {number} begins one JSON array; `jq -c '.[]'` makes JSON Lines of it")
            }
            ([b'P', b'K', 3, 4, ..], _) => {
                bail!("it is a zip archive or a workbook; unpack it, or save it as CSV")
            }
            (_, Some(header)) => {
                database.write(|writer| typed_file::import(source, &|| header.rows(source), writer))
            }
            (_, None) => database.write(|writer| log::import(source, writer)),
        }
    };
    attempt().with_context(|| format!("cannot import {}", path.display()))
}
