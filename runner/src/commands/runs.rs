//! `runs`: lists the runs in the database.

use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Run, StatusCounts};
use halobench_model::Status;
use halobench_report::formats::json;
use halobench_report::{Cell, Table, Tone, cells, results, section};
use itertools::Itertools;
use serde_json::json;

use super::{Printing, Shared};
use crate::exit::Exit;

fn row(run: &Run, counts: &StatusCounts) -> Vec<Cell> {
    let failed = counts.count(Status::failed);
    let alarm = |count: u64| if count > 0 { Tone::Bad } else { Tone::Plain };
    let [ok, skipped] = [Status::Ok, Status::Skipped].map(|one| counts.count(|other| other == one));
    let started = results::to_the_second(&run.started);
    let (failed, state) =
        (Cell::from(failed).toned(alarm(failed)), Cell::text(results::state(counts)));
    let identity = cells![run.id, started, &run.machine, &run.suite, run.label.as_deref()];
    [identity, cells![ok, skipped, failed, counts.missing, state.toned(alarm(counts.missing))]]
        .concat()
}

pub fn runs(shared: &Shared, printing: Printing) -> Result<Exit> {
    let database = shared.read()?;
    let with_counts = |run: Rc<Run>| Ok((database.status_counts(run.id)?, run));
    let runs = database.runs()?.into_iter().map(with_counts).collect::<Result<Vec<_>>>()?;
    let columns = [
        "run", "started", "machine", "suite", "label", "ok", "skipped", "failed", "missing",
        "state",
    ];
    let table = Table::block(columns, runs.iter().map(|(counts, run)| row(run, counts)));
    let headings = runs.iter().map(|(counts, run)| json::run_heading(run, counts)).collect_vec();
    printing.print(|| Ok(vec![section("", [table])]), || Ok(json!({"runs": headings})))?;
    Ok(Exit::Success)
}
