//! The main loop of a run: ask the scheduler for a launch, carry it out, and record the results.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use halobench_dataset::{IGNORED_SETTINGS, Plan};
use halobench_model::protocol::Failure;
use halobench_model::{Case, Disturbance, Placement, Status, Variables};
use halobench_report::counted;
use halobench_results::Record;

use super::diagnosis::Fault;
use super::forcing::{Forcer, Switches};
use super::health::{FaultAction, MpiHealth};
use super::launch::{LaunchEnd, Outcomes, RunningLaunch};
use super::preparation::{Preparation, Start};
use super::program::{BINARY_CHECKSUM, Builds, INPUTS_CHECKSUM, ProgramBuild};
use super::progress::Progress;
use super::provenance::{binding_was_ignored, misplacement, provenance_entries};
use super::recorder::{Recorder, StoredLaunch};
use super::{RunContext, Settings};
use crate::schedule::{LaunchSpec, Repeat, Scheduler};
use crate::site::{Allocation, MpiInstall};

const BEYOND_BUDGET: &str = "the budget ended before this case was launched";

/// Carries out the launches that a `Scheduler` chooses, and hands their results to a `Recorder`.
pub struct Executor<'a> {
    context: &'a RunContext,
    settings: &'a Settings,
    cases: &'a [Case],
    recorder: Recorder<'a>,
    /// By the index of the MPI build and the variables of the cases.
    health: HashMap<(usize, Variables), MpiHealth>,
    failed_builds: Builds,
    /// The cases of programs that have been launched again because the job was suspended.
    relaunched: HashSet<(usize, Repeat)>,
    forcer: Forcer<'a>,
    progress: Progress,
    launches: usize,
}

impl<'a> Executor<'a> {
    pub fn new(
        context: &'a RunContext,
        settings: &'a Settings,
        plan: &'a Plan,
        recorder: Recorder<'a>,
    ) -> Result<Self> {
        let rows = (plan.cases.len() * settings.site.mpi.len() * plan.repeats as usize)
            .saturating_sub(recorder.done.len());
        Ok(Self {
            context,
            settings,
            cases: &plan.cases,
            launches: recorder.launch_count()?,
            recorder,
            health: HashMap::new(),
            failed_builds: Builds::new(),
            relaunched: HashSet::new(),
            forcer: Forcer::new(&plan.cases, settings, &context.folder),
            progress: Progress::new(rows as u64, plan.repeats),
        })
    }

    fn must_stop(&self) -> bool {
        self.context.stop.reason().is_some()
    }

    /// Carries out launches until `scheduler` has no more, or the run must stop.
    pub fn run(mut self, scheduler: &mut dyn Scheduler) -> Result<()> {
        let mut installs = Vec::new();
        for mpi in 0..self.settings.site.mpi.len() {
            let is_needed = scheduler.may_launch(mpi, &self.recorder.done) && !self.must_stop();
            installs.push(is_needed.then(|| self.prepare(mpi, scheduler.required_cases())));
        }
        self.recorder.first_launch = Instant::now();
        let mut repeat = None;
        while let Some(spec) = self.next(scheduler)?.filter(|_| !self.must_stop()) {
            if repeat.replace(spec.repeat.number).is_some_and(|last| last != spec.repeat.number) {
                self.check_answers()?;
            }
            if installs[spec.repeat.mpi].is_none() && spec.placement.is_some() {
                installs[spec.repeat.mpi] =
                    Some(self.outside_budget(|own| own.prepare(spec.repeat.mpi, 0)));
                continue;
            }
            match (spec.placement, &installs[spec.repeat.mpi]) {
                (Some(placement), Some(Ok(install))) => {
                    self.carry_out(&spec, placement, install)?
                }
                (Some(_), Some(Err(failure))) => {
                    self.fail(spec.repeat, None, &spec.cases, failure)?
                }
                _ => {
                    let why_invalid = |case: usize| {
                        Failure::skipped(
                            self.cases[case].why_invalid().unwrap_or(BEYOND_BUDGET.into()),
                        )
                    };
                    let skipped =
                        spec.cases.iter().map(|&case| self.failed(case, why_invalid(case)));
                    self.store(spec.repeat, None, skipped.collect())?;
                }
            }
        }
        // Answers are not checked after an early stop, because the unfinished repeat may still lack its
        // baseline.
        if self.must_stop() { Ok(()) } else { self.check_answers() }
    }

