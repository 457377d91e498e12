//! What a run has learned about one MPI build, and what to do after one of its launches fails.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use halobench_model::protocol::{Awareness, Failure, Provenance};
use halobench_model::{Backend, Placement};

use super::diagnosis::{Fault, FaultScope};
use super::settings::CheckedSettings;

/// The state of one MPI build under one set of environment variables. Each set has its own, because
/// a variable can make an MPI fail, lose its GPU support, or even load another library.
#[derive(Default)]
pub struct MpiHealth {
    /// The version and checksum of the library that the run's rows came from.
    pub library: Option<[String; 2]>,
    /// Why a placement is no longer launched. The entry without a placement disables all of them.
    pub disabled: HashMap<Option<Placement>, Failure>,
    /// Placements whose last launch produced no result. A second such launch disables the
    /// placement.
    pub failed_once: HashSet<Placement>,
    /// For each placement and GPU backend, whether a probe found that MPI takes device pointers.
    pub awareness: HashMap<Placement, BTreeMap<Backend, Awareness>>,
    pub settings: Option<CheckedSettings>,
    /// For each placement that a user's program runs with, what the worker reported there.
    pub reported: HashMap<Placement, Provenance>,
}

/// What the executor does after a launch that ended before its last case.
pub enum FaultAction {
    StopRun,
    /// The case that was running is stored as failed, and the remaining cases are launched again.
    FailCase,
    /// The launch finished some cases, so the remaining ones are launched again.
    Continue,
    /// The launch produced no result. The first time, that may be a transient fault, so it is
    /// retried.
    TryOnceMore,
    /// The remaining cases are stored as failed. So are those of every later launch with this
    /// placement, or under this MPI build if the fault affects the whole build.
    FailRemaining,
}

impl MpiHealth {
    /// Fails if a launch reports a different MPI library from the run's earlier launches.
    pub fn check_same_library(&mut self, mpi: &str, reported: &Provenance) -> Result<()> {
        let found = [reported.library.version.clone(), reported.library.checksum.clone()];
        let [version, checksum] = self.library.get_or_insert_with(|| found.clone());
        ensure!(
            [&*version, &*checksum] == found.each_ref(),
            "the MPI library of {mpi} has changed from {version} (checksum {checksum}) to {} (checksum {}), and one run must not mix them; \
             restore the old library, or start a new run",
            found[0],
            found[1]
        );
        Ok(())
    }

    pub fn why_disabled(&self, placement: Placement) -> Option<&Failure> {
        self.disabled.get(&None).or(self.disabled.get(&Some(placement)))
    }

    /// Decides what to do about `fault`, and disables the placement or the MPI build if need be.
    /// `made_progress` tells whether any case of the launch got its row.
    pub fn on_fault(
        &mut self,
        placement: Placement,
        fault: &Fault,
        made_progress: bool,
    ) -> FaultAction {
        let failed_before = self.failed_once.remove(&placement);
        match fault.scope {
            FaultScope::Run => FaultAction::StopRun,
            FaultScope::Case => FaultAction::FailCase,
            FaultScope::Launch if made_progress => FaultAction::Continue,
            FaultScope::Launch if !failed_before => {
                self.failed_once.insert(placement);
                FaultAction::TryOnceMore
            }
            scope => {
                self.disabled
                    .insert((scope != FaultScope::Mpi).then_some(placement), fault.failure.clone());
                FaultAction::FailRemaining
            }
        }
    }
}
