//! Results from files: our JSON Lines, and the logs of OpenPFC, OSU and IMB.

mod imb;
mod json_lines;
mod log;
mod openpfc;
mod osu;

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use halobench_model::{Setting, Value};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};

use crate::store::Writer;
use crate::{CaseKeys, Database};

/// The name of an MPI or a machine that neither the file nor the user gave.
const UNKNOWN: &str = "unknown";

/// What the user says about a file. What the file itself says comes first.
#[derive(Clone, Debug, Default)]
pub struct Supplied {
    pub mpi: Option<String>,
    pub machine: Option<String>,
    pub label: Option<String>,
    pub date: Option<Timestamp>,
    pub settings: Vec<Setting>,
}

impl Supplied {
    /// A date or a time in ISO 8601, in UTC unless it says otherwise.
    pub fn parse_date(text: &str) -> Result<Timestamp, String> {
        let civil = || {
            text.parse::<DateTime>()
                .ok()?
                .to_zoned_datetime(TimeZone::UTC)
                .ok()
                .map(|time| time.timestamp())
        };
        let date = text.parse().ok().or_else(civil);
        date.ok_or_else(|| {
            format!("`{text}` is not a date such as 2024-03-31 or 2024-03-31T02:00:00Z")
        })
    }

    /// The keys of `settings` for which `case` has another value.
    fn overruled(&self, case: &CaseKeys) -> impl Iterator<Item = &'static str> {
        let differs =
            |setting: &&Setting| ![setting.value(), Value::Null].contains(case.get(setting.key()));
        self.settings.iter().filter(differs).map(|setting| setting.key().name())
    }

    fn mpi(&self) -> &str {
        self.mpi.as_deref().unwrap_or(UNKNOWN)
    }

    fn machine(&self) -> &str {
        self.machine.as_deref().unwrap_or(UNKNOWN)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub rows: u64,
    pub new_rows: u64,
    pub runs: Vec<i64>,
    /// Whether the file's modification time had to stand in for a date.
    pub undated: bool,
    /// What was supplied in vain, since the file says otherwise.
    pub overruled: BTreeSet<&'static str>,
}

impl Imported {
    /// Joins each new run to the stored one that it duplicates, if there is one.
    fn join_duplicates(&mut self, writer: &mut Writer) -> Result<()> {
        let mut distinct = HashSet::from_iter(self.runs.iter().copied());
        for run in &mut self.runs {
            if let Some(original) = writer.join_duplicate(*run, &distinct)? {
                *run = original.run;
                distinct.insert(original.run);
                self.new_rows -= original.duplicate_rows;
            }
        }
        Ok(())
    }
}

struct Source<'a> {
    path: &'a Path,
    supplied: &'a Supplied,
}

impl Source<'_> {
    fn lines(&self) -> Result<impl Iterator<Item = std::io::Result<String>>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(File::open(self.path)?);
        Ok(BufReader::new(text).lines())
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn modified(&self) -> Result<Timestamp> {
        Ok(Timestamp::try_from(self.path.metadata()?.modified()?)?)
    }
}

/// Stands for the contents of a file that has no other identity.
fn digest(parts: impl IntoIterator<Item = String>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stores all of the file or, after an error, nothing of it.
pub fn import(database: &mut Database, path: &Path, supplied: &Supplied) -> Result<Imported> {
    let source = Source { path, supplied };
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
