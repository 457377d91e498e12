//! `runs` and `show`.

use anyhow::Result;
use clap::Args;
use halobench_model::Status;
use halobench_plots::{Block, Cell, Table, Tone};
use halobench_results::{Run, Tally};
use serde_json::json;

use super::selection::{Conditions, one_run};
use crate::cli::{Printing, Shared};
use crate::exit::Exit;
use crate::present::{count_cell, results, section};

#[derive(Args)]
pub struct ShowArgs {
    /// A run's number or label [default: the latest]
    run: Option<String>,
    #[arg(long = "run", hide = true, conflicts_with = "run")]
    run_as_option: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Metrics to add as columns, such as pack_us or l2
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metric: Vec<String>,
    #[command(flatten)]
    printing: Printing,
}

fn row(run: &Run, tally: &Tally) -> Vec<Cell> {
    let failed = tally.count(Status::failed);
    let alarm = |count: u64| if count > 0 { Tone::Bad } else { Tone::Plain };
    vec![
        count_cell(run.id as u64),
        Cell::text(results::to_the_second(&run.started)),
        Cell::text(&run.machine),
        Cell::text(&run.suite),
        Cell::text(run.label.as_deref().unwrap_or_default()),
        count_cell(tally.count(|status| status == Status::Ok)),
        count_cell(tally.count(|status| status == Status::Skipped)),
        count_cell(failed).toned(alarm(failed)),
        count_cell(tally.missing),
        Cell::text(results::state(tally)).toned(alarm(tally.missing)),
    ]
}

pub fn runs(shared: &Shared, printing: Printing) -> Result<Exit> {
    let database = shared.open()?;
    let runs = database
        .runs()?
        .into_iter()
        .map(|run| Ok((database.tally(run.id)?, run)))
        .collect::<Result<Vec<_>>>()?;
    let columns = [
        "run", "started", "machine", "suite", "label", "ok", "skipped", "failed", "missing",
        "state",
    ];
    printing.print(
        || Ok(vec![section("", [Block::Table(Table::new(columns, runs.iter().map(|(tally, run)| row(run, tally))))])]),
        || Ok(json!({"runs": runs.iter().map(|(tally, run)| results::run_json(run, tally)).collect::<Vec<_>>()})),
    )?;
    Ok(Exit::Fine)
}

pub fn show(shared: &Shared, args: &ShowArgs) -> Result<Exit> {
    let database = shared.open()?;
    let run = one_run(&database, args.run.as_deref().or(args.run_as_option.as_deref()))?;
    let groups = database.groups_with_metrics(&run, &args.conditions.filter())?;
    args.metric.iter().try_for_each(|name| super::plot::check_metric(&groups, name, &[]))?;
    let sections = || {
        let blocks = results::table(&groups, &args.metric)
            .into_iter()
            .chain([results::headline(&run, &database.tally(run.id)?)]);
        let sections =
            [section(&results::title(&run), blocks)].into_iter().chain(results::troubles(&groups));
        Ok(sections.chain([results::provenance(&database, &run, &groups)?]).collect())
    };
    args.printing.print(sections, || results::json(&database, &run, &groups))?;
    Ok(Exit::Fine)
}
