//! `compare` and `check`.

use std::rc::Rc;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use halobench_model::Value;
use halobench_results::statistics::{LEVEL_NIGHTS, Verdict};
use halobench_results::{CheckOptions, Column, CompareOptions, Comparison, Database, Run};

use super::selection::{Conditions, Selection, all_runs, named, one_run};
use crate::cli::{Format, Printing, Shared};
use crate::exit::{Exit, bad_input};
use crate::output::{note, print};
use crate::present::{junit, verdicts};

pub const USUAL_MARGIN: f64 = 0.05;
pub const USUAL_NIGHTS: usize = 60;
/// The latest runs of one label or machine that stand for it.
const RUNS_A_SIDE: usize = 30;

/// A margin this wide hides most regressions, so a bare fraction from here on may be a slip.
const SUSPICIOUS_FRACTION: f64 = 0.2;

/// `5%` and `5` are percent; a bare number below 1, such as `0.05`, is a fraction.
fn margin(text: &str) -> Result<f64, String> {
    let digits = text.trim().trim_end_matches('%');
    let number = digits.trim().parse().ok().filter(|number: &f64| (0.0..=1000.0).contains(number));
    let number = number.ok_or_else(|| format!("`{text}` is not a margin such as 5%"))?;
    let is_percent = digits.len() < text.trim().len() || number >= 1.0;
    if !is_percent && number >= SUSPICIOUS_FRACTION {
        let percent = (number * 1e4).round() / 1e2;
        note(format!(
            "warning: --margin {number} means {percent}%; write {number}% if you meant that"
        ));
    }
    Ok(if is_percent { number / 100.0 } else { number })
}

fn nights(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|&count| count >= LEVEL_NIGHTS);
    count.ok_or_else(|| format!("a verdict needs a whole number of nights, {LEVEL_NIGHTS} or more"))
}

#[derive(Args, Clone, Copy)]
pub struct Margin {
    /// The smallest difference that matters, as 5% or 0.05
    #[arg(long, default_value = "5%", value_parser = margin)]
    pub margin: f64,
}

#[derive(Args)]
pub struct CompareArgs {
    /// The key whose values are compared, such as mpi, method, backend, run or label
    #[arg(long, value_name = "KEY", value_parser = Column::named, default_value = "mpi")]
    by: Column,
    /// The value that the others are held against
    #[arg(long, value_name = "VALUE")]
    baseline: String,
    /// Keys that may differ between the sides, such as mpi when comparing runs
    #[arg(long, value_name = "KEY,KEY", value_parser = Column::named, value_delimiter = ',')]
    ignore: Vec<Column>,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    printing: Printing,
}

/// The column and the value that `--by` and `--baseline` mean.
pub fn baseline(database: &Database, by: Column, text: &str) -> Result<(Column, Value)> {
    match by {
        Column::Run => Ok((
            by,
            Value::Integer(named(&all_runs(database)?, text)?.last().expect("at least one").id),
        )),
        _ => by.parse(text).map_err(|error| bad_input(format!("--baseline: {error}"))),
    }
}

/// The runs to compare, the latest last. A key of whole runs has its baseline in other runs than
/// the chosen ones; with none chosen, the candidate is the latest run with another value.
pub fn runs_for(
    database: &Database,
    selection: &Selection,
    by: Column,
    baseline: &Value,
) -> Result<Vec<Rc<Run>>> {
    if !by.belongs_to_run() {
        return selection.runs_or_latest(database);
    }
    let all = all_runs(database)?;
    let latest_with = |value: &Value, machine: &str| {
        let mut runs: Vec<Rc<Run>> =
            all.iter().filter(|run| run.value(by) == *value).cloned().collect();
        if runs.iter().any(|run| run.machine == machine) {
            runs.retain(|run| run.machine == machine);
        }
        // Runs with no label have nothing in common.
        runs.split_off(runs.len().saturating_sub(if *value == Value::Null {
            1
        } else {
            RUNS_A_SIDE
        }))
    };
    let mut runs = if selection.run.is_empty() && !selection.conditions.filter().names_runs() {
        let other = all.iter().rfind(|run| run.value(by) != *baseline);
        let other =
            other.with_context(|| format!("nothing to compare: every run has {by}={baseline}"))?;
        latest_with(&other.value(by), &other.machine)
    } else {
        selection.runs_or_latest(database)?
    };
    if runs.iter().all(|run| run.value(by) != *baseline) {
        let theirs = latest_with(baseline, &runs[runs.len() - 1].machine);
        runs.splice(..0, theirs);
    }
    Ok(runs)
}

