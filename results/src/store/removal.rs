//! Removes runs, or the samples of old ones, and gives their space back, also on a full disk.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode};
use tempfile::TempPath;

use super::migration::{self, format_of};
use super::{Access, Database};

/// A database that is open only for removing data. That works on every format, so the file is not
/// migrated, which would need room for a copy.
pub struct Removal {
    database: Database,
    say: fn(&str),
    /// On a full disk: a copy on another, which stands in for the journal that there is no room for.
    rescue_copy: Option<TempPath>,
}

/// A full disk or quota fails the journal's creation or a write to it.
fn may_lack_room(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DiskFull | ErrorCode::CannotOpen | ErrorCode::SystemIoFailure))
}

/// `VACUUM` builds the smaller file in this folder.
fn set_temporary_folder(connection: &Connection, folder: &Path) -> Result<()> {
    Ok(connection.pragma_update(None, "temp_store_directory", folder.to_string_lossy())?)
}

impl Database {
    /// The number of rows of `run` that have the times of their single iterations.
    pub fn rows_with_samples(&self, run: i64) -> Result<u64> {
        let sql = "SELECT count(*) FROM outcomes JOIN outcome_samples ON result = id WHERE run = ?";
        Ok(self.list(sql, run, |row| row.get::<_, i64>(0))?[0] as u64)
    }
}

impl Removal {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let database = Database::for_writing(path, access, |connection, path| {
            ensure!(format_of(connection)? > 0, "it is empty");
            // The system's own is often far smaller than the database.
            set_temporary_folder(connection, path.parent().unwrap_or(path))
        })?;
        Ok(Self { database, say: access.say, rescue_copy: None })
    }

    /// Locks the database for good, and copies it to the first temporary folder that has room.
    fn work_without_journal(&mut self) -> Result<()> {
        let connection = &self.database.connection;
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE; COMMIT",
        )?;
        let copy_into = |folder: PathBuf| {
            let copy =
                tempfile::Builder::new().prefix("halobench-").suffix(".db").tempfile_in(&folder)?;
            migration::copy(connection, &mut Connection::open(copy.path())?)?;
            set_temporary_folder(connection, &folder).map(|()| copy.into_temp_path())
        };
        let folders = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
        let copy = folders.into_iter().find_map(|folder| copy_into(folder).ok());
        let copy = copy.context("its disk is full, and no temporary folder has room for a copy of it; set TMPDIR to one that has")?;
        (self.say)(&format!(
            "the disk has no room for a journal. If this command is killed, replace {} with its copy {}",
            self.database.path().display(),
            copy.display()
        ));
        self.rescue_copy = Some(copy);
        Ok(())
    }

    fn with_room(&mut self, work: impl Fn(&mut Database) -> Result<()>) -> Result<()> {
        let mut outcome = work(&mut self.database);
        if self.rescue_copy.is_none() && outcome.as_ref().is_err_and(may_lack_room) {
            outcome = self.work_without_journal().and_then(|()| work(&mut self.database));
        }
        if outcome.is_err() {
            self.rescue_copy.iter_mut().for_each(|copy| copy.disable_cleanup(true));
        }
        outcome
    }

    fn for_each_run(&mut self, sql: &str, runs: &[i64]) -> Result<()> {
        self.with_room(|database| {
            database.write(|writer| {
                runs.iter().try_for_each(|run| writer.transaction.execute(sql, [run]).map(drop))?;
                Ok(())
            })
        })
    }

    /// A trigger removes everything that belongs to a run, and retires its number.
    pub fn delete_runs(&mut self, runs: &[i64]) -> Result<()> {
        self.for_each_run("DELETE FROM runs WHERE id = ?", runs)
    }

    /// Removes the times of single iterations.
    pub fn delete_samples(&mut self, runs: &[i64]) -> Result<()> {
        let sql =
            "DELETE FROM outcome_samples WHERE result IN (SELECT id FROM outcomes WHERE run = ?)";
        self.for_each_run(sql, runs)
    }

    /// Gives the file's unused pages back to the file system, also those of an earlier removal that
    /// was interrupted.
    pub fn shrink(&mut self) -> Result<()> {
        let shrunk = self.with_room(|Database { connection, .. }| {
            if connection.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0))?
                > 0
            {
                connection.execute_batch("VACUUM")?;
            }
            Ok(())
        });
        shrunk.with_context(|| {
            format!("the data is removed, but {} keeps its size", self.database.path().display())
        })
    }
}
