//! `submit`: submits a whole run as one batch job.

use std::{path, process};

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_model::Key;
use jiff::Timestamp;

use super::Shared;
use super::arguments::{RunOptions, SuiteChoice, any_key};
use crate::execute::{ProgramBuild, StopTime};
use crate::exit::Exit;
use crate::output::{make_folder, note, print};
use crate::site::{
    MpiInstall, batch_script, missing_resource_warnings, scheduler_for, submit_script,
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
    /// Wait for the job, show its output, and exit as it did
    #[arg(long, conflicts_with = "print")]
    wait: bool,
    /// Print the batch script, and submit nothing
    #[arg(long)]
    print: bool,
}

pub fn submit(shared: &Shared, args: &SubmitArgs) -> Result<Exit> {
    let (suite, site) = args.choice.load_for(shared, &args.over)?;
    let command = if args.over.is_empty() { "run" } else { "tune" };
    let logs = shared.log_folder("")?.components().collect::<path::PathBuf>();
    let builds =
        logs.join(format!("builds-{:.0}-{}", Timestamp::now(), process::id()).replace(':', ""));
    let is_built_here =
        !args.print && suite.programs.values().any(|program| program.build.is_some());
    let script = batch_script(command, &suite, &site, &logs, is_built_here.then_some(&builds))?;
    missing_resource_warnings(&suite.cases, &site)
        .for_each(|omission| note(format!("warning: {omission}")));
    if args.print {
        return print(script).map(|()| Exit::Success);
    }
    let scheduler = scheduler_for(&site);
    let (name, program) = (scheduler.names().scheduler, scheduler.names().submit_program);
    which::which(program).with_context(|| {
        format!("{program} was not found; submit from a {name} login node, or use `halobench run`")
    })?;
    drop(shared.create()?);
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
        let failed = Vec::from_iter(failed.map(|build| Some(build.name)));
        suite.cases.iter().find(|case| !failed.contains(&case.program.get()))
    };
    ensure!(
        site.mpi.iter().filter_map(prepare).count() > 0,
        "no MPI is ready, so nothing was submitted"
    );

    submit_script(scheduler, &script, &logs, args.wait).map(Exit::Forwarded)
}
