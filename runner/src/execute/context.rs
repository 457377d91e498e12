//! What all launches of a run share.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::StopTime;
use crate::output::file_name;
use crate::site::{Allocation, Site};

/// What all launches of a run share.
pub struct RunContext {
    /// Absolute, and on a file system that rank 0 sees.
    pub folder: PathBuf,
    pub lock: Option<File>,
    pub allocation: Allocation,
    pub oversubscribe: bool,
    pub timeout: Duration,
    pub stop: StopTime,
}

impl RunContext {
    /// Makes the empty log of a new launch, numbered from `first` up.
    pub(super) fn new_log(&self, mpi: &str, first: usize) -> Result<PathBuf> {
        for number in first.. {
            let path = self.folder.join(format!("{number:04}-{}.log", file_name(mpi)));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => {
                    return made
                        .with_context(|| format!("cannot write {}", path.display()))
                        .map(|_| path);
                }
            }
        }
        unreachable!("the numbers do not run out")
    }
}

/// All that a run needs besides its cases. It is stored with the run: a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub site: Site,
    pub timeout: Duration,
    pub seed: u32,
    /// Where the run began.
    #[serde(rename = "venue")]
    pub allocation: Option<Allocation>,
}

/// A short timeout is meant for cases, not for the start of MPI itself.
pub fn start_timeout(timeout: Duration) -> Duration {
    timeout.max(Duration::from_secs(10))
}
