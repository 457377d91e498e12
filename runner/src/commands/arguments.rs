//! The arguments that several commands share.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_dataset::Run;
use halobench_model::{
    InvalidInput, Key, Measurement, THREADS_VARIABLE, TIME_US, UNSET, Value, thread_count, unknown,
};
use halobench_report::Section;
use halobench_report::figures::FigureSpec;
use halobench_report::formats::latex::latex;
use halobench_report::formats::text;
use halobench_results::secrets::mask;
use halobench_results::{Access, Database, Filter, Locking};
use itertools::Itertools;

use crate::execute::Deadline;
use crate::exit::bad_input;
use crate::output::{file_name, make_folder, note, print, print_json};
use crate::signals;
use crate::site::{Allocation, Hosts, MpiEntry, MpiTools, Site, keeps_locks_within_node};
use crate::suite::{Override, Repeats, SiteDefaults, Suite, USUAL_MARGIN, check_keys, margin};

#[derive(Args, Clone)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// The folder for the database, logs, plots and report
    #[arg(long, global = true, value_name = "DIR", default_value = "halobench-out")]
    pub out: PathBuf,
    /// The database [default: DIR/results.db]
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// How this cluster launches [default: every MPI on PATH]
    #[arg(long, global = true, value_name = "FILE", env = "HALOBENCH_SITE")]
    pub site: Option<PathBuf>,
    /// Use the database without file locks; safe only if no other process has it open
    #[arg(long, global = true)]
    pub no_locking: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Json,
    Latex,
}

/// The formats of a command whose verdicts a CI server may read.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum VerdictFormat {
    Table,
    Markdown,
    Json,
    Latex,
    Junit,
}

impl VerdictFormat {
    /// None for JUnit.
    pub fn printing(self) -> Option<Printing> {
        let format = Format::from_str(self.to_possible_value()?.get_name(), false).ok()?;
        Some(Printing { format: Some(format) })
    }
}

#[derive(Args, Clone, Copy)]
pub struct Printing {
    /// How to print the result [default: table, but `run` and `resume` print a summary]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
}

/// SQLite's busy handler; returns whether to try again. A reader with an open transaction may delay
/// a run but must not fail it, so this gives up only after a signal has asked the runner to stop.
fn wait_for_database(attempts: i32) -> bool {
    const PAUSE: Duration = Duration::from_millis(20);
    if attempts == 250 {
        note("waiting for another process to let go of the database");
    }
    thread::sleep(PAUSE);
    signals::received().is_none() || attempts < 100
}

impl Shared {
    pub fn database_path(&self) -> PathBuf {
        self.db.clone().unwrap_or_else(|| self.out.join("results.db"))
    }

    /// How the database at `path` is shared with other processes.
    pub fn access(&self, path: &Path) -> Access {
        let locking = match () {
            () if self.no_locking => Locking::Off,
            () if keeps_locks_within_node(path) => Locking::WithinNode,
            () => Locking::Required,
        };
        Access { locking, when_busy: wait_for_database, say: |text| note(text) }
    }

    pub fn read(&self) -> Result<Database> {
        let path = self.database_path();
        Database::read(&path, self.access(&path))
    }

    pub fn open_to_write(&self) -> Result<Database> {
        let path = self.database_path();
        Database::open(&path, self.access(&path))
    }

    /// Opens the database to read the rows that pass `filter`. It refuses any key of `filter` or `others` that is neither built in nor
    /// in the stored cases, and any value in `filter` that its key cannot have.
    pub fn read_with(
        &self,
        filter: Filter,
        others: impl IntoIterator<Item = Key>,
    ) -> Result<Database> {
        let (keys, database) = (Vec::from_iter(filter.keys().chain(others)), self.read());
        let check =
            |known: &[Key]| check_keys(keys.iter().copied(), known).and(filter.check_values(known));
        if check(&[]).is_err() {
            let stored = database.as_ref().ok().map(Database::open_keys).transpose()?;
            check(&stored.unwrap_or_default()).map_err(bad_input)?;
        }
        let mut database = database?;
        database.selection = filter;
        Ok(database)
    }

