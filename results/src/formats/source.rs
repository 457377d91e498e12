//! The input and the result of an import: the file, the user's options for it, and a summary of
//! what was stored.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use halobench_model::{InvalidInput, Parameters, Setting, Value};
use itertools::Itertools;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::dates;
use crate::store::Writer;

/// A longer line is read as several, so that a file with no line breaks cannot fill the memory.
const MAX_LINE_BYTES: u64 = 1 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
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
    pub fn parse_date(text: &str) -> Result<Timestamp, InvalidInput> {
        dates::parse(text, dates::evident_order(text))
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
    /// What the file has that was not imported.
    pub warnings: Vec<String>,
    /// Whether the file's modification time had to stand in for a date.
    pub undated: bool,
    /// The names of the user's options and settings that were overruled by a different value in the
    /// file.
    pub overruled: BTreeSet<&'static str>,
}

impl Imported {
    /// Merges each new run into the stored run that it duplicates, if there is one.
    pub fn join_duplicates(&mut self, writer: &mut Writer) -> Result<()> {
        let own = HashSet::<i64>::from_iter(self.runs.iter().copied());
        let mut originals = writer.originals(|id, _| own.contains(&id))?;
        for run in &mut self.runs {
            if let Some(original) = writer.join_duplicate(*run, &mut originals)? {
                *run = original.run;
                self.new_rows -= original.duplicate_rows;
            }
        }
        Ok(())
    }
}

/// A file to import, with the user's options for it.
pub struct Source<'a> {
    copy: Option<TempPath>,
    path: &'a Path,
    pub options: &'a ImportOptions,
}

impl<'a> Source<'a> {
    /// `-` is standard input. That and a pipe are copied to a file, because they are read several times.
    pub fn open(path: &'a Path, options: &'a ImportOptions) -> Result<Self> {
        let stream: Box<dyn Read> = match path.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ if path.metadata()?.file_type().is_fifo() => Box::new(File::open(path)?),
            _ => {
                ensure!(path.is_file(), "it is not a regular file");
                return Ok(Self { copy: None, path, options });
            }
        };
        let mut copy = NamedTempFile::new()?;
        io::copy(&mut { stream }, &mut copy)?;
        Ok(Self { copy: Some(copy.into_temp_path()), path, options })
    }

    fn file(&self) -> &Path {
        self.copy.as_deref().unwrap_or(self.path)
    }

    /// The contents from their start, uncompressed. They are UTF-8 unless they have stray bytes.
    pub fn text(&self) -> Result<impl BufRead + use<>> {
        let mut file = BufReader::new(File::open(self.file())?);
        let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        Ok(BufReader::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        ))
    }

    /// Each line with its number. A carriage return ends a line too: alone in old files, and where
    /// a progress report is overwritten.
    pub fn lines(&self) -> Result<impl Iterator<Item = io::Result<(u64, Vec<u8>)>> + use<>> {
        let (mut text, mut number) = (self.text()?, 0);
        let next = move || {
            let mut bytes = Vec::new();
            let length = text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes);
            let has_line_feed = bytes.pop_if(|byte| *byte == b'\n').is_some();
            let numbered = |(index, line): (usize, &[u8])| {
                number += u64::from(index == 0 || !has_line_feed);
                (number, line.to_vec())
            };
            let lines =
                Vec::from_iter(bytes.split(|&byte| byte == b'\r').enumerate().map(numbered));
            length.map(|length| (length > 0).then_some(lines)).transpose()
        };
        Ok(iter::from_fn(next).flatten_ok())
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn modified(&self) -> Result<Timestamp> {
        Ok(Timestamp::try_from(self.file().metadata()?.modified()?)?)
    }
}

/// A short hash of `parts`, which identifies an imported run that has nothing else to identify it.
pub fn digest(parts: impl IntoIterator<Item = String>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
