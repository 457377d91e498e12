//! `compare`: compares the results at each value of one key with those at a baseline value, such as
//! each MPI build with `openmpi`.

use anyhow::Result;
use clap::Args;
use halobench_analysis::CompareOptions;
use halobench_model::Key;
use halobench_report::formats::{json, junit};
use halobench_report::verdicts;

use super::Shared;
use super::arguments::{Margin, MetricChoice, VerdictFormat, any_key};
use super::selection::{Selection, baseline_of, runs_for};
use crate::exit::Exit;
use crate::output::print;

#[derive(Args)]
pub struct CompareArgs {
    /// The key whose values are compared, such as mpi, method, backend, run or label
    #[arg(long, value_name = "KEY", value_parser = any_key, default_value = "mpi")]
    by: Key,
    /// The value that the others are held against
    #[arg(long, value_name = "VALUE")]
    baseline: String,
    /// Keys that may differ between the sides, such as mpi when comparing runs
    #[arg(long, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    ignore: Vec<Key>,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    metric: MetricChoice,
    #[command(flatten)]
    selection: Selection,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: VerdictFormat,
}

pub fn compare(shared: &Shared, args: &CompareArgs) -> Result<Exit> {
    let filter = args.selection.conditions.filter();
    let database = shared.read_with(filter, args.ignore.iter().copied().chain([args.by]))?;
    let (by, baseline) = baseline_of(&database, args.by, &args.baseline)?;
    let runs = runs_for(&database, &args.selection, by, &baseline)?;
    let (metric, margin) = (args.metric.find(&database, &runs)?, args.margin.for_runs(&runs));
    let options = CompareOptions { by, baseline, metric, margin, ignore: args.ignore.clone() };
    let compared = &halobench_analysis::compare(&database, &runs, &options)?;
    match args.format.printing() {
        Some(own) => {
            own.print(|| Ok(verdicts::sections(compared)), || Ok(json::comparison(compared)))
        }
        None => print(junit::xml(&compared.findings, None)?),
    }?;
    Ok(compared.findings.outcome().into())
}
