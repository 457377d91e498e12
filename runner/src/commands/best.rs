//! `best`: ranks the values of some keys at each point of a stored run, and overall.

use anyhow::{Context, Result};
use clap::Args;
use halobench_analysis::Tuning;
use halobench_dataset::Detail;
use halobench_model::Key;
use halobench_report::formats::json;
use halobench_report::tuning;
use itertools::Itertools;

use super::arguments::{Margin, MetricChoice, any_key};
use super::selection::Selection;
use super::{Printing, Shared};
use crate::exit::{Exit, bad_input};

#[derive(Args)]
pub struct BestArgs {
    /// The keys whose values are ranked, such as method, mpi or env.UCX_RNDV_THRESH
    #[arg(long, required = true, value_name = "KEY,KEY", value_parser = any_key, value_delimiter = ',')]
    over: Vec<Key>,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    metric: MetricChoice,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    printing: Printing,
}

pub fn best(shared: &Shared, args: &BestArgs) -> Result<Exit> {
    let over = args.over.iter().copied().unique().collect_vec();
    let database = shared.read_with(args.selection.conditions.filter(), over.clone())?;
    let runs = args.selection.runs_or_latest(&database)?;
    let ([run], false) = (&runs[..], over.iter().any(|key| key.belongs_to_run())) else {
        return Err(bad_input(
            "`best` ranks within one run; `halobench compare` works across runs",
        ));
    };
    let (metric, margin) = (args.metric.find(&database, &runs)?, args.margin.for_runs(&runs));
    let groups = database.load(run, &database.selection, Detail::needed_for(&metric))?;
    let ranked = Tuning::of(&groups, &over, &metric, margin).with_context(|| {
        let names = over.iter().join(",");
        format!("nothing to rank: no measured point of run {} has several values of {names}; --run chooses another run", run.id)
    })?;
    args.printing.print(|| Ok(tuning::sections(&ranked)), || Ok(json::tuning(&ranked)))?;
    Ok(Exit::Success)
}
