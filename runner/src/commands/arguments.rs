//! The arguments that several commands share.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use halobench_model::{InvalidInput, Key, Measurement, TIME_US, invalid, unknown};
use halobench_plots::Section;
use halobench_results::{Database, Filter, Locking, Run};

use itertools::Itertools;

use crate::execute::Deadline;
use crate::exit::bad_input;
use crate::output::{make_folder, note, print, print_json};
use crate::present::text;
use crate::site::Site;
use crate::suite::{FigureSpec, Override, Suite, check_keys};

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
    #[value(alias = "text", alias = "terminal")]
    Table,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Args, Clone, Copy)]
pub struct Printing {
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: Format,
}

impl Shared {
    pub fn database_path(&self) -> PathBuf {
        self.db.clone().unwrap_or_else(|| self.out.join("results.db"))
    }

    pub fn locking(&self) -> Locking {
        if self.no_locking { Locking::Off } else { Locking::Required }
    }

    pub fn open(&self) -> Result<Database> {
        Database::open(&self.database_path(), self.locking())
    }

    /// Opens the database. It refuses any key of `filter` or `others` that is neither built in nor
    /// in the stored cases, and any value in `filter` that its key cannot have.
    pub fn open_with(
        &self,
        filter: &Filter,
        others: impl IntoIterator<Item = Key>,
    ) -> Result<Database> {
        let (keys, database) = (Vec::from_iter(filter.keys().chain(others)), self.open());
        let check =
            |known: &[Key]| check_keys(keys.iter().copied(), known).and(filter.check_values(known));
        if check(&[]).is_err() {
            let stored = database.as_ref().ok().map(Database::open_keys).transpose()?;
            check(&stored.unwrap_or_default()).map_err(bad_input)?;
        }
        database
    }

    pub fn log_folder(&self, name: &str) -> Result<PathBuf> {
        Ok(std::path::absolute(self.out.join("logs").join(name))?)
    }

    pub fn create(&self) -> Result<Database> {
        let path = self.database_path();
        path.parent().map(make_folder).transpose()?;
        Database::create(&path, self.locking())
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
        match self.format {
            Format::Table => print(text::terminal(&sections()?)),
            Format::Markdown => print(text::markdown(&sections()?)),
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
    /// Replace a key's values in every block; also `repeats`, `timeout` and `seed`
    #[arg(long, value_name = "KEY=V1,V2")]
    pub set: Vec<Override>,
}

impl SuiteChoice {
    pub fn load(&self) -> Result<Suite> {
        Suite::load(&self.suite, &self.set)
    }
}

/// A bare fraction from this value up gets a warning. Such a margin hides most regressions, so
/// `--margin 0.5` (50%) may have been meant as 0.5%.
const SUSPICIOUS_FRACTION: f64 = 0.2;

/// `5%` and `5` are percent; a bare number below 1, such as `0.05`, is a fraction.
fn margin(text: &str) -> Result<f64, InvalidInput> {
    let digits = text.trim().trim_end_matches('%');
    let number = digits.trim().parse().ok().filter(|number: &f64| (0.0..=1000.0).contains(number));
    let number = number.ok_or_else(|| invalid!("`{text}` is not a margin such as 5%"))?;
    let is_percent = digits.len() < text.trim().len() || number >= 1.0;
    if !is_percent && number >= SUSPICIOUS_FRACTION {
        let percent = (number * 1e4).round() / 1e2;
        note(format!(
            "warning: --margin {number} means {percent}%; write {number}% if you meant that"
        ));
    }
    Ok(if is_percent { number / 100.0 } else { number })
}

#[derive(Args, Clone, Copy)]
pub struct Margin {
    /// The smallest difference that matters, as 5% or 0.05
    #[arg(long, default_value = "5%", value_parser = margin)]
    pub margin: f64,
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
                unknown(
                    "metric",
                    &self.metric,
                    all.iter().map(|kind| &*kind.metric).chain(Measurement::COLUMNS).unique(),
                )
                .0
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
