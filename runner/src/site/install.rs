//! An MPI installation that is ready to launch, with its worker. The worker is the one that the
//! site file names, else a prebuilt one that fits, else one that is built from source.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use halobench_model::Variables;

use super::build::WorkerBuild;
use super::wrapper::Wrapper;
use super::{LaunchRequest, MpiEntry, MpiTools, prebuilt};
use crate::guard::Program;

/// An MPI's launcher and environment, together with a worker for that MPI.
#[derive(Clone)]
pub struct MpiInstall {
    pub tools: MpiTools,
    pub worker: PathBuf,
    /// The folder in which a prebuilt worker finds the MPI library. It is put on LD_LIBRARY_PATH.
    pub library_folder: Option<PathBuf>,
}

impl MpiInstall {
    /// Resolves the entry's tools and finds its worker, building one if there is none.
    pub fn prepare(name: &str, entry: &MpiEntry) -> Result<Self> {
        Self::of(MpiTools::resolve(name, entry)?, true)
    }

    /// Finds or builds the worker for `tools`. If `may_write` is false, it builds nothing, and only
    /// works out the path that the worker has or will have.
    pub fn of(mut tools: MpiTools, may_write: bool) -> Result<Self> {
        if let Some(worker) = tools.entry.worker.clone() {
            ensure!(
                tools.environment.find(&worker).is_some(),
                "the worker {} is missing or not executable; mend `worker` in the site file",
                worker.display()
            );
            return Ok(Self { tools, worker, library_folder: None });
        }
        let wrapper = Wrapper::of(&tools);
        // A prebuilt worker needs no wrapper, and a cluster may have none. But if the site file
        // names a wrapper that does not work, that is reported as an error.
        if (wrapper.is_ok() || tools.entry.mpicc.is_none())
            && let Some([worker, library]) =
                prebuilt::find_worker(&tools, wrapper.as_ref().ok(), may_write)?
        {
            // A prebuilt worker is not linked to Cray's GPU transport library.
            if let Some(gtl) = wrapper.ok().and_then(|wrapper| wrapper.gtl()) {
                let preloaded = tools.entry.env.entry("LD_PRELOAD".into());
                preloaded.and_modify(|list| *list += &format!(":{gtl}")).or_insert(gtl);
            }
            return Ok(Self { tools, worker, library_folder: Some(library) });
        }
        let build = WorkerBuild::new(&tools, wrapper?)?;
        if may_write && !build.binary.exists() {
            build.build()?;
        }
        Ok(Self { worker: build.binary, tools, library_folder: None })
    }

    pub fn with_variables(&self, variables: &Variables) -> Self {
        Self { tools: self.tools.with_variables(variables), ..self.clone() }
    }

    /// The launcher's command line that starts `command` as `request` says.
    pub fn launch(&self, request: &LaunchRequest, command: &[String]) -> Program {
        self.tools.launch(request, self.library_folder.as_slice(), command)
    }
}
