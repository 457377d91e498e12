//! Measures the rows that a stored run is missing. `run` and `resume` both do this; `run` only
//! stores a new plan first.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use halobench_dataset::{Adaptive, Dataset, Plan, Run};
use halobench_model::Key;
use halobench_model::protocol::USUAL_SAMPLING;
use halobench_results::Database;

use super::executor::Executor;
use super::lock::Lock;
use super::recorder::Recorder;
use super::{Deadline, RunContext, Settings, StopTime};
use crate::output::{make_folder, note};
use crate::schedule::{
    AdaptiveScheduler, Bisect, FixedScheduler, RaceAlgorithms, RaceCandidates, Scheduler,
    SettlePoints, Status,
};
use crate::site::Allocation;
use crate::suite::Presentation;

/// A run that is in the database, with the plan and the settings needed to measure it.
pub struct StoredRun {
    pub run: Rc<Run>,
    pub plan: Plan,
    pub settings: Settings,
    pub retry_failed: bool,
}

fn ending(Status { adaptive, summary, .. }: &Status) -> String {
    let time = humantime::format_duration(Duration::from_secs(adaptive.spent_s.ceil() as u64));
    match adaptive.spent_s >= adaptive.budget_s {
        true => format!("the budget is spent after {time}: {summary}"),
        false => format!("finished in {time}: {summary}"),
    }
}

impl StoredRun {
    /// Launches until no row is missing or the run must stop. The launches' logs go into `logs`.
    pub fn measure(
        &self,
        database: &mut Database,
        logs: PathBuf,
        deadline: Option<&Deadline>,
    ) -> Result<()> {
        let Self { run, plan, settings, retry_failed } = self;
        let (lock, oversubscribe) =
            (Lock::for_measuring(database.path(), run.id)?, settings.site.oversubscribe);
        // The progress is read under the lock, because another process may just have advanced the run, or deleted it.
        let adaptive = database.run(run.id)?.adaptive.clone();
        let context = RunContext {
            folder: logs,
            lock: Some(lock.file.try_clone()?),
            allocation: Allocation::here(oversubscribe),
            oversubscribe,
            patterns: settings.patterns.clone().unwrap_or_default(),
            sampling: settings.sampling.unwrap_or(USUAL_SAMPLING),
            timeout: settings.timeout,
            stop: StopTime::new(deadline),
        };
        make_folder(&context.folder)?;
        let is_finished = adaptive.as_ref().is_some_and(|run| run.missing_rows == 0);
        if is_finished && !retry_failed {
            return Ok(());
        }
        let mut scheduler = self.scheduler(adaptive)?;
        let recorder = Recorder::new(database, run, &plan.cases, settings, *retry_failed)?;
        let resuming = match settings.profiler {
            Some(_) => "`halobench capture` starts it again".into(),
            None => format!("`halobench resume {}` goes on with it", run.id),
        };
        let ended = Executor::new(&context, settings, plan, recorder)?.run(&mut *scheduler);
        ended.with_context(|| format!("run {} stopped early ({resuming})", run.id))?;
        if database.status_counts(run.id)?.missing > 0 {
            let reason = context.stop.reason().unwrap_or("there is too little room here");
            note(format!("{reason}: run {} is unfinished; {resuming}", run.id));
        } else {
            scheduler.status().into_iter().for_each(|status| note(ending(status)));
        }
        Ok(())
    }

    fn scheduler(&self, adaptive: Option<Adaptive>) -> Result<Box<dyn Scheduler + '_>> {
        let (Plan { cases, repeats, suite_text, .. }, seed, mpis) =
            (&self.plan, self.settings.seed, self.settings.mpi_names());
        Ok(match adaptive {
            None => Box::new(FixedScheduler::new(cases, mpis.len(), *repeats, seed)),
            Some(adaptive) if adaptive.bisection.is_some() => {
                Box::new(AdaptiveScheduler::new(Bisect, cases, &mpis, seed, adaptive))
            }
            Some(adaptive) if adaptive.over.is_empty() => {
                let baselines = Presentation::of_stored(suite_text)?
                    .baselines(&mpis, cases.iter().flat_map(|case| case.open.iter().cloned()));
                Box::new(AdaptiveScheduler::new(
                    SettlePoints { baselines },
                    cases,
                    &mpis,
                    seed,
                    adaptive,
                ))
            }
            Some(adaptive) if adaptive.rule_race.is_some() => {
                let catalog = |mpi: &str| self.settings.catalogs.as_ref()?.get(mpi);
                let limits = move |mpi: &str, op| catalog(mpi)?.rule_limits(op).ok();
                Box::new(AdaptiveScheduler::new(
                    RaceAlgorithms { limits },
                    cases,
                    &mpis,
                    seed,
                    adaptive,
                ))
            }
            Some(adaptive) => {
                let over = adaptive.over.iter().map(|name| Key::any(name)).collect();
                Box::new(AdaptiveScheduler::new(
                    RaceCandidates { over },
                    cases,
                    &mpis,
                    seed,
                    adaptive,
                ))
            }
        })
    }
}
