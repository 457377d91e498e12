//! `run`: stores the plan of a suite, measures it, and shows the result.

use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use clap::Args;
use halobench_analysis::{Conclusions, Search, Tuning};
use halobench_dataset::{Adaptive, Dataset, Detail, Plan, RuleRace, Run, Step};
use halobench_model::{Key, Status};
use halobench_report::formats::{json, text};
use halobench_report::{Block, bisection, results, section, summary, tuning};
use halobench_results::Database;
use itertools::Itertools;
use jiff::Timestamp;

use super::arguments::{Format, RunOptions, SuiteChoice};
use super::publish::publish;
use super::{Printing, Shared, catalogs, question, tuned_files};
use crate::execute::{Settings, StoredRun};
use crate::exit::Exit;
use crate::output::{lasting_path, note, print, shell_line};
use crate::signals;
use crate::site::{Allocation, Job, Site, default_machine};
use crate::suite::{Repeats, Suite};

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
    start(shared, args, Goal::Measure, None)
}

/// The incomplete run that this batch job began with the same command, before it was requeued. Its
/// failed rows are tried again, because the requeue may have killed their ranks.
fn left_by_this_job(database: &Database, new: &Run) -> Result<Option<StoredRun>> {
    let Some(job) = Job::current().filter(|job| job.scheduler.was_requeued(&job.id)) else {
        return Ok(None);
    };
    let is_alike = |run: &Rc<Run>| (&run.command, &run.machine) == (&new.command, &new.machine);
    let Some(run) = database.runs()?.into_iter().rfind(is_alike) else { return Ok(None) };
    let (counts, settings) = (database.status_counts(run.id)?, Settings::of_run(database, run.id)?);
    let is_incomplete = counts.missing > 0 || counts.has_failures();
    let settings = settings.filter(|settings| is_incomplete && settings.job == Some(job.id));
    let stored = database.plan(run.id)?.zip(settings);
    Ok(stored.map(|(plan, settings)| StoredRun { run, plan, settings, retry_failed: true }))
}

pub(super) fn new_run(suite: &Suite, site: &Site, label: Option<&str>) -> Run {
    let machine = site.machine.clone().unwrap_or_else(default_machine);
    Run {
        command: Some(shell_line(env::args_os().map(|word| word.to_string_lossy().into_owned()))),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Run::new(&machine, Timestamp::now(), label, &suite.name)
    }
}

/// `source` is the suite's file.
pub(super) fn settings(suite: &Suite, site: Site, source: &Path) -> Settings {
    Settings {
        allocation: Some(Allocation::here(site.oversubscribe)),
        site,
        sampling: Some(suite.sampling),
        timeout: suite.timeout,
        seed: suite.seed,
        programs: suite.programs.clone(),
        patterns: Some(suite.patterns.clone()),
        builds: None,
        expect: suite.expect.clone(),
        job: Job::current().map(|job| job.id),
        job_logs: Job::current().map(|job| job.own_logs()).unwrap_or_default(),
        catalogs: None,
        suite_file: lasting_path(source),
        profiler: None,
    }
}

/// Stores a new run and its plan. `over` are the keys that it races.
pub(super) fn store(
    database: &mut Database,
    run: Run,
    suite: Suite,
    settings: Settings,
    over: &[Key],
) -> Result<StoredRun> {
    let plan = Plan {
        weights: suite.weights(over),
        cases: suite.cases,
        mpis: settings.mpi_names(),
        repeats: suite.repeats.most(),
        suite_text: suite.text,
        settings: serde_json::to_string(&settings)?,
    };
    let id = database.write(|writer| {
        let (id, _) = writer.run(&run)?;
        run.adaptive.iter().try_for_each(|adaptive| writer.adaptive(id, adaptive))?;
        writer.plan(id, &plan).map(|()| id)
    })?;
    Ok(StoredRun { run: Rc::new(Run { id, ..run }), plan, settings, retry_failed: false })
}

/// What a new run is for.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    Measure,
    /// A race among the values of these keys.
    Tune(&'a [Key]),
    Bisect(Key),
}

