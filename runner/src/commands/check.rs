//! `check`: compares the latest results with the earlier runs of their machine.

use anyhow::Result;
use clap::Args;
use halobench_model::{InvalidInput, invalid};
use halobench_results::CheckOptions;
use halobench_results::statistics::LEVEL_NIGHTS;

use super::Shared;
use super::arguments::{Margin, MetricChoice, VerdictFormat};
use super::selection::{Conditions, LatestDay};
use crate::exit::Exit;
use crate::output::{note, print};
use crate::present::{USUAL_NIGHTS, checks, expectations, junit};
use crate::suite::USUAL_MARGIN;

fn nights(text: &str) -> Result<usize, InvalidInput> {
    let count = text.trim().parse().ok().filter(|&count| count >= LEVEL_NIGHTS);
    count
        .ok_or_else(|| invalid!("a verdict needs a whole number of nights, {LEVEL_NIGHTS} or more"))
}

#[derive(Args)]
pub struct CheckArgs {
    /// The run to check [default: each point's latest result of the latest day]
    #[arg(long, conflicts_with_all = ["machine", "suite"])]
    run: Option<String>,
    #[command(flatten)]
    latest: LatestDay,
    /// The most earlier days whose runs it is held against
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
    format: VerdictFormat,
}

pub fn check(shared: &Shared, args: &CheckArgs) -> Result<Exit> {
    let database = shared.read_with(&args.conditions.filter(), [])?;
    let runs = args.latest.runs_unless(&database, args.run.as_deref())?;
    let site = shared.site.is_some().then(|| shared.site()).transpose()?;
    let options = CheckOptions {
        metric: args.metric.find(&database, &runs)?,
        margin: args.margin.margin.unwrap_or(USUAL_MARGIN),
        nights: args.nights,
        filter: args.conditions.filter(),
        expectations: expectations(&database, &runs, site.as_ref())?,
    };
    let check = halobench_results::check(&database, &runs, &options)?;
    match args.format.printing() {
        Some(printing) => printing.print(|| Ok(checks::sections(&check)), || Ok(&check)),
        None => print(junit::check(&check)?.trim_end()),
    }?;
    if check.points.is_empty() {
        let among = if options.filter.0.is_empty() { "" } else { " that meets --where" };
        note(format!("run {} has no measured row{among}", check.run));
    } else if check.short_history_count() > 0
        && matches!(args.format, VerdictFormat::Json | VerdictFormat::Junit)
    {
        let (young, all) = (check.short_history_count(), check.points.len());
        note(format!("the history is too short for {young} of {all} points"));
    }
    Ok(match () {
        () if check.has_failed() => Exit::Failed,
        () if check.is_slower() => Exit::Slower,
        () => Exit::Success,
    })
}
