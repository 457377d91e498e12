//! `report`: writes the report, a single self-contained HTML page.

use anyhow::Result;
use clap::Args;
use halobench_analysis::{Conclusions, Question};
use halobench_model::Key;

use super::arguments::{Margin, any_key};
use super::publish::publish;
use super::selection::{Selection, baseline_of, runs_for};
use super::{Shared, question};
use crate::exit::Exit;
use crate::output::print;

#[derive(Args)]
pub struct ReportArgs {
    /// The key to compare by [default: the suite's `baseline`, else mpi, else method]
    #[arg(long, value_name = "KEY", value_parser = any_key, requires = "baseline")]
    by: Option<Key>,
    /// The value that the others are held against
    #[arg(long, value_name = "VALUE")]
    baseline: Option<String>,
    #[command(flatten)]
    margin: Margin,
    #[command(flatten)]
    selection: Selection,
}

pub fn report(shared: &Shared, args: &ReportArgs) -> Result<Exit> {
    let database = shared.read_with(args.selection.conditions.filter(), args.by)?;
    let baseline = |text| baseline_of(&database, args.by.unwrap_or(Key::Mpi), text);
    let baseline = args.baseline.as_deref().map(baseline).transpose()?;
    let runs = match &baseline {
        Some((by, value)) => runs_for(&database, &args.selection, *by, value)?,
        None => args.selection.runs_or_latest(&database)?,
    };
    let margin = args.margin.for_runs(&runs);
    let question = Question { baseline, margin, ..question::about(&database, runs)? };
    let paths = publish(&shared.out, &database, &mut Conclusions::of(&database, question)?, false)?;
    print(paths[0].display()).map(|()| Exit::Success)
}
