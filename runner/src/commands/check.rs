//! `check`: compares the latest results with the earlier runs of their machine.

use anyhow::Result;
use clap::Args;
use halobench_analysis::statistics::LEVEL_NIGHTS;
use halobench_analysis::{Check, CheckOptions};
use halobench_model::{InvalidInput, invalid};
use halobench_report::checks;
use halobench_report::formats::{json, junit};

use super::Shared;
use super::arguments::{Margin, MetricChoice, VerdictFormat};
use super::question::expectations;
use super::selection::{Conditions, Watched};
use crate::exit::Exit;
use crate::output::{note, print};
use crate::suite::USUAL_MARGIN;

fn nights(text: &str) -> Result<usize, InvalidInput> {
    let count = text.trim().parse().ok().filter(|&count| count >= LEVEL_NIGHTS);
    count
        .ok_or_else(|| invalid!("a verdict needs a whole number of nights, {LEVEL_NIGHTS} or more"))
}

#[derive(Args)]
pub struct CheckArgs {
    /// The run to check [default: the latest result of each watched point, and those of the latest day]
    #[arg(long, conflicts_with_all = ["machine", "suite"])]
    run: Option<String>,
    #[command(flatten)]
    watched: Watched,
    /// The most earlier days whose runs it is held against [default: all]
    #[arg(long, value_parser = nights)]
    nights: Option<usize>,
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
    let database = shared.read_with(args.conditions.filter(), [])?;
    let scope = args.watched.scope_unless(&database, args.run.as_deref())?;
    let site = shared.site.is_some().then(|| shared.site()).transpose()?;
    let options = CheckOptions {
        metric: &args.metric.find(&database, scope.runs())?,
        margin: args.margin.margin.unwrap_or(USUAL_MARGIN),
        nights: args.nights,
        expectations: &|run| expectations(&database, run, site.as_ref()),
    };
    let check @ Check { findings, run, .. } =
        &halobench_analysis::check(&database, &scope, &options)?;
    match args.format.printing() {
        Some(printing) => printing.print(|| Ok(checks::sections(check)), || Ok(json::check(check))),
        None => print(junit::xml(findings, Some(run))?),
    }?;
    let (young, all) = (findings.unjudged(), findings.points.len());
    if all == 0 {
        let among = if database.selection.0.is_empty() { "" } else { " that meets --where" };
        note(format!("run {} has no measured row{among}", run.id));
    } else if young > 0 && matches!(args.format, VerdictFormat::Json | VerdictFormat::Junit) {
        note(format!("the history is too short for {young} of {all} points"));
    }
    Ok(findings.outcome().into())
}
