//! `submit`: submits a whole run as one batch job.

use std::collections::HashSet;
use std::{path, process};

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_dataset::Dataset;
use halobench_model::Key;
use halobench_results::secrets::mask;
use jiff::Timestamp;

use super::Shared;
use super::arguments::{RunOptions, SuiteChoice, any_key};
use crate::execute::{ProgramBuild, Settings, StopTime};
use crate::exit::Exit;
use crate::output::{make_folder, note, print};
use crate::site::{
    Job, MpiInstall, batch_script, missing_resource_warnings, scheduler_for, submit_script,
};

#[derive(Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    /// A name for this run, for `compare --by label`
    #[arg(long)]
    label: Option<String>,
    /// Run `tune` over these keys, in place of `run`
    #[arg(long, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    over: Vec<Key>,
    #[command(flatten)]
    options: RunOptions,
    /// Wait for the job, show its output, and fail unless it stored a whole, successful run
    #[arg(long, conflicts_with = "print")]
    wait: bool,
    /// Print the batch script, and submit nothing
    #[arg(long)]
    print: bool,
}

/// What the database lacks of a successful run by `job`. A scheduler reports success for a job that
/// was cancelled before it began. Job ids come again, so the `earlier` runs do not count.
fn shortfall(shared: &Shared, job: &Job, earlier: &HashSet<i64>) -> Result<Option<String>> {
    let database = shared.read()?;
    // PBS adds its server's name, in a long or a short form.
    let is_own = |id: String| id.split('.').next() == job.id.split('.').next();
    for run in database.runs()?.iter().rev().filter(|run| !earlier.contains(&run.id)) {
        if Settings::of_run(&database, run.id)?
            .and_then(|settings| settings.job)
            .is_some_and(is_own)
        {
            let counts = database.status_counts(run.id)?;
            let id = run.id;
            return Ok(match counts.missing {
                _ if counts.is_success() => None,
                0 => Some(format!("its run {id} has failures, or measured nothing")),
                _ => Some(format!(
                    "its run {id} is unfinished; `halobench resume {id}` goes on with it"
                )),
            });
        }
    }
    Ok(Some("it stored no run".into()))
}

pub fn submit(shared: &Shared, args: &SubmitArgs) -> Result<Exit> {
    let (suite, site) = args.choice.load_for(shared, &args.over, false)?;
    args.choice.warn_of_idle_budget(&suite);
    let command = if args.over.is_empty() { "run" } else { "tune" };
    let logs = shared.log_folder("")?.components().collect::<path::PathBuf>();
    let builds =
        logs.join(format!("builds-{:.0}-{}", Timestamp::now(), process::id()).replace(':', ""));
    let is_built_here =
        !args.print && suite.programs.values().any(|program| program.build.is_some());
    let script = batch_script(command, &suite, &site, &logs, is_built_here.then_some(&builds))?;
    missing_resource_warnings(&suite, &site)
        .for_each(|omission| note(format!("warning: {omission}")));
    if args.print {
        let masked = mask(&script);
        if masked != script {
            note(
                "warning: a secret in the script is masked here; `submit` hands the scheduler its value",
            );
        }
        return print(masked).map(|()| Exit::Success);
    }
    let (scheduler, _) = scheduler_for(&site.batch);
    let (name, program) = (scheduler.names().scheduler, scheduler.names().submit_program);
    which::which(program).with_context(|| {
        format!("{program} was not found; submit from a {name} login node, or use `halobench run`")
    })?;
    // An existing database is only read, since a job on another node may be writing to it.
    let database = if shared.database_path().exists() { shared.read() } else { shared.create() };
    let earlier = HashSet::from_iter(database?.runs()?.iter().map(|run| run.id));
    make_folder(&logs)?;
    // The workers and programs are built before submitting, because compute nodes seldom have a
    // network or a compiler.
    let prepare = |(name, entry): (&String, _)| {
        let report = |error: &anyhow::Error| note(format!("{name}: {error:#}"));
        let install = MpiInstall::prepare(name, entry).inspect_err(report).ok()?;
        let needed = ProgramBuild::needed(&suite.cases, &suite.programs, &install.tools, &builds);
        let failed = needed
            .iter()
            .filter(|build| build.run(&StopTime::default()).inspect_err(report).is_err());
        let failed = Vec::from_iter(failed.map(|build| &build.folder));
        let build_of = |case| ProgramBuild::of(case, &suite.programs, &install.tools, &builds);
        suite
            .cases
            .iter()
            .find(|case| build_of(case).is_none_or(|build| !failed.contains(&&build.folder)))
    };
    ensure!(
        site.mpi.iter().filter_map(prepare).count() > 0,
        "no MPI is ready, so nothing was submitted"
    );

    let (job, status) = submit_script(scheduler, &script, &logs, args.wait)?;
    let Some(shortfall) =
        args.wait.then(|| shortfall(shared, &job, &earlier)).transpose()?.flatten()
    else {
        return Ok(Exit::Forwarded(status));
    };
    let ending = job.scheduler.ending(&job.id).map(|ending| format!(" ({ending})"));
    note(format!("error: job {} has ended{}, and {shortfall}", job.id, ending.unwrap_or_default()));
    Ok(Exit::Forwarded(status.max(1)))
}
