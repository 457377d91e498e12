//! One launch, from its job file to the end of its last process.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_model::protocol::{Awareness, Event, Hello, Job, Outcome, VERSION};
use halobench_model::{Backend, Case};
use halobench_results::{Launch, timestamp};
use jiff::Timestamp;

use super::deadline::slurm_job_is_suspended;
use super::diagnosis::{self, Fault};
use super::events::EventReader;
use super::schedule::Placement;
use super::{Bench, Hangar, start_timeout};
use crate::guard::{Guarded, Stopwatch, read_log};
use crate::mpi::launcher::{Crowding, Request};

/// The runner may share a core with a rank, so it looks rarely.
const POLL: Duration = Duration::from_millis(200);
/// How often within a timeout a silent launch is checked for having been suspended.
const SUSPENSION_CHECKS: u32 = 10;

pub struct Mission {
    pub placement: Placement,
    pub cases: Vec<Case>,
    pub awareness: BTreeMap<Backend, Awareness>,
    /// Where to begin looking for a free number for the log.
    pub number: usize,
}

/// Each with the index of its case.
pub type Outcomes = Vec<(usize, Outcome)>;

pub enum End {
    Complete,
    /// Every case has its outcome, but the launch then crashed or hung.
    Unclean(diagnosis::UncleanEnd),
    /// The run must stop. The case under way is nobody's fault, and stays unmeasured.
    Stopped,
    Failed(Fault),
}

pub struct Flight<'a> {
    hangar: &'a Hangar,
    bench: &'a Bench,
    placement: Placement,
    pub request: Request,
    pub launch: Launch,
    pub hello: Option<Hello>,
    /// The index of the case under way.
    pub current: Option<usize>,
    finished: Vec<bool>,
    /// Since the last event, or since the job was last seen suspended.
    silence: Stopwatch,
    suspension_checks: u32,
    guarded: Guarded,
    events: EventReader,
    job: PathBuf,
}

impl<'a> Flight<'a> {
    pub fn start(hangar: &'a Hangar, bench: &'a Bench, mission: Mission) -> Result<Self> {
        let Mission { placement, cases, awareness, number } = mission;
        let (request, _) = hangar.venue.request(placement, &bench.tools);
        let log = hangar.new_log(&bench.tools.name, number)?;
        let (job_path, events) = (log.with_extension("job"), log.with_extension("events"));
        let finished = vec![false; cases.len()];
        let job = Job {
            version: VERSION,
            events: events.clone(),
            ranks: placement.ranks,
            env: bench.tools.entry.env.clone(),
            oversubscribe: hangar.oversubscribe,
            oversubscribed: request.crowding == Crowding::Yes,
            awareness,
            timeout_s: hangar.timeout.as_secs_f64(),
            cases,
        };
        let written =
            fs::write(&job_path, serde_json::to_vec(&job)?).and_then(|()| fs::write(&events, ""));
        written.with_context(|| format!("cannot write {}", job_path.display()))?;

        let program = bench.program(&request, placement.threads, job.cases.iter(), &job_path);
        let launch = Launch {
            mpi: bench.tools.name.clone(),
            started: timestamp(Timestamp::now()),
            command: program.line(),
            log: log.display().to_string(),
        };
        let guarded = Guarded::start(&program, &log, hangar.lock.as_ref())?;
        Ok(Self {
            hangar,
            bench,
            placement,
            request,
            launch,
            hello: None,
            current: None,
            finished,
            silence: Stopwatch::start(),
            suspension_checks: 0,
            guarded,
            events: EventReader::new(events),
            job: job_path,
        })
    }

    /// Sleeps a moment. Gives the outcomes that are new, and the end once no process is left.
    pub fn poll(&mut self) -> Result<(Outcomes, Option<End>)> {
        let exit = self.guarded.wait(POLL);
        let stopping = self.hangar.stop.reason().is_some();
        if stopping {
            self.guarded.stop();
        }
        let mut outcomes = Vec::new();
        for event in self
            .events
            .read()
            .with_context(|| format!("cannot read {}", self.events.path.display()))?
        {
            self.restart_timeout();
            match event {
                Event::Hello(hello) => {
                    if let Some(fault) =
                        diagnosis::of_hello(&hello, self.placement, &self.bench.tools)
                    {
                        self.guarded.stop();
                        self.hello = Some(*hello);
                        return Ok((Vec::new(), Some(End::Failed(fault))));
                    }
                    self.hello = Some(*hello);
                }
                Event::Started(index) => {
                    self.current = Some(index).filter(|&index| index < self.finished.len())
                }
                Event::Finished(index, outcome)
                    if self.hello.is_some() && self.current == Some(index) =>
                {
                    (self.current, self.finished[index]) = (None, true);
                    outcomes.push((index, *outcome));
                }
                Event::Finished(..) => {}
            }
        }

        let complete = self.hello.is_some() && self.finished.iter().all(|&done| done);
        let timeout = self.hangar.timeout;
        let patience = if self.current.is_some() { timeout } else { start_timeout(timeout) };
        if !stopping && exit.is_none() && !self.has_timed_out(patience) {
            return Ok((outcomes, None));
        }
        self.guarded.stop();
        let log = || read_log(self.launch.log.as_ref());
        let end = match () {
            () if complete && (exit == Some(0) || self.hangar.stop.reason().is_some()) => {
                End::Complete
            }
            () if complete => End::Unclean(diagnosis::of_unclean_end(
                exit.ok_or(patience),
                &log(),
                &self.launch.log,
            )),
            () if self.hangar.stop.reason().is_some() => End::Stopped,
            () => {
                let stage = diagnosis::Stage::of(self.hello.is_some(), self.current.is_some());
                End::Failed(diagnosis::of_end(
                    stage,
                    exit.ok_or(patience),
                    &log(),
                    &self.launch.log,
                ))
            }
        };
        Ok((outcomes, Some(end)))
    }

    fn restart_timeout(&mut self) {
        (self.silence, self.suspension_checks) = (Stopwatch::start(), 0);
    }

    /// A suspended job is not hung: its time starts anew. Looking for that disturbs the ranks a
    /// little, so it is done only a few times, and only in a long silence.
    fn has_timed_out(&mut self, patience: Duration) -> bool {
        let silence = self.silence.elapsed();
        if silence >= patience / SUSPENSION_CHECKS * (self.suspension_checks + 1) {
            self.suspension_checks += 1;
            if self.guarded.is_suspended() || slurm_job_is_suspended() {
                self.restart_timeout();
                return false;
            }
        }
        silence >= patience
    }

    /// Waits for the end, for a launch whose outcomes are not stored.
    pub fn finish(&mut self) -> Result<(Vec<Outcome>, End)> {
        let mut all = Vec::new();
        loop {
            let (outcomes, end) = self.poll()?;
            all.extend(outcomes.into_iter().map(|(_, outcome)| outcome));
            if let Some(end) = end {
                return Ok((all, end));
            }
        }
    }
}

impl Drop for Flight<'_> {
    /// The job of a launch that went wrong stays, so that its command can be run again by hand.
    fn drop(&mut self) {
        self.guarded.stop();
        let _ = fs::remove_file(&self.events.path);
        if self.hello.is_some() && self.finished.iter().all(|&done| done) {
            let _ = fs::remove_file(&self.job);
        }
    }
}