    pub fn log_folder(&self, name: &str) -> Result<PathBuf> {
        Ok(std::path::absolute(self.out.join("logs").join(name))?)
    }

    pub fn logs_of(&self, run: &Run) -> Result<PathBuf> {
        self.log_folder(&format!("run-{}-{}", run.id, file_name(&run.started.replace(':', ""))))
    }

    pub fn create(&self) -> Result<Database> {
        let path = self.database_path();
        path.parent().map(make_folder).transpose()?;
        Database::create(&path, self.access(&path))
    }

    pub fn site(&self) -> Result<Site> {
        Site::load(self.site.as_deref())
    }
}

impl Printing {
    /// Prints `sections` or `json`, as `--format` says. Only the one that is printed is built.
    pub fn print<J: serde::Serialize>(
        self,
        sections: impl FnOnce() -> Result<Vec<Section>>,
        json: impl FnOnce() -> Result<J>,
    ) -> Result<()> {
        match self.format.unwrap_or(Format::Table) {
            Format::Table => print(text::terminal(&sections()?)),
            Format::Markdown => print(text::markdown(&sections()?)),
            Format::Latex => print(latex(&sections()?)),
            Format::Json => print_json(&json()?),
        }
    }
}

#[derive(Args)]
pub struct MpiChoice {
    /// Only these MPI builds
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub mpi: Vec<String>,
}

#[derive(Args)]
pub struct SuiteChoice {
    /// A suite file, or the name of a bundled suite
    pub suite: PathBuf,
    #[command(flatten)]
    pub mpis: MpiChoice,
    /// Replace a key's values in every block; also `repeats`, `budget`, `margin`, `sampling`, `timeout` and `seed`
    #[arg(long, value_name = "KEY=V1,V2")]
    pub set: Vec<Override>,
}

impl SuiteChoice {
    /// `is_here` says whether the suite is measured in this allocation, and not in a job that is yet to be
    /// submitted. Only then is it known how many ranks `all` are.
    pub fn load(&self, site: &Site, is_here: bool) -> Result<Suite> {
        let mut defaults = SiteDefaults::default();
        let chosen = self.mpis.mpi.iter().map(|name| name.trim()).collect_vec();
        let is_chosen = |name: &str| chosen.is_empty() || chosen.contains(&name);
        let entries = site.mpi.iter().filter(|own| is_chosen(own.0)).map(|own| own.1);
        if is_here {
            let allocation = Allocation::here(site.oversubscribe);
            // Without entries, the builds are those on PATH.
            let hosts = entries.clone().map(|entry| &entry.hosts).pad_using(1, |_| &Hosts::Unnamed);
            defaults.cores = hosts.map(|hosts| allocation.cores(hosts)).collect();
        }
        // The most of any build, so that all get the same cores and their rows pair.
        defaults.threads =
            entries.filter_map(|entry| thread_count(&entry.variable(THREADS_VARIABLE)?)).max();
        Suite::load(&self.suite, &self.set, defaults)
    }

    /// A baseline that nothing has is misspelt, unless this command line has left it out.
    pub fn check_baseline(&self, suite: &Suite, site: &Site) -> Result<()> {
        let Err(error) = suite.check_baseline(&site.mpi.keys().cloned().collect_vec()) else {
            return Ok(());
        };
        let is_narrowed = |key: Key| {
            (key == Key::Mpi && !self.mpis.mpi.is_empty())
                || self
                    .set
                    .iter()
                    .any(|change| matches!(change, Override::Values(values) if values.key == key))
        };
        if !suite.baseline.as_ref().is_some_and(|baseline| is_narrowed(baseline.0)) {
            return Err(bad_input(error));
        }
        note(format!("warning: {error}"));
        Ok(())
    }

