//! Reads a database without its locks, and without changing it: from a private copy of the file and
//! its journal.
//!
//! A journal is left by a writer that was killed, and a live writer's looks the same where its locks
//! are hidden. Rolling that back in the original would undo or tear the writer's transaction. In a
//! copy it only gives the state before that transaction.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;

use super::migration::format_of;

/// How long to go on trying while a writer keeps changing the database.
const PATIENCE: Duration = Duration::from_secs(60);
/// A database's first bytes count its commits, and a journal's have a number that differs in each.
const HEADER_BYTES: u64 = 28;

pub fn journal_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}

/// Opens a file that may not exist.
fn open(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Bytes that differ if a transaction has begun or ended.
fn headers(files: &[PathBuf; 2]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for path in files {
        open(path)?.map(|file| file.take(HEADER_BYTES).read_to_end(&mut bytes)).transpose()?;
    }
    Ok(bytes)
}

/// Returns whether the copies are of one moment. The journal is copied last, so it has the old contents
/// of every page that its transaction has changed by then.
fn copy_files(originals: &[PathBuf; 2], copies: &[PathBuf; 2]) -> io::Result<bool> {
    let before = headers(originals)?;
    for (original, copy) in originals.iter().zip(copies) {
        match open(original)? {
            Some(mut file) => drop(io::copy(&mut file, &mut File::create(copy)?)?),
            None => drop(fs::remove_file(copy)),
        }
    }
    Ok(before == headers(originals)?)
}

/// Calls `prepare` with a connection to a copy of `database`, which is gone once that is closed. This
/// process must not have the original open, because closing the file ends its locks.
pub fn open_copy(
    database: &Path,
    prepare: impl FnOnce(&mut Connection) -> Result<()>,
) -> Result<Connection> {
    let (folder, start) = (tempfile::tempdir()?, Instant::now());
    let [originals, copies] =
        [database, &folder.path().join("copy")].map(|path| [path.to_owned(), journal_of(path)]);
    while !copy_files(&originals, &copies).context(
        "a writer is at work or was killed, so it is read from a copy, which could not be made. Set TMPDIR to a folder \
         with room, or have someone who may write to it run `halobench resume`",
    )? {
        ensure!(start.elapsed() < PATIENCE, "a job on another node keeps changing it; try again when that has ended");
        thread::sleep(Duration::from_millis(10));
    }
    let mut connection = Connection::open(&copies[0])?;
    // The first read rolls the journal back, which must be done before the folder goes.
    format_of(&connection)?;
    prepare(&mut connection).map(|()| connection)
}
