//! `check`: compares a run, by default the latest, with the earlier runs of its machine.

use std::rc::Rc;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use halobench_model::{InvalidInput, invalid};
use halobench_results::statistics::{LEVEL_NIGHTS, Verdict};
use halobench_results::{CheckOptions, Run};

use super::arguments::{Format, Margin, MetricChoice};
use super::selection::{Conditions, all_runs, one_run};
use super::{Printing, Shared};
use crate::exit::Exit;
use crate::output::{note, print};
use crate::present::{USUAL_NIGHTS, junit, verdicts};

fn nights(text: &str) -> Result<usize, InvalidInput> {
    let count = text.trim().parse().ok().filter(|&count| count >= LEVEL_NIGHTS);
    count
        .ok_or_else(|| invalid!("a verdict needs a whole number of nights, {LEVEL_NIGHTS} or more"))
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
    metric: MetricChoice,
    #[command(flatten)]
    conditions: Conditions,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: CheckFormat,
}

pub fn check(shared: &Shared, args: &CheckArgs) -> Result<Exit> {
    let database = shared.open_with(&args.conditions.filter(), [])?;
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
        metric: args.metric.find(&database, &[Rc::clone(&run)])?,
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
    } else if check.short_history_count() > 0
        && matches!(args.format, CheckFormat::Json | CheckFormat::Junit)
    {
        let (young, all) = (check.short_history_count(), check.points.len());
        note(format!("the history is too short for {young} of {all} points"));
    }
    Ok(match () {
        () if check.missing > 0 || !check.failures.is_empty() || check.points.is_empty() => {
            Exit::Failed
        }
        () if check.count(Verdict::Slower) > 0 => Exit::Slower,
        () => Exit::Success,
    })
}
