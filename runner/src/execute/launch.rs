//! Supervising one launch, from its start to the end of its last process.

use std::time::Duration;

use anyhow::Result;
use halobench_model::Placement;
use halobench_model::protocol::{Event, Outcome, Provenance};
use halobench_results::{Launch, timestamp};
use jiff::Timestamp;

use super::benchmark::Benchmark;
use super::deadline::slurm_job_is_suspended;
use super::diagnosis::Fault;
use super::{RunContext, diagnosis, start_timeout};
use crate::guard::{Guarded, Stopwatch, read_log};
use crate::site::{MpiInstall, Request};

/// The runner may share a core with a rank, so it looks rarely.
const POLL: Duration = Duration::from_millis(200);
/// How often within a timeout a silent launch is checked for having been suspended.
const SUSPENSION_CHECKS: u32 = 10;

/// Each with the index of its case.
pub type Outcomes = Vec<(usize, Outcome)>;

pub enum LaunchEnd {
    Complete,
    /// Every case has its outcome, but the launch then crashed or hung.
    Unclean(diagnosis::UncleanEnd),
    /// The run must stop. The case under way is nobody's fault, and stays unmeasured.
    Stopped,
    Failed(Fault),
}

pub struct RunningLaunch<'a> {
    context: &'a RunContext,
    install: &'a MpiInstall,
    placement: Placement,
    pub request: Request,
    pub launch: Launch,
    pub reported: Option<Provenance>,
    /// The index of the case under way.
    pub current: Option<usize>,
    finished: Vec<bool>,
    /// Since the last event, or since the job was last seen suspended.
    silence: Stopwatch,
    suspension_checks: u32,
    guarded: Guarded,
    benchmark: Box<dyn Benchmark + 'a>,
}

impl<'a> RunningLaunch<'a> {
    /// The log gets the first free number from `number` up.
    pub fn start(
        context: &'a RunContext,
        install: &'a MpiInstall,
        placement: Placement,
        number: usize,
        mut benchmark: Box<dyn Benchmark + 'a>,
    ) -> Result<Self> {
        let (request, _) = context.allocation.request(placement, &install.tools);
        let log = context.new_log(&install.tools.name, number)?;
        let program = install.launch(&request, &benchmark.prepare(&log, &request)?);
        let launch = Launch {
            mpi: install.tools.name.clone(),
            started: timestamp(Timestamp::now()),
            command: program.line(),
            log: log.display().to_string(),
        };
        let guarded = Guarded::start(&program, &log, context.lock.as_ref())?;
        Ok(Self {
            context,
            install,
            placement,
            request,
            launch,
            reported: None,
            current: None,
            finished: vec![false; benchmark.case_count()],
            silence: Stopwatch::start(),
            suspension_checks: 0,
            guarded,
            benchmark,
        })
    }

    /// Sleeps a moment. Gives the outcomes that are new, and the end once no process is left.
    pub fn poll(&mut self) -> Result<(Outcomes, Option<LaunchEnd>)> {
        let exit = self.guarded.wait(POLL);
        let stopping = self.context.stop.reason().is_some();
        if stopping {
            self.guarded.stop();
        }
        let mut outcomes = Vec::new();
        for event in self.benchmark.events()? {
            self.restart_timeout();
            match event {
                Event::Provenance(reported) => {
                    let fault =
                        diagnosis::of_provenance(&reported, self.placement, &self.install.tools);
                    self.reported = Some(*reported);
                    if let Some(fault) = fault {
                        self.guarded.stop();
                        return Ok((Vec::new(), Some(LaunchEnd::Failed(fault))));
                    }
                }
                Event::Started(index) => {
                    self.current = Some(index).filter(|&index| index < self.finished.len())
                }
                Event::Finished(index, outcome)
                    if self.reported.is_some() && self.current == Some(index) =>
                {
                    (self.current, self.finished[index]) = (None, true);
                    outcomes.push((index, *outcome));
                }
                Event::Finished(..) => {}
            }
        }

        let complete = self.is_complete();
        let timeout = self.context.timeout;
        let limit = if self.current.is_some() { timeout } else { start_timeout(timeout) };
        if !stopping && exit.is_none() && !self.has_timed_out(limit) {
            return Ok((outcomes, None));
        }
        self.guarded.stop();
        let (exit, path) = (exit.ok_or(limit), &self.launch.log);
        let log = || read_log(path.as_ref());
        let end = match () {
            () if complete && (exit == Ok(0) || self.context.stop.reason().is_some()) => {
                LaunchEnd::Complete
            }
            () if complete => LaunchEnd::Unclean(diagnosis::of_unclean_end(exit, &log(), path)),
            () if self.context.stop.reason().is_some() => LaunchEnd::Stopped,
            () => {
                let stage = diagnosis::Stage::of(self.reported.is_some(), self.current.is_some());
                LaunchEnd::Failed(diagnosis::of_end(stage, exit, &log(), path))
            }
        };
        Ok((outcomes, Some(end)))
    }

    fn is_complete(&self) -> bool {
        self.reported.is_some() && self.finished.iter().all(|&done| done)
    }

    fn restart_timeout(&mut self) {
        (self.silence, self.suspension_checks) = (Stopwatch::start(), 0);
    }

    /// A suspended job is not hung: its time starts anew. Looking for that disturbs the ranks a
    /// little, so it is done only a few times, and only in a long silence.
    fn has_timed_out(&mut self, limit: Duration) -> bool {
        let silence = self.silence.elapsed();
        if silence >= limit / SUSPENSION_CHECKS * (self.suspension_checks + 1) {
            self.suspension_checks += 1;
            if self.guarded.is_suspended() || slurm_job_is_suspended() {
                self.restart_timeout();
                return false;
            }
        }
        silence >= limit
    }

    /// Waits for the end, for a launch whose outcomes are not stored.
    pub fn finish(&mut self) -> Result<(Vec<Outcome>, LaunchEnd)> {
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

impl Drop for RunningLaunch<'_> {
    fn drop(&mut self) {
        self.guarded.stop();
        self.benchmark.clean_up(self.is_complete());
    }
}
