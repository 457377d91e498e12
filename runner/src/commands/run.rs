//! `run`: stores the plan of a suite, measures it, and shows the result.

use std::env;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use clap::Args;
use halobench_model::Status;
use halobench_results::{Database, Filter, Plan, Run};
use jiff::Timestamp;

use super::arguments::{Format, RunOptions, SuiteChoice};
use super::{Printing, Shared};
use crate::execute::{Settings, StoredRun, wait_for_database};
use crate::exit::Exit;
use crate::output::{file_name, note, print, shell_line};
use crate::present::{publish, results, section};
use crate::signals;
use crate::site::{Allocation, default_machine};

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    /// A name for this run, for `compare --by label`
    #[arg(long)]
    label: Option<String>,
    /// The folder in which `submit` has built the suite's programs
    #[arg(long, hide = true)]
    builds: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(shared: &Shared, args: &RunArgs) -> Result<Exit> {
    let (suite, mut site) = (args.choice.load()?, shared.site()?);
    signals::watch()?;
    site.complete(&args.choice.mpis.mpi)?;
    let mut database = shared.create()?;
    database.when_busy(wait_for_database)?;

    let machine = site.machine.clone().unwrap_or_else(default_machine);
    let run = Run {
        command: Some(shell_line(env::args_os().map(|word| word.to_string_lossy().into_owned()))),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Run::new(&machine, Timestamp::now(), args.label.as_deref(), &suite.name)
    };
    let allocation = Some(Allocation::here(site.oversubscribe));
    let (programs, builds) = (suite.programs, args.builds.clone());
    let settings =
        Settings { site, timeout: suite.timeout, seed: suite.seed, allocation, programs, builds };
    let plan = Plan {
        cases: suite.cases,
        mpis: settings.site.mpi.keys().cloned().collect(),
        repeats: suite.repeats,
        suite_text: suite.text,
        settings: serde_json::to_string(&settings)?,
    };
    let id = database.write(|writer| {
        let (id, _) = writer.run(&run)?;
        writer.plan(id, &plan).map(|()| id)
    })?;
    let stored = StoredRun { run: Rc::new(Run { id, ..run }), plan, settings, retry_failed: false };
    measure_and_show(shared, &mut database, &stored, &args.options, args.printing)
}

/// Measures what `stored` lacks, prints its table, and writes its plots and report.
pub fn measure_and_show(
    shared: &Shared,
    database: &mut Database,
    stored: &StoredRun,
    options: &RunOptions,
    printing: Printing,
) -> Result<Exit> {
    let run = &stored.run;
    let started = file_name(&run.started.replace(':', ""));
    let logs = shared.log_folder(&format!("run-{}-{started}", run.id))?;
    stored.measure(database, logs, options.deadline.as_ref())?;
    let counts = database.status_counts(run.id)?;
    if let Some(signal) = signals::received() {
        return Ok(Exit::Interrupted(signal));
    }
    let groups = database.groups_with_metrics(run, &Filter::default())?;
    let table = || {
        section(
            &results::title(run),
            results::table(&groups, &results::program_metrics(&groups))
                .into_iter()
                .chain([results::headline(run, &counts)]),
        )
    };
    printing.print(
        || Ok([table()].into_iter().chain(results::unmeasured(&groups)).collect()),
        || results::json(database, run, &groups),
    )?;
    if !options.no_report {
        let paths = publish(&shared.out, database, run, &groups)?;
        let listing = paths.iter().map(|path| format!("\n{}", path.display())).collect::<String>();
        if printing.format == Format::Table { print(listing)? } else { note(listing.trim_start()) }
    }

    let measured = counts.count(|status| status == Status::Ok);
    if measured == 0 {
        note("nothing was measured");
    }
    Ok(if measured == 0 || counts.missing > 0 || counts.has_failures() {
        Exit::Failed
    } else {
        Exit::Success
    })
}