pub fn compare(shared: &Shared, args: &CompareArgs) -> Result<Exit> {
    let database = shared.open()?;
    let (by, baseline) = baseline(&database, args.by, &args.baseline)?;
    let (runs, filter) =
        (runs_for(&database, &args.selection, by, &baseline)?, args.selection.conditions.filter());
    let options = CompareOptions {
        by,
        baseline,
        margin: args.margin.margin,
        ignore: args.ignore.clone(),
        filter,
    };
    let comparison: Comparison = halobench_results::compare(&database, &runs, &options)?;
    args.printing.print(|| Ok(verdicts::comparison(&comparison)), || Ok(&comparison))?;
    let overall =
        comparison.overall.iter().any(|overall| overall.judgement.verdict == Verdict::Slower);
    Ok(match () {
        () if overall || comparison.count(Verdict::Slower) > 0 => Exit::Slower,
        () if comparison.broken > 0 || comparison.points.is_empty() => Exit::Failed,
        () => Exit::Fine,
    })
}

#[derive(Clone, Copy, ValueEnum)]
enum CheckFormat {
    #[value(alias = "text", alias = "terminal")]
    Table,
    #[value(alias = "md")]
    Markdown,
    Json,
    #[value(alias = "xml")]
    Junit,
}

#[derive(Args)]
pub struct CheckArgs {
    /// The run to check [default: the latest]
    #[arg(long)]
    run: Option<String>,
    /// Check the latest run of this machine
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    machine: Option<String>,
    /// Check the latest run of the suite with this name
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    suite: Option<String>,
    /// The most earlier runs to hold it against
    #[arg(long, default_value_t = USUAL_NIGHTS, value_parser = nights)]
    nights: usize,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    conditions: Conditions,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: CheckFormat,
}

pub fn check(shared: &Shared, args: &CheckArgs) -> Result<Exit> {
    let database = shared.open()?;
    let fits = |run: &Rc<Run>| {
        args.machine.iter().all(|name| *name == run.machine)
            && args.suite.iter().all(|name| *name == run.suite)
    };
    let run = match &args.run {
        Some(word) => one_run(&database, Some(word))?,
        None => all_runs(&database)?
            .into_iter()
            .rfind(fits)
            .context("no run fits --machine and --suite; `halobench runs` lists them")?,
    };
    let options = CheckOptions {
        margin: args.margin.margin,
        nights: args.nights,
        filter: args.conditions.filter(),
    };
    let check = halobench_results::check(&database, &run, &options)?;
    let printed = |format| Printing { format }.print(|| Ok(verdicts::check(&check)), || Ok(&check));
    match args.format {
        CheckFormat::Table => printed(Format::Table),
        CheckFormat::Markdown => printed(Format::Markdown),
        CheckFormat::Json => printed(Format::Json),
        CheckFormat::Junit => print(junit::check(&check)?.trim_end()),
    }?;
    if check.points.is_empty() {
        let among = if options.filter.0.is_empty() { "" } else { " that meets --where" };
        note(format!("run {} has no measured row{among}", run.id));
    } else if check.too_young() > 0 && matches!(args.format, CheckFormat::Json | CheckFormat::Junit)
    {
        note(format!(
            "the history is too short for {} of {} points",
            check.too_young(),
            check.points.len()
        ));
    }
    Ok(match () {
        () if check.missing > 0 || !check.failures.is_empty() || check.points.is_empty() => {
            Exit::Failed
        }
        () if check.count(Verdict::Slower) > 0 => Exit::Slower,
        () => Exit::Fine,
    })
}
