//! `resume`: measures the rows that an unfinished run is missing.

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_dataset::{Adaptive, Dataset, Run};
use halobench_model::Status;

use super::arguments::RunOptions;
use super::run::measure_and_show;
use super::{Printing, Shared, selection};
use crate::execute::{Settings, StoredRun};
use crate::exit::Exit;
use crate::output::note;
use crate::signals;
use crate::site::default_machine;

#[derive(Args)]
pub struct ResumeArgs {
    /// A run's number or label [default: the latest unfinished run]
    run: Option<String>,
    /// Try again the rows that are wrong, crashed, timed out or skipped
    #[arg(long)]
    retry_failed: bool,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    printing: Printing,
}

/// A bisection that has spent its budget without an answer gets as much time again.
fn renewed_search(spent: &Adaptive) -> Option<Adaptive> {
    (!spent.bisection.as_ref()?.step.is_final() && spent.spent_s >= spent.budget_s)
        .then(|| Adaptive { budget_s: 2.0 * spent.spent_s, missing_rows: 1, ..spent.clone() })
}

pub fn resume(shared: &Shared, args: &ResumeArgs) -> Result<Exit> {
    let site = shared.site()?;
    signals::watch()?;
    let mut database = shared.open_to_write()?;
    let mut run = selection::one_run(&database, args.run.as_deref())?;
    let latest_will_do = args.run.is_some()
        || (args.retry_failed && database.status_counts(run.id)?.count(Status::failed) > 0);
    for earlier in database.runs()?.into_iter().rev().filter(|_| !latest_will_do) {
        let is_open = earlier.adaptive.as_ref().and_then(renewed_search).is_some();
        if is_open || database.status_counts(earlier.id)?.missing > 0 {
            run = earlier;
            break;
        }
    }

    let plan = database
        .plan(run.id)?
        .with_context(|| format!("run {} was imported, and has no plan to resume", run.id))?;
    let mut settings: Settings =
        serde_json::from_str(&plan.settings).context("the run's settings cannot be read")?;
    let machine =
        site.machine.clone().or(settings.site.machine.clone()).unwrap_or_else(default_machine);
    let Run { id, machine: first, .. } = &*run;
    ensure!(
        machine == *first,
        "run {id} was measured on {first}, and this is {machine}; resume it there"
    );
    // MPI entries in the site file replace the stored entries of the same name, so that the user
    // can fix a mistake in one and then resume.
    for (name, entry) in &mut settings.site.mpi {
        *entry = site.mpi.get(name).unwrap_or(entry).clone();
    }
    settings.site.file = settings.site.file.filter(|file| file.is_file()).or(site.file);
    settings.site.oversubscribe |= site.oversubscribe;
    if let Some(renewed) = run.adaptive.as_ref().and_then(renewed_search) {
        database.write(|writer| writer.adaptive(run.id, &renewed))?;
    }
    let counts = database.status_counts(run.id)?;
    if counts.missing == 0
        && !(args.retry_failed && counts.count(|status| status != Status::Ok) > 0)
    {
        note(format!("run {} is finished; nothing is missing", run.id));
        // Nothing is launched, so the secrets may be missing.
        drop(settings.unmask());
    } else {
        settings.unmask()?;
    }
    let stored = StoredRun { run, plan, settings, retry_failed: args.retry_failed };
    measure_and_show(shared, &mut database, &stored, &args.options, args.printing)
}