    /// The suite and the site to measure. With keys in `over`, the suite is a race among their values.
    pub fn load_for(&self, shared: &Shared, over: &[Key], is_here: bool) -> Result<(Suite, Site)> {
        let mut site = shared.site()?;
        let mut suite = self.load(&site, is_here)?;
        site.complete(&self.mpis.mpi)?;
        if over.is_empty() {
            self.check_baseline(&suite, &site)?;
        } else {
            let mpis = site.mpi.keys().cloned().collect_vec();
            suite.race(over, &mpis, &values_in_force(&site, over))?;
        }
        Ok((suite, site))
    }

    pub fn warn_of_idle_budget(&self, suite: &Suite) {
        if suite.repeats != Repeats::Auto
            && self.set.iter().any(|change| matches!(change, Override::Budget(_)))
        {
            note(
                "warning: a budget applies only with --set repeats=auto; --deadline limits any run",
            );
        }
    }
}

/// For each build, the values that its ranks get for the variables among `keys`. A secret counts as unset,
/// because a case's keys are shown with its results.
fn values_in_force(site: &Site, keys: &[Key]) -> Vec<Vec<(Key, Value)>> {
    let variables = keys.iter().filter_map(|&key| Some((key, key.variable()?))).collect_vec();
    let of_build = |(mpi, entry): (&String, &MpiEntry)| {
        // A `setup` that fails is reported when its build is prepared.
        let tools = MpiTools::for_building(mpi, entry).ok()?;
        let value = |&(key, name): &(Key, &str)| {
            let text = tools.variable(name).filter(|text| mask(text) == *text);
            (key, Value::of_text(text.as_deref().unwrap_or(UNSET)))
        };
        Some(variables.iter().map(value).collect_vec())
    };
    site.mpi.iter().filter(|_| !variables.is_empty()).filter_map(of_build).unique().collect()
}

#[derive(Args, Clone, Copy)]
pub struct Margin {
    /// The smallest difference that matters, as 5% or 0.05 [default: 5%; except for `check`, an adaptive run's own]
    #[arg(long, value_parser = margin)]
    pub margin: Option<f64>,
}

impl Margin {
    /// An adaptive run is judged by the margin that it settled its points for.
    pub fn for_runs(self, runs: &[Rc<Run>]) -> f64 {
        let own = runs.iter().exactly_one().ok().and_then(|run| run.adaptive.as_ref());
        self.margin.or(own.map(|adaptive| adaptive.margin)).unwrap_or(USUAL_MARGIN)
    }
}

#[derive(Args)]
pub struct MetricChoice {
    /// What to judge: time_us, uni_gbps or any other metric. `slower` then means worse
    #[arg(long, value_name = "NAME", default_value = TIME_US, value_parser = FigureSpec::parse_y)]
    metric: String,
}

impl MetricChoice {
    /// The metric's name as it is stored. It must occur in `runs`, and have a better direction.
    pub fn find(&self, database: &Database, runs: &[Rc<Run>]) -> Result<String> {
        if Measurement::has_column(&self.metric) {
            return Ok(self.metric.clone());
        }
        let all = database.metric_kinds(runs)?;
        let kinds =
            all.iter().filter(|kind| kind.metric.eq_ignore_ascii_case(&self.metric)).collect_vec();
        let refusal = match kinds[..] {
            [] => {
                let names = all.iter().map(|kind| &*kind.metric).chain(Measurement::COLUMNS);
                unknown("metric", &self.metric, names.unique()).0
            }
            [first, ..] if first.better.is_none() => {
                format!(
                    "`{}` has no better direction, so it gives no verdict; a suite's metric gets one with `better: lower` or `higher`",
                    first.metric
                )
            }
            [first, ..] => return Ok(first.metric.clone()),
        };
        Err(bad_input(format!("--metric: {refusal}")))
    }
}

#[derive(Args)]
pub struct RunOptions {
    /// Stop cleanly within a duration (90m), or by a time of day (06:30)
    #[arg(long, value_name = "TIME")]
    pub deadline: Option<Deadline>,
    /// Write neither plots nor the report
    #[arg(long)]
    pub no_report: bool,
}

pub fn any_key(name: &str) -> Result<Key, InvalidInput> {
    Ok(Key::any(name))
}
