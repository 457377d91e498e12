//! `accept`: makes the level of a run the reference that `check` holds later runs to.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use clap::Args;
use halobench_analysis::latest_results;
use halobench_dataset::{Acceptance, Group, timestamp};
use halobench_model::TIME_US;
use halobench_report::counted;
use jiff::Timestamp;

use super::Shared;
use super::selection::{Conditions, LatestDay};
use crate::exit::Exit;
use crate::output::{note, print_lines};

#[derive(Args)]
pub struct AcceptArgs {
    /// A run's number or label [default: the results that `check` looks at]
    #[arg(conflicts_with_all = ["machine", "suite"])]
    run: Option<String>,
    #[command(flatten)]
    latest: LatestDay,
    #[command(flatten)]
    conditions: Conditions,
    /// Why this level is accepted; `check` and the report show it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

pub fn accept(shared: &Shared, args: &AcceptArgs) -> Result<Exit> {
    let database = shared.read_with(args.conditions.filter(), [])?;
    let runs = args.latest.runs_unless(&database, args.run.as_deref())?;
    let groups = latest_results(&database, &runs, TIME_US)?.into_iter();
    let (measured, others): (Vec<_>, Vec<_>) = groups.partition(Group::is_measured);
    ensure!(
        !measured.is_empty(),
        "nothing to accept: no measured row of run {} is selected",
        runs[runs.len() - 1].id
    );
    let accepted = timestamp(Timestamp::now());
    let acceptances =
        Vec::from_iter(measured.chunk_by(|a, b| a.run.id == b.run.id).map(|own| Acceptance {
            run: own[0].run.id,
            accepted: accepted.clone(),
            note: args.note.clone(),
            points: HashSet::from_iter(own.iter().map(|group| (group.case_id, group.mpi.clone()))),
        }));
    drop(database);
    shared
        .open_to_write()?
        .write(|writer| acceptances.iter().try_for_each(|acceptance| writer.accept(acceptance)))?;
    if !others.is_empty() {
        note(format!("{} without a time cannot be accepted", counted(others.len(), "point")));
    }
    let line = |one: &Acceptance| {
        format!("Run {} is now the reference for {}", one.run, counted(one.points.len(), "point"))
    };
    print_lines(acceptances.iter().map(line)).map(|()| Exit::Success)
}
