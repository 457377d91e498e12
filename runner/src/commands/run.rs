//! `run` and `resume`.

use std::path::{self, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_model::Status;
use halobench_results::{Database, Filter, Plan, Run};
use jiff::Timestamp;

use super::{SuiteChoice, plot, selection};
use crate::cli::{Format, Printing, Shared};
use crate::exit::Exit;
use crate::output::{file_name, make_folder, note, print, shell_line};
use crate::present::{results, section};
use crate::sweep::venue::{Venue, default_machine};
use crate::sweep::{Conductor, Deadline, Hangar, Settings, Stop, lock_run};
use crate::{mpi, signals};

#[derive(Args)]
pub struct Conduct {
    /// Stop cleanly within a duration (90m), or by a time of day (06:30)
    #[arg(long, value_name = "TIME")]
    pub deadline: Option<Deadline>,
    /// Write neither plots nor the report
    #[arg(long)]
    pub no_report: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    /// A name for this run, for `compare --by label`
    #[arg(long)]
    label: Option<String>,
    #[command(flatten)]
    conduct: Conduct,
    #[command(flatten)]
    printing: Printing,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// A run's number or label [default: the latest unfinished run]
    run: Option<String>,
    /// Try again the rows that are wrong, crashed, timed out or skipped
    #[arg(long)]
    retry_failed: bool,
    #[command(flatten)]
    conduct: Conduct,
    #[command(flatten)]
    printing: Printing,
}

/// A reader with an open transaction may hold a sweep up, but never makes it fail.
fn wait_for_database(attempts: i32) -> bool {
    const PAUSE: Duration = Duration::from_millis(20);
    if attempts == 250 {
        note("waiting for another process to let go of the database");
    }
    thread::sleep(PAUSE);
    signals::received().is_none() || attempts < 100
}

pub fn run(shared: &Shared, args: &RunArgs) -> Result<Exit> {
    let (suite, mut site) = (args.choice.load()?, shared.site()?);
    signals::watch()?;
    mpi::complete(&mut site, &args.choice.mpis.mpi)?;
    let mut database = shared.create()?;
    database.when_busy(wait_for_database)?;

    let machine = site.machine.clone().unwrap_or_else(default_machine);
    let run = Run {
        command: Some(shell_line(env::args_os().map(|word| word.to_string_lossy().into_owned()))),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Run::new(&machine, Timestamp::now(), args.label.as_deref(), &suite.name)
    };
    let venue = Some(Venue::here(site.oversubscribe));
    let settings = Settings { site, timeout: suite.timeout, seed: suite.seed, venue };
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
    let sitting = Sitting { run: Rc::new(Run { id, ..run }), plan, settings, retry_failed: false };
    sitting.hold(shared, &mut database, &args.conduct, args.printing)
}

pub fn resume(shared: &Shared, args: &ResumeArgs) -> Result<Exit> {
    let mended = shared.site()?;
    signals::watch()?;
    let mut database = shared.open()?;
    database.when_busy(wait_for_database)?;
    let mut run = selection::one_run(&database, args.run.as_deref())?;
    let latest_will_do = args.run.is_some()
        || (args.retry_failed && database.tally(run.id)?.count(Status::failed) > 0);
    for earlier in database.runs()?.into_iter().rev().filter(|_| !latest_will_do) {
        if database.tally(earlier.id)?.missing > 0 {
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
        mended.machine.clone().or(settings.site.machine.clone()).unwrap_or_else(default_machine);
    ensure!(
        machine == run.machine,
        "run {} was measured on {}, and this is {machine}; resume it there",
        run.id,
        run.machine
    );
    // A site file replaces the stored entries of the same names, so that a mistake can be mended.
    for (name, entry) in &mut settings.site.mpi {
        *entry = mended.mpi.get(name).unwrap_or(entry).clone();
    }
    settings.site.oversubscribe |= mended.oversubscribe;
    let tally = database.tally(run.id)?;
    if tally.missing == 0 && !(args.retry_failed && tally.count(|status| status != Status::Ok) > 0)
    {
        note(format!("run {} is finished; nothing is missing", run.id));
    }
    Sitting { run, plan, settings, retry_failed: args.retry_failed }.hold(
        shared,
        &mut database,
        &args.conduct,
        args.printing,
    )
}

/// One go at a stored run.
struct Sitting {
    run: Rc<Run>,
    plan: Plan,
    settings: Settings,
    retry_failed: bool,
}

pub fn log_folder(shared: &Shared, name: &str) -> Result<PathBuf> {
    Ok(path::absolute(shared.out.join("logs").join(name))?)
}

impl Sitting {
    fn hold(
        self,
        shared: &Shared,
        database: &mut Database,
        conduct: &Conduct,
        printing: Printing,
    ) -> Result<Exit> {
        let Self { run, plan, settings, retry_failed } = &self;
        let (lock, lock_path) = lock_run(database, run.id)?;
        let hangar = Hangar {
            folder: log_folder(
                shared,
                &format!("run-{}-{}", run.id, file_name(&run.started.replace(':', ""))),
            )?,
            lock: Some(lock),
            venue: Venue::here(settings.site.oversubscribe),
            oversubscribe: settings.site.oversubscribe,
            timeout: settings.timeout,
            stop: Stop::new(conduct.deadline.as_ref()),
        };
        make_folder(&hangar.folder)?;
        let conducted =
            Conductor::new(database, run, plan, settings, &hangar, *retry_failed)?.conduct();
        conducted.with_context(|| {
            format!("run {0} stopped early (`halobench resume {0}` goes on with it)", run.id)
        })?;

        let tally = database.tally(run.id)?;
        if tally.missing > 0 {
            let reason = hangar
                .stop
                .reason()
                .map_or("there is too little room here".into(), |reason| reason.to_string());
            note(format!(
                "{reason}: run {0} is unfinished; `halobench resume {0}` goes on with it",
                run.id
            ));
        } else {
            drop(fs::remove_file(lock_path));
        }
        if let Some(signal) = signals::received() {
            return Ok(Exit::Interrupted(signal));
        }
        let groups = database.groups_with_metrics(run, &Filter::default())?;
        let table = || {
            section(
                &results::title(run),
                results::table(&groups, &[]).into_iter().chain([results::headline(run, &tally)]),
            )
        };
        printing.print(
            || Ok([table()].into_iter().chain(results::troubles(&groups)).collect()),
            || results::json(database, run, &groups),
        )?;
        if !conduct.no_report {
            let paths = plot::publish(shared, database, run, &groups)?;
            let listing =
                paths.iter().map(|path| format!("\n{}", path.display())).collect::<String>();
            if printing.format == Format::Table {
                print(listing)?
            } else {
                note(listing.trim_start())
            }
        }

        let measured = tally.count(|status| status == Status::Ok);
        if measured == 0 {
            note("nothing was measured");
        }
        Ok(if measured == 0 || tally.missing > 0 || tally.has_failures() {
            Exit::Failed
        } else {
            Exit::Fine
        })
    }
}
