//! An MPI that is ready to launch, and the folder that its launches work in.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_model::{Backend, Case, Threads};

use super::Stop;
use super::venue::Venue;
use crate::guard::Program;
use crate::input::MpiEntry;
use crate::mpi::launcher::Request;
use crate::mpi::{Tools, Worker};
use crate::output::file_name;

pub struct Bench {
    pub tools: Tools,
    pub worker: Worker,
}

impl Bench {
    /// Builds the worker if there is none.
    pub fn prepare(name: &str, entry: &MpiEntry) -> Result<Self> {
        let tools = Tools::resolve(name, entry)?;
        Ok(Self { worker: Worker::obtain(&tools)?, tools })
    }

    /// The worker is told up front what it must know before MPI starts.
    pub fn program<'a>(
        &self,
        request: &Request,
        threads: Threads,
        cases: impl Iterator<Item = &'a Case>,
        job: &Path,
    ) -> Program {
        let gpus: BTreeSet<Backend> =
            cases.map(|case| case.backend).filter(|&backend| backend != Backend::Host).collect();
        let command = [
            &self.worker.path.to_string_lossy(),
            "--job",
            &job.to_string_lossy(),
            "--threads",
            threads.name(),
        ];
        let command: Vec<String> = command
            .map(str::to_owned)
            .into_iter()
            .chain(gpus.iter().map(|gpu| format!("--{gpu}")))
            .collect();
        self.tools.launch(request, &self.worker.library_folders, &command)
    }
}

/// What all launches of a run share.
pub struct Hangar {
    /// Absolute, and on a file system that rank 0 sees.
    pub folder: PathBuf,
    pub lock: Option<File>,
    pub venue: Venue,
    pub oversubscribe: bool,
    pub timeout: Duration,
    pub stop: Stop,
}

impl Hangar {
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
