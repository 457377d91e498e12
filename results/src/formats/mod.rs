//! Imports results from files: halobench's own JSON Lines, and the logs of OpenPFC, the OSU
//! micro-benchmarks and the Intel MPI Benchmarks (IMB).

mod imb;
mod json_lines;
mod json_metrics;
mod log;
mod openpfc;
mod osu;
mod reader;
mod source;
mod table;

use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use json_metrics::{METRICS, metrics_to_json};
pub use reader::LogReader;
use source::Source;
pub use source::{ImportOptions, Imported};

use crate::store::Database;

/// Detects the file's format and imports it in one transaction, so that an error stores nothing.
pub fn import(database: &mut Database, path: &Path, options: &ImportOptions) -> Result<Imported> {
    let source = Source { path, options };
    let mut attempt = || {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let first = source
            .lines()?
            .find(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()))
            .transpose()?;
        let first = first.as_deref().unwrap_or_default().trim();
        let imported = database.write(|writer| match first.starts_with('{') {
            true => json_lines::import(&source, writer),
            false => log::import(&source, writer),
        })?;
        let cause = match first {
            _ if first == "[" || first.starts_with("[{") => {
                "it is one JSON array; `jq -c '.[]'` makes JSON Lines of it"
            }
            _ if first.contains(",time_us") => {
                "CSV is not read; use `export --format jsonl`, or `merge`"
            }
            _ => "neither JSON Lines nor a table of OpenPFC, OSU or IMB with any in it",
        };
        ensure!(imported.rows > 0, "it holds no rows: {cause}");
        Ok(imported)
    };
    attempt().with_context(|| format!("cannot import {}", path.display()))
}
