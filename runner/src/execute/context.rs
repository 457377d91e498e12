//! The state that all launches of a run share, and the settings that are stored with the run.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_analysis::Expectation;
use halobench_model::Patterns;
use halobench_results::Database;
use serde::{Deserialize, Serialize};

use super::StopTime;
use crate::algorithms::Catalogs;
use crate::output::file_name;
use crate::site::{Allocation, Site};
use crate::suite::{ProgramSpec, Programs};

/// The log folder, lock, allocation and time limits that every launch of a run uses.
pub struct RunContext {
    /// The folder for logs, job files and events. The path is absolute, and must be on a file
    /// system that rank 0 can reach.
    pub folder: PathBuf,
    /// The run's lock file. Each launch's guard keeps it open until the ranks are gone.
    pub lock: Option<File>,
    pub allocation: Allocation,
    pub oversubscribe: bool,
    pub patterns: Patterns,
    pub sampling: Duration,
    pub timeout: Duration,
    pub stop: StopTime,
}

impl RunContext {
    /// Creates the empty log of a new launch, with the first free number from `first` up.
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

/// Everything that a run needs besides its cases. It is stored with the run for `resume`, so a new
/// field is an `Option`, or a migration gives it to the stored runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub site: Site,
    pub sampling: Option<Duration>,
    pub timeout: Duration,
    pub seed: u32,
    /// The allocation in which the run was started. `resume` may be in a different one.
    pub allocation: Option<Allocation>,
    pub programs: Programs,
    pub patterns: Option<Patterns>,
    /// The folder in which `submit` built the programs. Otherwise they are built among the logs.
    pub builds: Option<PathBuf>,
    /// The suite's rules. The site's are in `site`.
    pub expect: Vec<Expectation>,
    /// The batch job that started the run, which resumes it if it is requeued.
    pub job: Option<String>,
    /// The names of that job's own output files among the logs, if `submit` chose them.
    pub job_logs: Vec<String>,
    /// The suite's file, from which `resume` takes what was masked in `programs`.
    pub suite_file: Option<PathBuf>,
    /// For a race over `algorithm`, what each library said about its algorithms.
    pub catalogs: Option<Catalogs>,
    /// How to build the profiler that the programs run under. It is not stored, since `capture` does not resume.
    #[serde(skip)]
    pub profiler: Option<ProgramSpec>,
}

impl Settings {
    /// An imported run has none.
    pub fn of_run(database: &Database, run: i64) -> Result<Option<Self>> {
        let stored =
            database.suite_and_settings(run)?.map(|(_, settings)| serde_json::from_str(&settings));
        stored.transpose().with_context(|| format!("the settings of run {run} cannot be read"))
    }

    pub fn mpi_names(&self) -> Vec<String> {
        self.site.mpi.keys().cloned().collect()
    }

    pub fn builds_folder(&self, logs: &Path) -> PathBuf {
        self.builds.clone().unwrap_or_else(|| logs.join("builds"))
    }
}

/// The time limit outside a case, such as for MPI's startup. It is at least 10 s, because a suite's
/// short `timeout` is meant for its cases only.
pub fn start_timeout(timeout: Duration) -> Duration {
    timeout.max(Duration::from_secs(10))
}
