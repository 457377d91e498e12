//! `compare`: compares the results at each value of one key with those at a baseline value, such as
//! each MPI build with `openmpi`.

use anyhow::Result;
use clap::Args;
use halobench_model::Key;
use halobench_results::statistics::Verdict;
use halobench_results::{CompareOptions, Comparison};

use super::Shared;
use super::arguments::{Margin, MetricChoice, VerdictFormat, any_key};
use super::selection::{Selection, baseline_of, runs_for};
use crate::exit::Exit;
use crate::output::print;
use crate::present::{junit, verdicts};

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
    let database = shared.read_with(&filter, args.ignore.iter().copied().chain([args.by]))?;
    let (by, baseline) = baseline_of(&database, args.by, &args.baseline)?;
    let runs = runs_for(&database, &args.selection, by, &baseline)?;
    let options = CompareOptions {
        by,
        baseline,
        metric: args.metric.find(&database, &runs)?,
        margin: args.margin.for_runs(&runs),
        ignore: args.ignore.clone(),
        filter,
    };
    let comparison: Comparison = halobench_results::compare(&database, &runs, &options)?;
    match args.format.printing() {
        Some(printing) => {
            printing.print(|| Ok(verdicts::comparison(&comparison)), || Ok(&comparison))
        }
        None => print(junit::comparison(&comparison)?.trim_end()),
    }?;
    let overall =
        comparison.overall.iter().any(|overall| overall.judgement.verdict == Verdict::Slower);
    Ok(match () {
        () if overall || comparison.count(Verdict::Slower) > 0 => Exit::Slower,
        () if comparison.broken > 0 || comparison.points.is_empty() => Exit::Failed,
        () => Exit::Success,
    })
}
