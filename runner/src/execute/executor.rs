//! The main loop of a run: ask the scheduler for a launch, carry it out, and record the results.

use std::collections::BTreeMap;
use std::mem;

use anyhow::{Result, bail};
use halobench_model::protocol::{Awareness, Failure, Outcome};
use halobench_model::{Backend, Case, Placement, Status};
use halobench_results::Plan;

use super::diagnosis::Fault;
use super::health::{FaultAction, MpiHealth};
use super::launch::{LaunchEnd, Outcomes, RunningLaunch};
use super::probes::probe;
use super::progress::Progress;
use super::provenance::{binding_was_ignored, provenance_entries};
use super::recorder::{Recorder, StoredLaunch};
use super::worker::WorkerBenchmark;
use super::{RunContext, Settings};
use crate::output::counted;
use crate::schedule::{LaunchSpec, Repeat, Scheduler};
use crate::site::{Allocation, MpiInstall};

/// Carries out the launches that a `Scheduler` chooses, and hands their results to a `Recorder`.
pub struct Executor<'a> {
    context: &'a RunContext,
    settings: &'a Settings,
    cases: &'a [Case],
    recorder: Recorder<'a>,
    /// One entry for each MPI build, in the site's order.
    health: Vec<MpiHealth>,
    progress: Progress,
    launches: usize,
}

fn failing(cases: &[usize], failure: &Failure) -> Outcomes {
    cases.iter().map(|&case| (case, Outcome::Failed(failure.clone()))).collect()
}

impl<'a> Executor<'a> {
    pub fn new(
        context: &'a RunContext,
        settings: &'a Settings,
        plan: &'a Plan,
        recorder: Recorder<'a>,
    ) -> Result<Self> {
        let health = |mpi: &String| {
            Ok(MpiHealth { library: recorder.library_of(mpi)?, ..MpiHealth::default() })
        };
        let health = settings.site.mpi.keys().map(health).collect::<Result<Vec<_>>>()?;
        let rows = (plan.cases.len() * health.len() * plan.repeats as usize)
            .saturating_sub(recorder.settled.len());
        let (launches, progress) =
            (recorder.launch_count()?, Progress::new(rows as u64, plan.repeats));
        Ok(Self { context, settings, cases: &plan.cases, recorder, health, progress, launches })
    }

    fn must_stop(&self) -> bool {
        self.context.stop.reason().is_some()
    }

    /// Carries out launches until `scheduler` has no more, or the run must stop.
    pub fn run(mut self, scheduler: &mut dyn Scheduler) -> Result<()> {
        let mut installs = Vec::new();
        for (mpi, (name, entry)) in self.settings.site.mpi.iter().enumerate() {
            let prepare = || self.progress.paused(|| MpiInstall::prepare(name, entry));
            let install =
                scheduler.may_launch(mpi, &self.recorder.settled).then(prepare).transpose();
            if self.must_stop() {
                return Ok(());
            }
            installs.push(install.unwrap_or_else(|error| {
                self.progress.say(format!("{name}: {error:#}"));
                self.health[mpi]
                    .disabled
                    .insert(None, Failure::new(Status::Crashed, format!("{error:#}")));
                None
            }));
        }
        while let Some(spec) = scheduler.next(&self.recorder.settled).filter(|_| !self.must_stop())
        {
            self.carry_out(&spec, installs[spec.repeat.mpi].as_ref())?;
        }
        Ok(())
    }

    /// Launches `spec`, or else stores why it cannot be launched.
    fn carry_out(&mut self, spec: &LaunchSpec, install: Option<&MpiInstall>) -> Result<()> {
        let LaunchSpec { repeat, ref cases, .. } = *spec;
        let Some(placement) = spec.placement else {
            let why_invalid =
                |case: usize| Failure::skipped(self.cases[case].why_invalid().unwrap_or_default());
            let skipped = cases.iter().map(|&case| (case, Outcome::Failed(why_invalid(case))));
            return self.store(repeat, None, skipped.collect());
        };
        if let Some(failure) = self.health[repeat.mpi].why_disabled(placement) {
            return self.store(repeat, None, failing(cases, failure));
        }
        let install = install.expect("an MPI build that could not be prepared is disabled");
        let refusal = |allocation: &Allocation| allocation.request(placement, &install.tools).1;
        let had_room =
            self.settings.allocation.as_ref().is_some_and(|first| refusal(first).is_none());
        match refusal(&self.context.allocation) {
            None => self.launch(spec, install, placement),
            // The run's first allocation was large enough for these cases, but this one is not.
            // They get no row, so that a later `resume` can still measure them.
            Some(reason) if had_room => {
                let (name, count) = (&install.tools.name, counted(cases.len(), "case"));
                self.progress.say(format!("{name}: leaving {count} unmeasured: {reason}"));
                self.recorder.settled.extend(cases.iter().map(|&case| (case, repeat)));
                Ok(())
            }
            Some(reason) => self.store(repeat, None, failing(cases, &Failure::skipped(reason))),
        }
    }

