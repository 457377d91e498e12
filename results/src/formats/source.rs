//! The input and the result of an import: the file, the user's options for it, and a summary of
//! what was stored.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use halobench_model::{InvalidInput, Parameters, Setting, Value, invalid};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};

use crate::store::Writer;

/// The name of an MPI or a machine that neither the file nor the user gave.
const UNKNOWN: &str = "unknown";

/// The values that the user supplies for an import. A value in the file takes precedence, except
/// that `date` overrides the date in a text log.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub mpi: Option<String>,
    pub machine: Option<String>,
    pub label: Option<String>,
    pub date: Option<Timestamp>,
    pub settings: Vec<Setting>,
}

impl ImportOptions {
    /// Parses an ISO 8601 date or time. One with no offset is taken to be UTC.
    pub fn parse_date(text: &str) -> Result<Timestamp, InvalidInput> {
        let civil = || {
            let time = text.parse::<DateTime>().ok()?;
            Some(time.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
        };
        let date = text.parse().ok().or_else(civil);
        date.ok_or_else(|| {
            invalid!("`{text}` is not a date such as 2024-03-31 or 2024-03-31T02:00:00Z")
        })
    }

    /// The keys of `settings` for which `case` has another value.
    pub fn overruled(&self, case: &Parameters) -> impl Iterator<Item = &'static str> {
        let differs =
            |setting: &&Setting| ![setting.value(), Value::Null].contains(case.get(setting.key()));
        self.settings.iter().filter(differs).map(|setting| setting.key().name())
    }

    pub fn mpi(&self) -> &str {
        self.mpi.as_deref().unwrap_or(UNKNOWN)
    }

    pub fn machine(&self) -> &str {
        self.machine.as_deref().unwrap_or(UNKNOWN)
    }
}

/// A summary of one import: the rows that were read, how many of them were new, and their runs.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub rows: u64,
    pub new_rows: u64,
    pub runs: Vec<i64>,
    /// Whether the file's modification time had to stand in for a date.
    pub undated: bool,
    /// The names of the user's options and settings that were overruled by a different value in the
    /// file.
    pub overruled: BTreeSet<&'static str>,
}

impl Imported {
    /// Merges each new run into the stored run that it duplicates, if there is one.
    pub fn join_duplicates(&mut self, writer: &mut Writer) -> Result<()> {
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

/// A file to import, with the user's options for it.
pub struct Source<'a> {
    pub path: &'a Path,
    pub options: &'a ImportOptions,
}

impl Source<'_> {
    pub fn lines(&self) -> Result<impl Iterator<Item = std::io::Result<String>>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(File::open(self.path)?);
        Ok(BufReader::new(text).lines())
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn modified(&self) -> Result<Timestamp> {
        Ok(Timestamp::try_from(self.path.metadata()?.modified()?)?)
    }
}

/// A short hash of `parts`, which identifies an imported run that has nothing else to identify it.
pub fn digest(parts: impl IntoIterator<Item = String>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
