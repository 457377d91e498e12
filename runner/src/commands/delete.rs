//! `delete`: removes runs with their rows and logs.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;

use super::Shared;
use super::selection::{all_runs, named};
use crate::execute::lock_run;
use crate::exit::Exit;
use crate::output::{note, print};
use crate::present::results;

#[derive(Args)]
pub struct DeleteArgs {
    /// Runs by number or label, or `latest`. A label names every run that has it
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
}

/// Removes a file or a folder of logs, and returns whether it was there.
pub(super) fn remove_logs(path: &Path) -> Result<bool> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => {
            removed.map(|()| true).with_context(|| format!("cannot remove {}", path.display()))
        }
    }
}

/// Nothing is deleted unless every run exists and none is being measured.
pub fn delete(shared: &Shared, args: &DeleteArgs) -> Result<Exit> {
    let mut database = shared.open()?;
    let all = all_runs(&database)?;
    let runs: Vec<_> = args.runs.iter().map(|word| named(&all, word)).flatten_ok().try_collect()?;
    let runs = runs.into_iter().unique_by(|run| run.id).collect_vec();
    let mut locks = Vec::new();
    for run in &runs {
        if database.status_counts(run.id)?.missing > 0 {
            locks.push(lock_run(&database, run.id)?);
        }
    }
    let references =
        database.acceptances()?.into_iter().map(|acceptance| acceptance.run).collect_vec();
    database.write(|writer| runs.iter().try_for_each(|run| writer.delete_run(run.id)))?;
    for run in &runs {
        print(format!("Deleted: {}", results::title(run)))?;
        if references.contains(&run.id) {
            note(format!(
                "warning: run {} was an accepted reference, which `check` no longer uses",
                run.id
            ));
        }
        remove_logs(&shared.logs_of(run)?)?;
    }
    locks.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
    Ok(Exit::Success)
}
