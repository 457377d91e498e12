//! `accept`: makes the level of a run the reference that `check` holds later runs to, and acknowledges
//! the points that are missing or failing.

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_analysis::{Acceptable, acceptable};
use halobench_dataset::{Acceptance, Dataset, Trouble, timestamp};
use halobench_report::counted;
use itertools::Itertools;
use jiff::Timestamp;

use super::Shared;
use super::selection::{Conditions, Watched};
use crate::exit::Exit;
use crate::output::{note, print_lines};

#[derive(Args)]
pub struct AcceptArgs {
    /// A run's number or label [default: the results that `check` looks at]
    #[arg(conflicts_with_all = ["machine", "suite"])]
    run: Option<String>,
    #[command(flatten)]
    watched: Watched,
    #[command(flatten)]
    conditions: Conditions,
    /// Why this level is accepted; `check` and the report show it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Take back the last call of `accept`
    #[arg(long, conflicts_with_all = ["run", "machine", "suite", "conditions", "note"])]
    undo: bool,
}

/// A line for each run whose levels are accepted, and one for each kind of trouble that is acknowledged.
fn lines(acceptances: &[Acceptance], now: &str) -> Vec<String> {
    let levels = acceptances.iter().filter_map(|own| {
        let count = own.points.values().filter(|trouble| trouble.is_none()).count();
        (count > 0).then(|| {
            format!("Run {} is {now} the reference for {}", own.run, counted(count, "point"))
        })
    });
    let troubles = acceptances.iter().flat_map(|own| own.points.values().flatten());
    let troubles = troubles.sorted().dedup_with_count().map(|(count, trouble)| {
        let what = match trouble {
            Trouble::Missing => "The absence",
            Trouble::Failing => "The failure",
            Trouble::Wrong => "The wrong data",
        };
        format!("{what} of {} is {now} acknowledged", counted(count, "point"))
    });
    levels.chain(troubles).collect()
}

fn undo(shared: &Shared) -> Result<Exit> {
    let mut all = shared.read()?.acceptances()?;
    let last = all.last().context("nothing has been accepted")?.accepted.clone();
    all.retain(|own| own.accepted == last);
    shared.open_to_write()?.write(|writer| writer.take_back(&last))?;
    print_lines(lines(&all, "no longer")).map(|()| Exit::Success)
}

pub fn accept(shared: &Shared, args: &AcceptArgs) -> Result<Exit> {
    if args.undo {
        return undo(shared);
    }
    let database = shared.read_with(args.conditions.filter(), [])?;
    let scope = args.watched.scope_unless(&database, args.run.as_deref())?;
    let Acceptable { runs, disturbed } = acceptable(&database, &scope)?;
    drop(database);
    if disturbed > 0 {
        let points = counted(disturbed, "point");
        note(format!(
            "left out: {points} of which every launch was disturbed, and so is no reference"
        ));
    }
    let last = scope.runs()[scope.runs().len() - 1].id;
    ensure!(!runs.is_empty(), "nothing to accept: no undisturbed row of run {last} is selected");
    let accepted = timestamp(Timestamp::now());
    let acceptance = |(run, points)| Acceptance {
        run,
        accepted: accepted.clone(),
        note: args.note.clone(),
        points,
    };
    let acceptances = runs.into_iter().map(acceptance).collect_vec();
    shared
        .open_to_write()?
        .write(|writer| acceptances.iter().try_for_each(|own| writer.accept(own)))?;
    print_lines(lines(&acceptances, "now")).map(|()| Exit::Success)
}
