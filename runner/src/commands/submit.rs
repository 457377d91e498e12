//! `submit`: submits a whole run as one Slurm job.

use std::path;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Shared;
use super::arguments::{RunOptions, SuiteChoice};
use crate::exit::Exit;
use crate::output::{make_folder, note, print};
use crate::site::{MpiInstall, batch_script, missing_resource_warnings, run_sbatch};

#[derive(Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    /// A name for this run, for `compare --by label`
    #[arg(long)]
    label: Option<String>,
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
    let (suite, mut site) = (args.choice.load()?, shared.site()?);
    site.complete(&args.choice.mpis.mpi)?;
    let logs = shared.log_folder("")?.components().collect::<path::PathBuf>();
    let script = batch_script(&suite.name, &suite.cases, &site, &logs)?;
    missing_resource_warnings(&suite.cases, &site)
        .for_each(|omission| note(format!("warning: {omission}")));
    if args.print {
        return print(script).map(|()| Exit::Success);
    }
    let sbatch = which::which("sbatch")
        .context("sbatch was not found; submit from a Slurm login node, or use `halobench run`")?;
    drop(shared.create()?);
    make_folder(&logs)?;
    // The workers are built before submitting, because compute nodes seldom have a network or a
    // compiler.
    let prepare = |(name, entry): (&String, _)| {
        MpiInstall::prepare(name, entry)
            .inspect_err(|error| note(format!("{name}: {error:#}")))
            .ok()
    };
    ensure!(
        site.mpi.iter().filter_map(prepare).count() > 0,
        "no MPI is ready, so nothing was submitted"
    );

    run_sbatch(&sbatch, &script, &logs, args.wait).map(Exit::Forwarded)
}
