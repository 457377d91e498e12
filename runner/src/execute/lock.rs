//! Keeps two processes from measuring the same run, and a run from being removed while it is measured.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::signals;

/// A killed runner's guards keep its lock until they have ended the ranks.
const CLEANUP: Duration = Duration::from_secs(6);
const LONGEST_REMOVAL: Duration = Duration::from_secs(600);

/// A locked file beside the database. Dropping it removes the file.
pub struct Lock {
    pub file: File,
    path: PathBuf,
}

fn path_of(database: &Path, name: &str) -> Result<PathBuf> {
    let database = database.canonicalize()?;
    Ok(database.with_file_name(format!(
        ".{}.{name}.lock",
        database.file_name().unwrap_or_default().display()
    )))
}

/// Whether `attempt` got its lock within `patience`. A file system without locks never refuses.
fn is_granted(patience: Duration, attempt: impl Fn() -> Result<(), TryLockError>) -> bool {
    let start = Instant::now();
    while matches!(attempt(), Err(TryLockError::WouldBlock)) {
        if start.elapsed() > patience || signals::received().is_some() {
            return false;
        }
        thread::sleep(Duration::from_millis(50));
    }
    true
}

fn still_measured(run: i64) -> String {
    format!("run {run} is still being measured by another halobench")
}

impl Lock {
    fn take(path: PathBuf, patience: Duration, refusal: &str) -> Result<Self> {
        loop {
            let file =
                File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
            ensure!(is_granted(patience, || file.try_lock()), "{refusal}");
            // The previous holder may have removed the file meanwhile.
            let own = file.metadata()?.ino();
            if fs::metadata(&path).is_ok_and(|current| current.ino() == own) {
                return Ok(Self { file, path });
            }
        }
    }

    /// Takes the lock that stops any run from starting while runs are removed. Returns `None` if the disk is
    /// too full to create the lock file, in which case no run can start anyway.
    pub fn for_removal(database: &Path) -> Result<Option<Self>> {
        let is_full = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        };
        match Self::take(
            path_of(database, "removal")?,
            LONGEST_REMOVAL,
            "another halobench is still removing runs",
        ) {
            Err(error) if error.downcast_ref().is_some_and(is_full) => Ok(None),
            taken => taken.map(Some),
        }
    }

    /// Marks a run as being measured. The guard of each launch holds the lock too, so even if the
    /// runner is killed, the lock is free only once the ranks have been ended.
    pub fn for_measuring(database: &Path, run: i64) -> Result<Self> {
        let _no_removal = Self::for_removal(database)?;
        Self::take(path_of(database, &format!("run-{run}"))?, CLEANUP, &still_measured(run))
    }

    pub fn ensure_not_measured(database: &Path, run: i64) -> Result<()> {
        let file = File::open(path_of(database, &format!("run-{run}"))?).ok();
        ensure!(
            file.is_none_or(|file| is_granted(CLEANUP, || file.try_lock_shared())),
            still_measured(run)
        );
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
    }
}