    /// Finds out whether the MPI build is GPU-aware for each backend whose device pointers `cases`
    /// may pass to it. Each backend is probed once for each placement.
    fn awareness(
        &mut self,
        mpi: usize,
        install: &MpiInstall,
        placement: Placement,
        cases: &[Case],
    ) -> Result<BTreeMap<Backend, Awareness>> {
        let known = self.health[mpi].awareness.entry(placement).or_default();
        for backend in
            cases.iter().filter(|case| case.may_pass_device_pointers()).map(|case| case.backend)
        {
            if !known.contains_key(&backend) && self.context.stop.reason().is_none() {
                let name = &install.tools.name;
                self.progress.launching(format!(
                    "{name}: trying whether it takes {backend} device pointers"
                ));
                let (found, _) = probe(self.context, install, backend, placement)?;
                known.extend(found.map(|found| (backend, found)));
            }
        }
        Ok(known.clone())
    }

    fn launch(
        &mut self,
        spec: &LaunchSpec,
        install: &MpiInstall,
        placement: Placement,
    ) -> Result<()> {
        let (repeat, name) = (spec.repeat, &install.tools.name);
        let cases = Vec::from_iter(spec.cases.iter().map(|&case| self.cases[case].clone()));
        let awareness = self.awareness(repeat.mpi, install, placement, &cases)?;
        self.progress.launching_cases(name, repeat.number, cases.len(), placement.ranks);
        self.launches += 1;
        let (context, place) = (self.context, (placement, self.launches));
        let mut running =
            WorkerBenchmark::start(context, install, place, cases, awareness.clone())?;
        let mut stored = None;
        loop {
            let (outcomes, end) = running.poll()?;
            if stored.is_none() && (!outcomes.is_empty() || end.is_some()) {
                let provenance =
                    self.checked_provenance(repeat.mpi, install, &running, &awareness)?;
                stored = Some(self.recorder.store_launch(&running, &provenance)?);
            }
            let outcomes =
                outcomes.into_iter().map(|(place, outcome)| (spec.cases[place], outcome));
            self.announce_and_store(spec.repeat, name, stored.as_ref(), outcomes.collect())?;
            let current = running.current.map(|place| spec.cases[place]);
            current
                .inspect(|&case| self.progress.measuring(format!("{name} {}", self.cases[case])));
            let Some((end, stored)) = end.zip(stored.as_ref()) else { continue };
            if let LaunchEnd::Failed(fault) = end {
                return self.handle_failure(spec, name, stored, current, &fault);
            }
            self.health[repeat.mpi].failed_once.remove(&placement);
            let LaunchEnd::Unclean(end) = end else { return Ok(()) };
            self.progress.say(format!("{name}: {}", end.reason));
            return self.recorder.store_unclean_end(stored, &end);
        }
    }

    /// Returns the provenance entries to store for a launch. It fails if the launch used a
    /// different MPI library from the one that the run began with.
    fn checked_provenance(
        &mut self,
        mpi: usize,
        install: &MpiInstall,
        running: &RunningLaunch,
        awareness: &BTreeMap<Backend, Awareness>,
    ) -> Result<Vec<(String, String)>> {
        let (health, name) = (&mut self.health[mpi], &install.tools.name);
        let Some(reported) = &running.reported else { return Ok(Vec::new()) };
        health.check_same_library(name, reported)?;
        if binding_was_ignored(reported, &running.request)
            && !mem::replace(&mut health.warned_of_binding, true)
        {
            self.progress.say(format!("warning: {name}: the launcher did not bind each rank to one core, so times may vary more"));
        }
        Ok(provenance_entries(reported, &running.request, &install.tools, awareness))
    }

    /// Handles a failed launch. `current` is the case that was running, if any was.
    fn handle_failure(
        &mut self,
        spec: &LaunchSpec,
        name: &str,
        stored: &StoredLaunch,
        current: Option<usize>,
        fault: &Fault,
    ) -> Result<()> {
        let (LaunchSpec { repeat, placement, cases }, failure) = (spec, &fault.failure);
        let left = Vec::from_iter(
            cases.iter().copied().filter(|&case| !self.recorder.settled.contains(&(case, *repeat))),
        );
        match self.health[repeat.mpi].on_fault(
            placement.expect("it was launched"),
            fault,
            left.len() < cases.len(),
        ) {
            FaultAction::StopRun => {
                bail!("{}; all that was stored before is intact", failure.reason)
            }
            FaultAction::FailCase => {
                let failed = failing(current.as_slice(), failure);
                self.announce_and_store(*repeat, name, Some(stored), failed)?
            }
            FaultAction::Continue => {}
            FaultAction::TryOnceMore => {
                self.progress.say(format!("{name}: the launch gave no result; trying once more"))
            }
            FaultAction::FailRemaining => {
                self.progress.say(format!("{name}: {}: {}", failure.status, failure.reason));
                self.store(*repeat, Some(stored), failing(&left, failure))?;
            }
        }
        Ok(())
    }

    /// Tells the user of each case that failed, and stores all outcomes.
    fn announce_and_store(
        &mut self,
        repeat: Repeat,
        name: &str,
        stored: Option<&StoredLaunch>,
        outcomes: Outcomes,
    ) -> Result<()> {
        for (case, outcome) in &outcomes {
            if let Outcome::Failed(Failure { status, reason }) = outcome
                && status.failed()
            {
                self.progress.say(format!("{name}: {status}: {}: {reason}", self.cases[*case]));
            }
        }
        if outcomes.is_empty() { Ok(()) } else { self.store(repeat, stored, outcomes) }
    }

    fn store(
        &mut self,
        repeat: Repeat,
        stored: Option<&StoredLaunch>,
        outcomes: Outcomes,
    ) -> Result<()> {
        self.progress.advance(outcomes.len(), stored.is_some());
        self.recorder.store_outcomes(repeat, stored, outcomes)
    }
}
