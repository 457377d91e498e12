//! `delete`: removes runs with their rows and logs.

use std::rc::Rc;

use anyhow::{Result, ensure};
use clap::Args;
use halobench_dataset::{Dataset, Run};
use halobench_report::{counted, results};
use itertools::Itertools;

use super::Shared;
use super::removal::{DryRun, OwnLogs, PlannedRemoval};
use super::selection::{all_runs, named};
use crate::execute::Lock;
use crate::exit::{Exit, bad_input};
use crate::output::{note, print_lines};

#[derive(Args)]
pub struct DeleteArgs {
    /// Runs by number or label, or `latest`. A label names every run that has it
    #[arg(required_unless_present_any = ["number", "label"], value_name = "RUN")]
    runs: Vec<String>,
    /// The run with this number, whatever the labels are
    #[arg(long, value_name = "N")]
    number: Vec<i64>,
    /// The runs with this label, even one that looks like a number
    #[arg(long)]
    label: Vec<String>,
    #[command(flatten)]
    options: DryRun,
}

fn labelled(all: &[Rc<Run>], label: &str) -> Vec<Rc<Run>> {
    all.iter().filter(|run| run.label.as_deref() == Some(label)).cloned().collect()
}

/// The runs that `word` names, if it can be read in only one way.
fn unambiguous(all: &[Rc<Run>], word: &str) -> Result<Vec<Rc<Run>>> {
    let by_label = labelled(all, word);
    let is_no_label = |part: &str| {
        part.trim().parse::<i64>().is_ok() || ["latest", "previous", "all"].contains(&part.trim())
    };
    match &by_label[..] {
        [only] if word.parse() == Ok(only.id) => Ok(by_label),
        [_, ..] if word.split(',').all(is_no_label) => Err(bad_input(format!(
            "`{word}` is ambiguous, since it is also the label of run {}; use --number or --label. Nothing was deleted",
            by_label.iter().map(|run| run.id).join(", ")
        ))),
        [] if word.contains(',') => {
            word.split(',').map(|part| unambiguous(all, part)).flatten_ok().collect()
        }
        [] if word.trim() == "all" => Err(bad_input(
            "`delete` does not take `all`; name the runs, or remove the database's file",
        )),
        _ => named(all, word),
    }
}

fn chosen(all: &[Rc<Run>], args: &DeleteArgs) -> Result<Vec<Rc<Run>>> {
    let some = |runs: Vec<Rc<Run>>, what: String| {
        ensure!(!runs.is_empty(), "there is no run {what}; `halobench runs` lists them");
        Ok(runs)
    };
    let numbered = args.number.iter().map(|&number| {
        some(all.iter().filter(|run| run.id == number).cloned().collect(), number.to_string())
    });
    let by_label =
        args.label.iter().map(|label| some(labelled(all, label), format!("labelled `{label}`")));
    let runs = args.runs.iter().map(|word| unambiguous(all, word)).chain(numbered).chain(by_label);
    runs.flatten_ok().process_results(|runs| runs.unique_by(|run| run.id).collect())
}

/// Nothing is deleted unless every run exists and none is being measured.
pub fn delete(shared: &Shared, args: &DeleteArgs) -> Result<Exit> {
    let removal = PlannedRemoval::begin(shared, &args.options)?;
    let (database, is_dry) = (&removal.database, args.options.dry_run);
    let (runs, acceptances) = (chosen(&all_runs(database)?, args)?, database.acceptances()?);
    let (mut logs, mut lines) = (Vec::new(), Vec::new());
    for run in &runs {
        Lock::ensure_not_measured(database.path(), run.id)?;
        let own = OwnLogs::of(shared, database, run)?;
        let rows = counted(database.status_counts(run.id)?.count(|_| true), "row");
        let verb = if is_dry { "Would delete" } else { "Deleted" };
        lines.push(format!("{verb}: {}, with {rows}{}", results::title(run), own.listing()));
        logs.push(own);
    }
    let ids = runs.iter().map(|run| run.id).collect_vec();
    let is_accepted = |id: &&i64| acceptances.iter().any(|acceptance| acceptance.run == **id);
    let report = || {
        for id in ids.iter().filter(is_accepted) {
            note(format!("warning: with run {id}, `check` loses an accepted reference"));
        }
        print_lines(lines)
    };
    match is_dry {
        true => report(),
        false => removal.carry_out(&logs, |removal| removal.delete_runs(&ids), report),
    }
    .map(|()| Exit::Success)
}
