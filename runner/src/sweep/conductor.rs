//! The loop over a run's launches: what to launch next, what to store, and what to give up on.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Result, bail};
use halobench_model::protocol::{Awareness, Failure, Outcome};
use halobench_model::{Backend, Case, Status};
use halobench_results::{CaseKeys, Database, Filter, Plan, Record, Run};

use super::diagnosis::{Fault, Reach, UncleanEnd, lacks_shared_memory};
use super::flight::{End, Flight, Mission, Outcomes};
use super::progress::Progress;
use super::rows::{Source, completed, failing};
use super::schedule::{self, Batch, Placement};
use super::standing::Standing;
use super::venue::Venue;
use super::{Bench, Hangar, Settings, facts, probe};
use crate::guard::read_log;
use crate::mpi::launcher::Crowding;
use crate::output::counted;

/// One MPI's share of one repeat.
#[derive(Clone, Copy)]
struct Turn<'a> {
    mpi: usize,
    name: &'a str,
    repeat: u32,
}

pub struct Conductor<'a> {
    database: &'a mut Database,
    run: i64,
    plan: &'a Plan,
    settings: &'a Settings,
    hangar: &'a Hangar,
    /// Case, MPI and repeat of the rows that need no measuring.
    done: HashSet<(usize, usize, u32)>,
    standings: Vec<Standing>,
    progress: Progress,
    launches: usize,
}

impl<'a> Conductor<'a> {
    pub fn new(
        database: &'a mut Database,
        run: &Rc<Run>,
        plan: &'a Plan,
        settings: &'a Settings,
        hangar: &'a Hangar,
        retry_failed: bool,
    ) -> Result<Self> {
        let mpis = &settings.site.mpi;
        let indices: HashMap<CaseKeys, usize> =
            plan.cases.iter().map(CaseKeys::of).zip(0..).collect();
        let mut done = HashSet::new();
        for group in database.groups(run, &Filter::default())? {
            let (Some(&case), Some(mpi)) =
                (indices.get(&*group.case), mpis.get_index_of(&group.mpi))
            else {
                continue;
            };
            let retried = retry_failed && plan.cases[case].obstacle().is_none();
            let kept = group.rows.iter().filter(|row| row.status == Status::Ok || !retried);
            done.extend(kept.map(|row| (case, mpi, row.repeat as u32)));
        }
        let standings = mpis
            .keys()
            .map(|mpi| Standing::of_stored(database, run.id, mpi))
            .collect::<Result<_>>()?;
        let rows =
            (plan.cases.len() * mpis.len() * plan.repeats as usize).saturating_sub(done.len());
        let launches = database.launches(run.id)?.len();
        Ok(Self {
            database,
            run: run.id,
            plan,
            settings,
            hangar,
            done,
            standings,
            progress: Progress::new(rows as u64),
            launches,
        })
    }

    fn missing(&self, turn: Turn, cases: impl IntoIterator<Item = usize>) -> Vec<usize> {
        cases
            .into_iter()
            .filter(|&case| !self.done.contains(&(case, turn.mpi, turn.repeat)))
            .collect()
    }

