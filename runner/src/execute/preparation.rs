//! What must be known before cases are launched: whether the MPI has the settings that they sweep,
//! whether it is GPU-aware, and whether a user's program is fit to run under it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use anyhow::{Context, Result};
use halobench_model::protocol::{Awareness, Failure, Switch};
use halobench_model::{Backend, Case, Placement, Status, Variables};

use super::RunContext;
use super::diagnosis::Fault;
use super::health::MpiHealth;
use super::launch::{LaunchEnd, RunningLaunch};
use super::probes::{ONE_RANK, probe, try_launch};
use super::program::{Binary, ProgramBenchmark, ProgramBuild, program_command};
use super::progress::Progress;
use super::provenance::awareness_entries;
use super::settings::{self, CheckedSettings, is_for_mpi, unchecked_note};
use super::worker::{WorkerBenchmark, WorkerTask};
use crate::algorithms::Catalog;
use crate::site::{MpiInstall, TOO_FEW_CORES};

/// The result of trying to start a launch.
pub enum Start<'a> {
    /// The launch is running. It comes with provenance entries that its ranks cannot report.
    Running(Box<RunningLaunch<'a>>, Vec<(String, String)>),
    /// The cases are not launched, and get this failure.
    Refused(Failure),
    /// A probe launch failed, as the real one would have.
    Failed(Fault),
    /// The run must stop.
    Stopped,
}

/// Starts one launch, after any probe launches that it needs. Their findings are kept in `health`,
/// so each is made only once.
pub struct Preparation<'a, 'b> {
    pub context: &'a RunContext,
    /// The MPI build, with the variables of the cases.
    pub install: &'a MpiInstall,
    pub placement: Placement,
    /// The number of the launch within its run.
    pub number: usize,
    pub health: &'b mut MpiHealth,
    pub progress: &'b Progress,
}

impl<'a> Preparation<'a, '_> {
    /// Returns `None` if the run was stopped.
    pub fn check_settings(
        &mut self,
        variables: &Variables,
        has_algorithms: bool,
    ) -> Result<Option<CheckedSettings>> {
        let unchecked = || CheckedSettings {
            notes: variables.iter().map(|(name, _)| unchecked_note(name)).collect(),
            ..CheckedSettings::default()
        };
        if self.health.settings.is_none() {
            let (mut reported, of_site) = (None, settings::of_site(&self.install.tools, variables));
            if has_algorithms
                || !of_site.is_empty()
                || variables.iter().any(|(name, _)| is_for_mpi(name))
            {
                self.progress
                    .launching(format!("{}: asking for its settings", self.install.tools.name));
                reported = try_launch(
                    self.context,
                    self.install,
                    ONE_RANK,
                    WorkerTask::listing_settings(),
                )?
                .0;
            }
            // If the probe failed, the real launch is still tried. It fails too if a variable is to
            // blame, and succeeds if the library's tool interface is.
            let checked = reported.map_or_else(unchecked, |reported| {
                let catalog = Catalog::of(&reported, &self.install.tools);
                let ignored = settings::ignored(&of_site, &reported, &catalog);
                CheckedSettings { ignored, ..CheckedSettings::of(variables, &reported, catalog) }
            });
            self.health.settings = Some(checked).filter(|_| self.context.stop.reason().is_none());
        }
        Ok(self.health.settings.clone())
    }

    /// Finds out whether the MPI build is GPU-aware for each backend whose device pointers `cases`
    /// may pass to it.
    fn awareness(&mut self, cases: &[Case]) -> Result<BTreeMap<Backend, Awareness>> {
        let known = self.health.awareness.entry(self.placement).or_default();
        for backend in
            cases.iter().filter(|case| case.may_pass_device_pointers()).map(|case| case.backend)
        {
            if !known.contains_key(&backend) && self.context.stop.reason().is_none() {
                let name = &self.install.tools.name;
                self.progress.launching(format!(
                    "{name}: trying whether it takes {backend} device pointers"
                ));
                let (found, _) = probe(self.context, self.install, backend, self.placement)?;
                known.extend(found.map(|found| (backend, found)));
            }
        }
        Ok(known.clone())
    }

    pub fn start_worker(
        mut self,
        cases: Vec<Case>,
        switches: BTreeMap<usize, Switch>,
    ) -> Result<Start<'a>> {
        let awareness = self.awareness(&cases)?;
        let entries = awareness_entries(&awareness);
        let task = WorkerTask { cases, switches, awareness, ..WorkerTask::default() };
        let running = WorkerBenchmark::start(
            self.context,
            self.install,
            (self.placement, self.number),
            task,
        )?;
        Ok(Start::Running(running.into(), entries))
    }

    /// A user's program cannot tell us its world size, placement or variables. So the worker is
    /// first launched in the same way, and vouches for the launcher.
    pub fn start_program(
        self,
        case: &'a Case,
        build: &ProgramBuild<'a>,
        profiler: Option<PathBuf>,
    ) -> Result<Start<'a>> {
        let Self { context, install, placement, number, health, .. } = self;
        let (command, refusal) = program_command(case, build, &install.tools);
        if let Some(failure) = refusal {
            return Ok(Start::Refused(failure));
        }
        let reported = match health.reported.entry(placement) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => {
                match try_launch(context, install, placement, WorkerTask::default())? {
                    (Some(reported), _) => unknown.insert(reported).clone(),
                    (None, LaunchEnd::Failed(fault)) => return Ok(Start::Failed(fault)),
                    (None, _) => return Ok(Start::Stopped),
                }
            }
        };
        if reported.ranks.iter().any(|rank| rank.oversubscribed) && !context.oversubscribe {
            return Ok(Start::Refused(Failure::skipped(format!(
                "a node has more ranks than cores; {TOO_FEW_CORES}"
            ))));
        }
        let binary = Binary::of(&command, &build.folder, &install.tools);
        let binary = match binary.and_then(|binary| {
            binary.check_library(&reported.library, "is linked to another MPI").map(|()| binary)
        }) {
            _ if context.stop.reason().is_some() => return Ok(Start::Stopped),
            Ok(binary) => binary,
            Err(error) => {
                return Ok(Start::Refused(Failure::new(Status::Crashed, format!("{error:#}"))));
            }
        };
        let mut entries = Vec::from(binary.provenance());
        let mut benchmark =
            ProgramBenchmark::new(case, build, &install.tools, (command, binary), reported);
        benchmark.profiler = profiler;
        if let Err(failure) = benchmark.inputs.check(&context.folder) {
            return Ok(Start::Refused(failure));
        }
        entries.extend(benchmark.inputs.provenance().context("cannot read the inputs")?);
        let running =
            RunningLaunch::start(context, install, placement, number, Box::new(benchmark))?;
        Ok(Start::Running(running.into(), entries))
    }
}
