//! `show`: prints one run's results, failures and provenance.

use anyhow::Result;
use clap::Args;
use halobench_dataset::{Dataset, Detail};
use halobench_report::formats::json;
use halobench_report::results;

use super::publish::check_metric;
use super::selection::{Conditions, one_run};
use super::{Printing, Shared};
use crate::exit::Exit;

#[derive(Args)]
pub struct ShowArgs {
    /// A run's number or label [default: the latest]
    run: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Metrics to add as columns, such as mean_us, p99_us, first_us or pack_us
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metric: Vec<String>,
    #[command(flatten)]
    printing: Printing,
}

pub fn show(shared: &Shared, args: &ShowArgs) -> Result<Exit> {
    let database = shared.read_with(args.conditions.filter(), [])?;
    let run = one_run(&database, args.run.as_deref())?;
    let groups = database.groups(&run, Detail::Metrics)?;
    args.metric.iter().try_for_each(|name| check_metric(&groups, name, &[]))?;
    let sections = || {
        let sections =
            results::sections(&run, &database.status_counts(run.id)?, &groups, &args.metric);
        Ok([sections, vec![results::provenance(&database, &run, &groups)?]].concat())
    };
    args.printing.print(sections, || json::run(&database, &run, &groups))?;
    Ok(Exit::Success)
}