    /// Measures what the run lacks, until that is done or the run must stop.
    pub fn conduct(mut self) -> Result<()> {
        let (plan, mpis) = (self.plan, &self.settings.site.mpi);
        let turn =
            |mpi, repeat| Turn { mpi, name: mpis.get_index(mpi).expect("a planned MPI").0, repeat };
        let batches = schedule::batches(&plan.cases);
        let mut benches = Vec::new();
        for (mpi, (name, entry)) in mpis.iter().enumerate() {
            let launchable = || batches.iter().flat_map(|batch| batch.cases.iter().copied());
            let needed = (1..=plan.repeats)
                .any(|repeat| !self.missing(turn(mpi, repeat), launchable()).is_empty());
            match needed.then(|| self.progress.paused(|| Bench::prepare(name, entry))).transpose() {
                _ if self.hangar.stop.reason().is_some() => return Ok(()),
                Ok(bench) => benches.push(bench),
                Err(error) => {
                    self.progress.say(format!("{name}: {error:#}"));
                    self.standings[mpi]
                        .give_up(Failure::new(Status::Crashed, format!("{error:#}")));
                    benches.push(None);
                }
            }
        }

        let impossible: BTreeMap<usize, String> = (0..)
            .zip(&plan.cases)
            .filter_map(|(index, case)| Some((index, case.obstacle()?)))
            .collect();
        for repeat in 1..=plan.repeats {
            for turn in (0..mpis.len()).map(|mpi| turn(mpi, repeat)) {
                let cases = self.missing(turn, impossible.keys().copied()).into_iter();
                self.store(
                    turn,
                    None,
                    cases
                        .map(|case| (case, Outcome::Failed(Failure::skipped(&impossible[&case]))))
                        .collect(),
                )?;
            }
            for (mpi, batch) in
                schedule::interleaved(&batches, mpis.len(), repeat, self.settings.seed)
            {
                self.work_off(turn(mpi, repeat), benches[mpi].as_ref(), &batch)?;
                if self.hangar.stop.reason().is_some() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Launches until every case of the batch has a row: after a crash, again for those left.
    fn work_off(&mut self, turn: Turn, bench: Option<&Bench>, batch: &Batch) -> Result<()> {
        loop {
            let cases = self.missing(turn, batch.cases.iter().copied());
            if cases.is_empty() || self.hangar.stop.reason().is_some() {
                return Ok(());
            }
            if let Some(failure) = self.standings[turn.mpi].given_up(batch.placement) {
                return self.store(turn, None, failing(&cases, failure));
            }
            let bench = bench.expect("an MPI with no bench is given up");
            let refusal = |venue: &Venue| venue.request(batch.placement, &bench.tools).1;
            match refusal(&self.hangar.venue) {
                None => self.launch(turn, bench, batch.placement, &cases)?,
                // There was room where the run began, so these stay for a `resume` in such a place.
                Some(reason)
                    if self
                        .settings
                        .venue
                        .as_ref()
                        .is_some_and(|first| refusal(first).is_none()) =>
                {
                    self.progress.say(format!(
                        "{}: leaving {} unmeasured: {reason}",
                        turn.name,
                        counted(cases.len(), "case")
                    ));
                    return Ok(());
                }
                Some(reason) => {
                    self.store(turn, None, failing(&cases, &Failure::skipped(reason)))?
                }
            }
        }
    }

    /// Tries each GPU backend whose cases depend on it, once for each placement.
    fn awareness(
        &mut self,
        turn: Turn,
        bench: &Bench,
        placement: Placement,
        cases: &[Case],
    ) -> Result<BTreeMap<Backend, Awareness>> {
        let known = self.standings[turn.mpi].awareness.entry(placement).or_default();
        for backend in
            cases.iter().filter(|case| case.may_pass_device_pointers()).map(|case| case.backend)
        {
            if !known.contains_key(&backend) && self.hangar.stop.reason().is_none() {
                self.progress.launching(format!(
                    "{}: trying whether it takes {backend} device pointers",
                    turn.name
                ));
                known.extend(
                    probe(self.hangar, bench, backend, placement)?.0.map(|found| (backend, found)),
                );
            }
        }
        Ok(known.clone())
    }

    fn launch(
        &mut self,
        turn: Turn,
        bench: &Bench,
        placement: Placement,
        indices: &[usize],
    ) -> Result<()> {
        let cases: Vec<Case> =
            indices.iter().map(|&index| self.plan.cases[index].clone()).collect();
        let awareness = self.awareness(turn, bench, placement, &cases)?;
        let (count, ranks) = (counted(cases.len(), "case"), counted(placement.ranks, "rank"));
        self.progress.launching(format!(
            "{}, repeat {} of {}: {count} on {ranks}",
            turn.name, turn.repeat, self.plan.repeats
        ));
        self.launches += 1;
        let mission =
            Mission { placement, cases, awareness: awareness.clone(), number: self.launches };
        let mut flight = Flight::start(self.hangar, bench, mission)?;
        let mut source = None;
        loop {
            let (outcomes, end) = flight.poll()?;
            if source.is_none() && (!outcomes.is_empty() || end.is_some()) {
                source = Some(self.enter(turn, bench, &flight, &awareness)?);
            }
            self.store(
                turn,
                source.as_ref(),
                outcomes
                    .into_iter()
                    .map(|(position, outcome)| (indices[position], outcome))
                    .collect(),
            )?;
            let current = flight.current.map(|position| indices[position]);
            current.iter().for_each(|&case| {
                self.progress.measuring(format!("{} {}", turn.name, self.plan.cases[case]))
            });
            match end {
                None => {}
                Some(End::Failed(fault)) => {
                    return self.blame(turn, source.as_ref(), placement, indices, current, fault);
                }
                Some(End::Unclean(UncleanEnd { cause, reason })) => {
                    self.standings[turn.mpi].forgive(placement);
                    self.progress.say(format!("{}: {reason}", turn.name));
                    let launch = source.expect("stored with its outcomes").launch;
                    return self
                        .database
                        .write(|writer| writer.launch_fault(launch, cause, &reason));
                }
                Some(End::Complete | End::Stopped) => {
                    self.standings[turn.mpi].forgive(placement);
                    return Ok(());
                }
            }
        }
    }

    /// Stores a launch and its provenance, unless its library is not the run's.
    fn enter(
        &mut self,
        turn: Turn,
        bench: &Bench,
        flight: &Flight,
        awareness: &BTreeMap<Backend, Awareness>,
    ) -> Result<Source> {
        let (standing, mut known) = (&mut self.standings[turn.mpi], Vec::new());
        if let Some(hello) = &flight.hello {
            standing.admit_library(turn.name, hello)?;
            if facts::binding_was_ignored(hello, &flight.request)
                && !std::mem::replace(&mut standing.warned_of_binding, true)
            {
                self.progress.say(format!("warning: {}: the launcher did not bind each rank to one core, so times may vary more", turn.name));
            }
            known = facts::of(hello, &flight.request, &bench.tools, awareness);
        }
        let launch =
            self.database.write(|writer| writer.launch(self.run, &flight.launch, &known))?;
        Ok(Source {
            launch,
            hello: flight.hello.clone(),
            crowded: flight.request.crowding == Crowding::Yes,
            lacks_shared_memory: flight.hello.as_ref().is_some_and(|hello| {
                lacks_shared_memory(hello, &read_log(flight.launch.log.as_ref()))
            }),
        })
    }

    fn blame(
        &mut self,
        turn: Turn,
        source: Option<&Source>,
        placement: Placement,
        launched: &[usize],
        current: Option<usize>,
        fault: Fault,
    ) -> Result<()> {
        let (failure, left) = (&fault.failure, self.missing(turn, launched.iter().copied()));
        let standing = &mut self.standings[turn.mpi];
        match fault.reach {
            Reach::Run => bail!("{}; all that was stored before is intact", failure.reason),
            Reach::Case => {
                standing.forgive(placement);
                self.store(turn, source, failing(current.as_slice(), failure))
            }
            // It got somewhere, so the rest deserves a launch of its own.
            Reach::Launch if left.len() < launched.len() => {
                standing.forgive(placement);
                Ok(())
            }
            _ if standing.survives(placement, &fault) => {
                self.progress
                    .say(format!("{}: the launch came to nothing; trying once more", turn.name));
                Ok(())
            }
            _ => {
                self.progress.say(format!("{}: {}: {}", turn.name, failure.status, failure.reason));
                self.write(turn, source, failing(&left, failure))
            }
        }
    }

    /// Stores outcomes, and names each case that a launch failed.
    fn store(&mut self, turn: Turn, source: Option<&Source>, outcomes: Outcomes) -> Result<()> {
        for (case, outcome) in outcomes.iter().filter(|_| source.is_some()) {
            if let Outcome::Failed(Failure { status, reason }) = outcome
                && status.failed()
            {
                self.progress
                    .say(format!("{}: {status}: {}: {reason}", turn.name, self.plan.cases[*case]));
            }
        }
        self.write(turn, source, outcomes)
    }

    fn write(&mut self, turn: Turn, source: Option<&Source>, outcomes: Outcomes) -> Result<()> {
        if outcomes.is_empty() {
            return Ok(());
        }
        self.done.extend(outcomes.iter().map(|&(case, _)| (case, turn.mpi, turn.repeat)));
        self.progress.advance(outcomes.len(), source.is_some());
        self.database.write(|writer| {
            outcomes.into_iter().try_for_each(|(case, outcome)| {
                let record = Record::of(&self.plan.cases[case], turn.name, turn.repeat.into());
                writer.record(self.run, &completed(record, source, outcome), true).map(drop)
            })
        })
    }
}