/// `margin` replaces the suite's.
pub(super) fn start(
    shared: &Shared,
    args: &RunArgs,
    goal: Goal,
    margin: Option<f64>,
) -> Result<Exit> {
    let over = if let Goal::Tune(over) = goal { over } else { &[] };
    let (mut suite, site) = args.choice.load_for(shared, over, true)?;
    let bisection = match goal {
        Goal::Bisect(key) => Some(suite.bisect(key, site.mpi.keys().cloned().collect())?),
        _ => None,
    };
    args.choice.warn_of_idle_budget(&suite);
    signals::watch()?;
    let mut database = shared.create()?;
    let catalogs = catalogs::resolve(shared, &mut suite, &site, over)?;
    if let Some(signal) = signals::received() {
        return Ok(Exit::Interrupted(signal));
    }
    let required = if bisection.is_some() { 0 } else { suite.add_optional_cases(over) };

    let run = Run {
        adaptive: (suite.repeats == Repeats::Auto).then(|| Adaptive {
            budget_s: suite.budget.as_secs_f64(),
            margin: margin.unwrap_or(suite.margin),
            missing_rows: (required.max(1) * site.mpi.len()) as u64,
            bisection,
            required_cases: Some(required),
            rule_race: catalogs.as_ref().map(|_| RuleRace::default()),
            over: over.iter().unique().map(Key::to_string).collect(),
            ..Adaptive::default()
        }),
        ..new_run(&suite, &site, args.label.as_deref())
    };
    if let Some(mut stored) = left_by_this_job(&database, &run)? {
        stored.settings.unmask()?;
        note(format!("the job was requeued, so it resumes run {}", stored.run.id));
        return measure_and_show(shared, &mut database, &stored, &args.options, args.printing);
    }
    let builds = args.builds.clone();
    let settings = Settings { builds, catalogs, ..settings(&suite, site, &args.choice.suite) };
    let stored = store(&mut database, run, suite, settings, over)?;
    measure_and_show(shared, &mut database, &stored, &args.options, args.printing)
}

/// Measures what `stored` lacks, prints what it found, and writes its plots and report.
pub fn measure_and_show(
    shared: &Shared,
    database: &mut Database,
    stored: &StoredRun,
    options: &RunOptions,
    printing: Printing,
) -> Result<Exit> {
    stored.measure(database, shared.logs_of(&stored.run)?, options.deadline.as_ref())?;
    let run = &database.run(stored.run.id)?;
    let counts = database.status_counts(run.id)?;
    if let Some(signal) = signals::received() {
        return Ok(Exit::Interrupted(signal));
    }
    if let Some(Adaptive { bisection: Some(state), margin, .. }) = &run.adaptive {
        let groups = database.groups_where(run, &[], Detail::Times)?;
        let (found, launches) =
            (Search::of(&groups, state, *margin).outcome(), database.launches(run.id)?.len());
        let sections = || {
            Ok([bisection::findings(&found, launches)]
                .into_iter()
                .chain(results::unmeasured(&groups))
                .collect())
        };
        printing.print(sections, || Ok(bisection::json(&found, launches)))?;
        return Ok(match state.step {
            Step::Found => Exit::Slower,
            Step::NothingSlower if counts.is_success() => Exit::Success,
            _ => Exit::Failed,
        });
    }
    let (question, race) =
        (question::about(database, vec![Rc::clone(run)])?, Tuning::of_race(database, run)?);
    let (groups, mut paths) = (&question.groups, Vec::new());
    let wants_summary = race.is_none() && printing.format.is_none();
    if let Some(ranked) = &race {
        // The answer is printed even if its files cannot be written.
        let written = tuned_files::save(database, shared, run, &stored.settings, ranked);
        let notes = written.iter().flat_map(|own| own.notes.clone()).collect_vec();
        let advice = (!notes.is_empty())
            .then(|| section("Before you deploy it", notes.iter().cloned().map(Block::Text)));
        let sections =
            tuning::sections(ranked).into_iter().chain(advice).chain(results::unmeasured(groups));
        printing.print(|| Ok(sections.collect()), || Ok(json::tuning(ranked)))?;
        notes
            .iter()
            .filter(|_| printing.format == Some(Format::Json))
            .for_each(|own| note(format!("note: {own}")));
        paths.extend(written?.paths);
    } else if !wants_summary {
        let sections = || Ok(results::sections(run, &counts, groups, &[]));
        printing.print(sections, || json::run(database, run, groups))?;
    }
    if !stored.settings.expect.is_empty() {
        note(format!("`halobench check --run {}` holds this run to the suite's `expect`", run.id));
    }
    if wants_summary || !options.no_report {
        let mut conclusions = Conclusions::of(database, question)?;
        let published = match options.no_report {
            true => Ok(Vec::new()),
            false => publish(&shared.out, database, &mut conclusions, true),
        };
        // The summary is printed even if the report cannot be written.
        if wants_summary {
            let report = published.as_ref().ok().and_then(|paths| paths.last());
            print(text::terminal(&[summary(&conclusions, report.map(PathBuf::as_path))]))?;
        }
        paths.extend(published?);
    }
    if !wants_summary && !paths.is_empty() {
        let listing = paths.iter().map(|path| format!("\n{}", path.display())).collect::<String>();
        if matches!(printing.format, None | Some(Format::Table)) {
            print(listing)?
        } else {
            note(listing.trim_start())
        }
    }

    if counts.count(|status| status == Status::Ok) == 0 {
        note("nothing was measured");
    }
    Ok(if counts.is_success() { Exit::Success } else { Exit::Failed })
}
