//! `merge`: copies the runs of other databases into this one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_report::counted;
use halobench_results::Database;

use super::Shared;
use super::import::for_each_file;
use super::selection::Selection;
use crate::exit::Exit;

#[derive(Args)]
pub struct MergeArgs {
    /// Databases to read; they stay as they are
    #[arg(required = true, value_name = "DB")]
    databases: Vec<PathBuf>,
    /// Only these runs of each database, by number or label, or `latest` [default: all]
    #[arg(long, value_name = "RUN,RUN")]
    run: Vec<String>,
}

pub fn merge(shared: &Shared, args: &MergeArgs) -> Result<Exit> {
    let mut database = shared.create()?;
    let selection = Selection { run: args.run.clone(), ..Selection::default() };
    for_each_file(&args.databases, |file| {
        // `merge *.db` may well name the target too.
        if file.canonicalize().ok() == database.path().canonicalize().ok() {
            return Ok("the database itself; nothing to do".into());
        }
        let is_empty = file.metadata().is_ok_and(|file| file.len() == 0);
        ensure!(!is_empty, "{} is empty, not a halobench database", file.display());
        let other = Database::read(file, shared.access(file))?;
        let merged = selection
            .runs_or_all(&other)
            .and_then(|runs| database.merge(&other, &runs))
            .with_context(|| format!("cannot merge {}", file.display()))?;
        let (runs, rows) =
            (counted(merged.new_runs.len(), "new run"), counted(merged.new_rows, "new row"));
        let is_renumbered = merged.new_runs.iter().any(|(theirs, ours)| theirs != ours);
        let renumbered = match merged.new_runs[..] {
            [(theirs, ours)] if is_renumbered => format!("; its run {theirs} is run {ours} here"),
            [(_, first), .., (_, last)] if is_renumbered => {
                format!("; they are runs {first} to {last} here")
            }
            _ => String::new(),
        };
        Ok(format!("{runs}, {rows}{renumbered}"))
    })
}
