//! Supervising one launch, from its start to the end of its last process.

use std::time::Duration;

use anyhow::Result;
use halobench_dataset::{Launch, timestamp};
use halobench_model::Placement;
use halobench_model::protocol::Provenance;
use halobench_results::Record;
use jiff::Timestamp;

use super::benchmark::{Benchmark, Event};
use super::diagnosis::Fault;
use super::{RunContext, diagnosis, start_timeout};
use crate::guard::{Guarded, Stopwatch, read_log};
use crate::signals;
use crate::site::{Job, JobState, LaunchRequest, MpiInstall};

/// The interval between polls. It is long, because the runner may share a core with a rank.
const POLL: Duration = Duration::from_millis(200);
/// How many times within one timeout a launch that sends no events is checked for suspension.
const SUSPENSION_CHECKS: u32 = 10;

/// The rows of finished cases, with the index of each case.
pub type Outcomes = Vec<(usize, Vec<Record>)>;

/// How a launch ended.
pub enum LaunchEnd {
    Complete,
    /// Every case has its outcome, but the launch then crashed or hung.
    Unclean(diagnosis::UncleanEnd),
    /// The run must stop. The case that was running gets no row, so `resume` will measure it.
    Stopped,
    Failed(Fault),
}

/// A launch in progress. Dropping it ends its processes and cleans up the benchmark's files.
pub struct RunningLaunch<'a> {
    context: &'a RunContext,
    install: &'a MpiInstall,
    placement: Placement,
    pub request: LaunchRequest,
    /// The launch as it is stored in the database.
    pub launch: Launch,
    /// The provenance that the ranks reported. None until that event arrives.
    pub reported: Option<Provenance>,
    /// The index, within this launch, of the case that is running.
    pub current: Option<usize>,
    finished: Vec<bool>,
    /// The time since the last event, or since the job was last seen suspended.
    since_last_event: Stopwatch,
    suspension_checks: u32,
    /// Whether the job was seen to be suspended during this launch.
    pub was_suspended: bool,
    guarded: Guarded,
    benchmark: Box<dyn Benchmark + 'a>,
}

impl<'a> RunningLaunch<'a> {
    /// Starts `benchmark` under the launcher. The log gets the first free number from `number` up.
    pub fn start(
        context: &'a RunContext,
        install: &'a MpiInstall,
        placement: Placement,
        number: usize,
        mut benchmark: Box<dyn Benchmark + 'a>,
    ) -> Result<Self> {
        let (request, _) = context.allocation.request(placement, &install.tools);
        let log = context.new_log(&install.tools.name, number)?;
        let program = benchmark.prepare(&log, &request)?;
        let launch = Launch {
            mpi: install.tools.name.clone(),
            started: timestamp(Timestamp::now()),
            command: program.line(),
            log: log.display().to_string(),
        };
        signals::take_continued();
        let mut guarded = Guarded::start(&program, &log, context.lock.as_ref())?;
        guarded.output.take().into_iter().for_each(|output| benchmark.read_output(output));
        Ok(Self {
            context,
            install,
            placement,
            request,
            launch,
            reported: None,
            current: None,
            finished: vec![false; benchmark.case_count()],
            since_last_event: Stopwatch::start(),
            suspension_checks: 0,
            was_suspended: false,
            guarded,
            benchmark,
        })
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        self.benchmark.take_notes()
    }

    /// Waits for up to `POLL`, and returns the outcomes that are new since the last call. Once the
    /// launch is over and its processes are gone, it also returns how the launch ended.
    pub fn poll(&mut self) -> Result<(Outcomes, Option<LaunchEnd>)> {
        let exit = self.guarded.wait(POLL);
        let stopping = self.context.stop.reason().is_some();
        if stopping {
            self.guarded.stop();
        }
        self.was_suspended |= signals::take_continued();
        let mut outcomes = Vec::new();
        for event in self.benchmark.events(exit)? {
            self.restart_timeout();
            match event {
                Event::Provenance(reported) => {
                    let fault =
                        diagnosis::check_world(&reported, self.placement, &self.install.tools);
                    self.reported = Some(*reported);
                    if let Some(fault) = fault {
                        self.guarded.stop();
                        return Ok((Vec::new(), Some(LaunchEnd::Failed(fault))));
                    }
                }
                Event::Started(index) => self.current = Some(index),
                Event::Finished(index, outcome)
                    if self.reported.is_some() && self.current == Some(index) =>
                {
                    (self.current, self.finished[index]) = (None, true);
                    outcomes.push((index, outcome));
                }
                Event::Finished(..) => {}
            }
        }

        if let Some(error) = self.benchmark.unreadable_event() {
            let fault =
                diagnosis::of_unreadable_event(self.current.is_some(), error, &self.launch.log);
            self.guarded.stop();
            return Ok((outcomes, Some(LaunchEnd::Failed(fault))));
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
            // A program that has failed with a reason of its own may well exit with an error.
            () if complete
                && (exit == Ok(0)
                    || self.benchmark.is_program()
                    || self.context.stop.reason().is_some()) =>
            {
                LaunchEnd::Complete
            }
            () if complete => LaunchEnd::Unclean(diagnosis::of_unclean_end(exit, &log(), path)),
            () if self.context.stop.reason().is_some() => LaunchEnd::Stopped,
            () if self.benchmark.is_program() => {
                LaunchEnd::Failed(diagnosis::diagnose_program(exit, &log(), path))
            }
            () => {
                let stage = diagnosis::Stage::of(self.reported.is_some(), self.current.is_some());
                LaunchEnd::Failed(diagnosis::diagnose_exit(stage, exit, &log(), path))
            }
        };
        Ok((outcomes, Some(end)))
    }

    fn is_complete(&self) -> bool {
        self.reported.is_some() && self.finished.iter().all(|&done| done)
    }

    fn restart_timeout(&mut self) {
        (self.since_last_event, self.suspension_checks) = (Stopwatch::start(), 0);
    }

    /// Whether the launch has sent no event for `limit`. A suspended job is not hung, so its
    /// timeout starts again. Checking for suspension disturbs the ranks a little, so it is done
    /// only a few times, and only after a long wait for an event.
    fn has_timed_out(&mut self, limit: Duration) -> bool {
        let since_last_event = self.since_last_event.elapsed();
        if since_last_event >= limit / SUSPENSION_CHECKS * (self.suspension_checks + 1) {
            self.suspension_checks += 1;
            if self.guarded.is_suspended() || job_is_suspended() {
                self.was_suspended = true;
                self.restart_timeout();
                return false;
            }
        }
        since_last_event >= limit
    }

    /// Waits for the launch to end, and returns all its outcomes at once. This is for probes, whose
    /// outcomes are not stored.
    pub fn finish(&mut self) -> Result<(Vec<Record>, LaunchEnd)> {
        let mut all = Vec::new();
        loop {
            let (outcomes, end) = self.poll()?;
            all.extend(outcomes.into_iter().flat_map(|(_, rows)| rows));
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

/// Under `salloc` the runner keeps running on the login node while the scheduler stops the ranks,
/// so it would not notice without asking.
fn job_is_suspended() -> bool {
    Job::current().and_then(|job| job.scheduler.state(&job.id)) == Some(JobState::Suspended)
}