    fn check_answers(&mut self) -> Result<()> {
        self.recorder.mark_wrong_answers()?.into_iter().for_each(|line| self.progress.say(line));
        Ok(())
    }

    /// Runs `work`, such as a build, without charging its time to the budget, which a build alone could use
    /// up.
    fn outside_budget<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (start, result) = (Instant::now(), work(self));
        self.recorder.first_launch += start.elapsed();
        result
    }

    /// The build of the program of `case`, and that of the profiler which it runs under.
    fn builds_of<'b>(
        &self,
        case: &'b Case,
        install: &'b MpiInstall,
    ) -> [Option<ProgramBuild<'b>>; 2]
    where
        'a: 'b,
    {
        let (settings, tools) = (self.settings, &install.tools);
        let folder = settings.builds_folder(&self.context.folder);
        let profiler =
            settings.profiler.as_ref().map(|spec| ProgramBuild::of_profiler(spec, tools, &folder));
        [ProgramBuild::of(case, &settings.programs, tools, &folder), profiler]
    }

    /// Builds a program unless that has been done or has failed. Returns why it failed.
    fn build(&mut self, mpi: &str, build: &ProgramBuild) -> Option<&String> {
        if !self.failed_builds.contains_key(&build.folder)
            && let Err(error) = self.progress.paused(|| build.run(&self.context.stop))
        {
            self.failed_builds.insert(build.folder.clone(), self.reported(mpi, &error));
        }
        self.failed_builds.get(&build.folder)
    }

    fn reported(&self, mpi: &str, error: &anyhow::Error) -> String {
        if !self.must_stop() {
            self.progress.say(format!("{mpi}: {error:#}"));
        }
        format!("{error:#}")
    }

    fn next(&mut self, scheduler: &mut dyn Scheduler) -> Result<Option<LaunchSpec>> {
        let spec = scheduler.next(&self.recorder)?;
        if let Some(status) = scheduler.status() {
            self.recorder.store_progress(&status.adaptive)?;
            self.progress.set_status(status);
            self.forcer.rules =
                status.adaptive.rule_race.iter().flat_map(|race| race.rules.clone()).collect();
        }
        Ok(spec)
    }

    /// Builds the worker for one MPI, and the programs of the first `required` cases. Those are built before
    /// the first launch, so that a failed build is seen at once.
    fn prepare(&mut self, mpi: usize, required: usize) -> Result<MpiInstall, Failure> {
        let (settings, cases) = (self.settings, &self.cases[..required.min(self.cases.len())]);
        let (name, entry) = settings.site.mpi.get_index(mpi).expect("an MPI of the site");
        let install = self.progress.paused(|| MpiInstall::prepare(name, entry));
        let install =
            install.map_err(|error| Failure::new(Status::Crashed, self.reported(name, &error)))?;
        let folder = settings.builds_folder(&self.context.folder);
        for build in ProgramBuild::needed(cases, &settings.programs, &install.tools, &folder) {
            self.build(name, &build);
        }
        Ok(install)
    }

    fn health(&mut self, spec: &LaunchSpec) -> Result<&mut MpiHealth> {
        let key = (spec.repeat.mpi, self.cases[spec.cases[0]].variables());
        if !self.health.contains_key(&key) {
            let library = self.recorder.library_of(key.0, &key.1)?;
            self.health.insert(key.clone(), MpiHealth { library, ..MpiHealth::default() });
        }
        Ok(self.health.get_mut(&key).expect("inserted above"))
    }

    /// Launches `spec`, or else stores why it cannot be launched.
    fn carry_out(
        &mut self,
        spec: &LaunchSpec,
        placement: Placement,
        install: &MpiInstall,
    ) -> Result<()> {
        let LaunchSpec { repeat, ref cases, .. } = *spec;
        let (name, first) = (&install.tools.name, &self.cases[cases[0]]);
        let failed_build = self
            .builds_of(first, install)
            .into_iter()
            .flatten()
            .find_map(|build| self.outside_budget(|own| own.build(name, &build).cloned()));
        let failed_build = failed_build.map(|reason| Failure::new(Status::Crashed, reason));
        if self.must_stop() {
            return Ok(());
        }
        if let Some(failure) = failed_build.or(self.health(spec)?.why_disabled(placement).cloned())
        {
            return self.fail(repeat, None, cases, &failure);
        }
        let refusal = |allocation: &Allocation| allocation.request(placement, &install.tools).1;
        let had_room =
            self.settings.allocation.as_ref().is_some_and(|first| refusal(first).is_none());
        match refusal(&self.context.allocation) {
            None => {
                self.check_and_launch(spec, placement, install.with_variables(&first.variables()))
            }
            // The run's first allocation was large enough for these cases, but this one is not.
            // They get no row, so that a later `resume` can still measure them.
            Some(reason) if had_room => {
                let count = counted(cases.len(), "case");
                self.progress.say(format!("{name}: leaving {count} unmeasured: {reason}"));
                self.recorder.done.extend(cases.iter().map(|&case| (case, repeat)));
                Ok(())
            }
            Some(reason) => self.fail(repeat, None, cases, &Failure::skipped(reason)),
        }
    }

    /// Checks the settings of `spec`, stores the cases on which they would have no effect as skipped, and
    /// launches those of the others that can share a launch.
    fn check_and_launch(
        &mut self,
        spec: &LaunchSpec,
        placement: Placement,
        mut install: MpiInstall,
    ) -> Result<()> {
        let (name, variables) = (install.tools.name.clone(), self.cases[spec.cases[0]].variables());
        let (context, number, has_algorithms) =
            (self.context, self.launches + 1, self.forcer.has_algorithms);
        let health =
            self.health.get_mut(&(spec.repeat.mpi, variables.clone())).expect("looked up before");
        let mut preparation = Preparation {
            context,
            install: &install,
            placement,
            number,
            health,
            progress: &self.progress,
        };
        let Some(checked) = preparation.check_settings(&variables, has_algorithms)? else {
            return Ok(());
        };
        if let Some(reason) = checked.refusal {
            return self.refuse(spec, &name, &Failure::skipped(reason));
        }
        checked.notes.iter().for_each(|note| self.progress.say_once(note.clone()));
        for reason in &checked.ignored {
            self.progress.say_once(format!("warning: {name}: a setting of the site file is ignored, so its rows are marked as disturbed: {reason}"));
        }
        let mut chosen = self.forcer.choose(spec, &install.tools, &checked)?;
        if !chosen.skipped.is_empty() {
            let skipped = chosen
                .skipped
                .drain(..)
                .map(|(case, why)| self.failed(case, Failure::skipped(why)));
            return self.store(spec.repeat, None, skipped.collect());
        }
        chosen
            .notes
            .iter()
            .for_each(|note| self.progress.say_once(format!("note: {name}: {note}")));
        install.tools.entry.change(&chosen.variables);
        let ignored = Some(checked.ignored.join("; ")).filter(|list| !list.is_empty());
        let mut entries = [checked.in_effect, chosen.entries].concat();
        entries.extend(ignored.map(|list| (IGNORED_SETTINGS.into(), list)));
        let spec = LaunchSpec { cases: chosen.cases, ..spec.clone() };
        self.launch(&spec, placement, &install, (chosen.switches, entries))
    }

    fn refuse(&mut self, spec: &LaunchSpec, name: &str, failure: &Failure) -> Result<()> {
        self.progress.say_once(format!("{name}: {}: {}", failure.status, failure.reason));
        self.fail(spec.repeat, None, &spec.cases, failure)
    }

    fn start<'b>(
        &mut self,
        spec: &LaunchSpec,
        placement: Placement,
        install: &'b MpiInstall,
        switches: Switches,
    ) -> Result<Start<'b>>
    where
        'a: 'b,
    {
        let (context, cases) = (self.context, self.cases);
        let (first, number) = (&cases[spec.cases[0]], self.launches + 1);
        let [program, profiler] = self.builds_of(first, install);
        let health =
            self.health.get_mut(&(spec.repeat.mpi, first.variables())).expect("looked up before");
        let preparation =
            Preparation { context, install, placement, number, health, progress: &self.progress };
        match program {
            Some(build) => preparation.start_program(first, &build, profiler.map(|own| own.folder)),
            None => preparation.start_worker(
                spec.cases.iter().map(|&case| cases[case].clone()).collect(),
                switches,
            ),
        }
    }

    fn launch(
        &mut self,
        spec: &LaunchSpec,
        placement: Placement,
        install: &MpiInstall,
        (switches, of_settings): (Switches, Vec<(String, String)>),
    ) -> Result<()> {
        let (repeat, name) = (spec.repeat, &install.tools.name);
        let (mut running, mut entries) = match self.start(spec, placement, install, switches)? {
            Start::Running(running, entries) => (running, [entries, of_settings].concat()),
            Start::Refused(failure) => return self.refuse(spec, name, &failure),
            Start::Failed(fault) => return self.handle_failure(spec, name, None, None, &fault),
            Start::Stopped => return Ok(()),
        };
        self.launches += 1;
        self.progress.launching_cases(
            name,
            repeat.number,
            &self.cases[spec.cases[0]],
            spec.cases.len(),
        );
        self.check_same_files(spec, &entries)?;
        let mut stored = None;
        loop {
            let (mut outcomes, end) = running.poll()?;
            if stored.is_none() && (!outcomes.is_empty() || end.is_some()) {
                entries.extend(self.checked_provenance(spec, install, &running)?);
                stored = Some(self.recorder.store_launch(&running, &entries)?);
            }
            running.take_notes().into_iter().for_each(|note| self.progress.say_once(note));
            outcomes.iter_mut().for_each(|(place, _)| *place = spec.cases[*place]);
            if running.was_suspended {
                outcomes.retain_mut(|(case, rows)| self.keeps_suspended(*case, repeat, rows));
            }
            self.announce_and_store(spec.repeat, name, stored.as_ref(), outcomes)?;
            let current = running.current.map(|place| spec.cases[place]);
            current
                .inspect(|&case| self.progress.measuring(format!("{name} {}", self.cases[case])));
            let Some((end, stored)) = end.zip(stored.as_ref()) else { continue };
            if let LaunchEnd::Failed(fault) = end {
                return self.handle_failure(spec, name, Some(stored), current, &fault);
            }
            self.health(spec)?.failed_once.remove(&placement);
            let LaunchEnd::Unclean(end) = end else { return Ok(()) };
            self.progress.say(format!("{name}: {}", end.reason));
            return self.recorder.store_unclean_end(stored, &end);
        }
    }

    /// Whether to keep rows from a launch that was suspended. The worker measures the interrupted
    /// case again by itself. A user's program is launched once more, and its rows are marked if that
    /// launch is suspended too.
    fn keeps_suspended(&mut self, case: usize, repeat: Repeat, rows: &mut [Record]) -> bool {
        let mut timed = rows.iter_mut().filter(|row| row.status == Status::Ok).peekable();
        if self.cases[case].program.get().is_none() || timed.peek().is_none() {
            return true;
        }
        timed.for_each(|row| row.disturbed.0.push(Disturbance::Suspended));
        !self.relaunched.insert((case, repeat))
    }

    /// Fails if the launch has another binary, or other inputs, than the one that measured its case before.
    fn check_same_files(&self, spec: &LaunchSpec, entries: &[(String, String)]) -> Result<()> {
        for (name, file) in [(BINARY_CHECKSUM, "the binary"), (INPUTS_CHECKSUM, "an input")] {
            let Some((_, checksum)) = entries.iter().find(|entry| entry.0 == name) else {
                continue;
            };
            let before = self.recorder.provenance_of(spec.cases[0], spec.repeat.mpi, name)?;
            ensure!(
                before.is_none_or(|before| before == *checksum),
                "{file} of {} has changed, and one run must not mix two; restore the old one, or start a new run",
                self.cases[spec.cases[0]]
            );
        }
        Ok(())
    }

    /// Returns the provenance entries for what the ranks of a launch reported. It fails if the
    /// launch used a different MPI library from the one that the run began with.
    fn checked_provenance(
        &mut self,
        spec: &LaunchSpec,
        install: &MpiInstall,
        running: &RunningLaunch,
    ) -> Result<Vec<(String, String)>> {
        let name = &install.tools.name;
        let Some(reported) = &running.reported else { return Ok(Vec::new()) };
        self.health(spec)?.check_same_library(name, reported)?;
        if binding_was_ignored(reported, &running.request) {
            self.progress.say_once(format!("warning: {name}: the launcher did not bind each rank to one core, so times may vary more"));
        }
        if let Some(fault) = misplacement(reported, &running.request, &install.tools) {
            self.progress
                .say_once(format!("warning: {name}: {fault}; those rows are marked as disturbed"));
        }
        Ok(provenance_entries(reported, &running.request, &install.tools))
    }

    /// Handles a failed launch. `current` is the case that was running, if any was.
    fn handle_failure(
        &mut self,
        spec: &LaunchSpec,
        name: &str,
        stored: Option<&StoredLaunch>,
        current: Option<usize>,
        fault: &Fault,
    ) -> Result<()> {
        let (LaunchSpec { repeat, placement, cases }, failure) = (spec, &fault.failure);
        let left = Vec::from_iter(
            cases.iter().copied().filter(|&case| !self.recorder.done.contains(&(case, *repeat))),
        );
        let placement = placement.expect("it was launched");
        match self.health(spec)?.on_fault(placement, fault, left.len() < cases.len()) {
            FaultAction::StopRun => {
                bail!("{}; all that was stored before is intact", failure.reason)
            }
            FaultAction::FailCase => {
                current
                    .into_iter()
                    .for_each(|case| self.forcer.on_failure(repeat.mpi, case, failure));
                let failed = current.map(|case| {
                    let library = self.cases[case].gpu_library();
                    let named =
                        library.map(|library| format!("with {library}, ")).unwrap_or_default();
                    self.failed(case, Failure::new(failure.status, named + &failure.reason))
                });
                self.announce_and_store(*repeat, name, stored, Vec::from_iter(failed))?
            }
            FaultAction::Continue => {}
            FaultAction::TryOnceMore => {
                self.progress.say(format!("{name}: the launch gave no result; trying once more"))
            }
            FaultAction::FailRemaining => {
                self.progress.say(format!("{name}: {}: {}", failure.status, failure.reason));
                self.fail(*repeat, stored, &left, failure)?;
            }
        }
        Ok(())
    }

    fn failed(&self, case: usize, failure: Failure) -> (usize, Vec<Record>) {
        (case, vec![Record::of(&self.cases[case], "", 0).failed(failure)])
    }

    fn fail(
        &mut self,
        repeat: Repeat,
        stored: Option<&StoredLaunch>,
        cases: &[usize],
        failure: &Failure,
    ) -> Result<()> {
        let outcomes = cases.iter().map(|&case| self.failed(case, failure.clone())).collect();
        self.store(repeat, stored, outcomes)
    }

    /// Tells the user of each case that failed, and stores all outcomes.
    fn announce_and_store(
        &mut self,
        repeat: Repeat,
        name: &str,
        stored: Option<&StoredLaunch>,
        outcomes: Outcomes,
    ) -> Result<()> {
        for (case, rows) in &outcomes {
            if let Some(Record { status, reason: Some(reason), .. }) =
                rows.iter().find(|row| row.status.failed())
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
