//! An MPI installation that is ready to launch, with its worker: the site's own, one that was
//! shipped, or one that is built for it.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::build::WorkerBuild;
use super::wrapper::Wrapper;
use super::{MpiEntry, MpiTools, Request, prebuilt};
use crate::guard::Program;

pub struct MpiInstall {
    pub tools: MpiTools,
    pub worker: PathBuf,
    /// Where a worker that was built elsewhere must look for the MPI library.
    pub library_folder: Option<PathBuf>,
}

impl MpiInstall {
    /// Builds the worker if there is none.
    pub fn prepare(name: &str, entry: &MpiEntry) -> Result<Self> {
        Self::of(MpiTools::resolve(name, entry)?, true)
    }

    /// Without `may_write` it only finds out where the worker is or will be.
    pub fn of(tools: MpiTools, may_write: bool) -> Result<Self> {
        if let Some(worker) = tools.entry.worker.clone() {
            ensure!(
                tools.environment.find(&worker).is_some(),
                "the worker {} is missing or not executable; mend `worker` in the site file",
                worker.display()
            );
            return Ok(Self { tools, worker, library_folder: None });
        }
        let wrapper = Wrapper::of(&tools);
        // A cluster may have no wrapper at all, but one that the site names must work.
        if (wrapper.is_ok() || tools.entry.mpicc.is_none())
            && let Some([worker, library]) =
                prebuilt::fitting(&tools, wrapper.as_ref().ok(), may_write)?
        {
            return Ok(Self { tools, worker, library_folder: Some(library) });
        }
        let build = WorkerBuild::new(&tools, wrapper?)?;
        if may_write && !build.binary.exists() {
            build.build()?;
        }
        Ok(Self { worker: build.binary, tools, library_folder: None })
    }

    /// The launcher's command line that starts `command` as `request` says.
    pub fn launch(&self, request: &Request, command: &[String]) -> Program {
        self.tools.launch(request, self.library_folder.as_slice(), command)
    }
}
