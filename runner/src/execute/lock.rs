//! Keeps two processes from measuring the same run.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use halobench_results::Database;

/// Takes the lock file that marks a run as being measured. The guard of each launch holds the lock
/// too, so even if the runner is killed, the lock is free only once the ranks have been ended.
pub fn lock_run(database: &Database, run: i64) -> Result<(File, PathBuf)> {
    let name = database.path().file_name().unwrap_or_default().to_string_lossy();
    let path = database.path().with_file_name(format!(".{name}.run-{run}.lock"));
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        ensure!(
            start.elapsed() < Duration::from_secs(6),
            "run {run} is still being measured by another halobench"
        );
        thread::sleep(Duration::from_millis(50));
    }
    Ok((file, path))
}
