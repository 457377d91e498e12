//! `show`: prints one run's results, failures and provenance.

use anyhow::Result;
use clap::Args;

use super::selection::{Conditions, one_run};
use super::{Printing, Shared};
use crate::exit::Exit;
use crate::present::{check_metric, results, section};

#[derive(Args)]
pub struct ShowArgs {
    /// A run's number or label [default: the latest]
    run: Option<String>,
    #[arg(long = "run", hide = true, conflicts_with = "run")]
    run_as_option: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Metrics to add as columns, such as mean_us, p99_us, first_us or pack_us
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metric: Vec<String>,
    #[command(flatten)]
    printing: Printing,
}

pub fn show(shared: &Shared, args: &ShowArgs) -> Result<Exit> {
    let database = shared.read_with(&args.conditions.filter(), [])?;
    let run = one_run(&database, args.run.as_deref().or(args.run_as_option.as_deref()))?;
    let groups = database.groups_with_metrics(&run, &args.conditions.filter())?;
    args.metric.iter().try_for_each(|name| check_metric(&groups, name, &[]))?;
    let sections = || {
        let own = results::program_metrics(&groups);
        let blocks =
            results::table(&groups, if args.metric.is_empty() { &own } else { &args.metric })
                .into_iter()
                .chain([results::headline(&run, &database.status_counts(run.id)?)]);
        let sections = [section(&results::title(&run), blocks)]
            .into_iter()
            .chain(results::unmeasured(&groups));
        Ok(sections.chain([results::provenance(&database, &run, &groups)?]).collect())
    };
    args.printing.print(sections, || results::json(&database, &run, &groups))?;
    Ok(Exit::Success)
}
