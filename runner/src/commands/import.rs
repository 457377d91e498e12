//! `import` and `merge`. One bad file does not keep the others out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use halobench_model::{Key, Setting};
use halobench_results::{Database, Supplied};
use jiff::Timestamp;

use crate::cli::Shared;
use crate::exit::Exit;
use crate::output::{counted, note, print};

#[derive(Args)]
pub struct ImportArgs {
    /// The kind of each is told from its contents
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The MPI build's name, where the file has none [default: unknown]
    #[arg(long, value_name = "NAME")]
    mpi: Option<String>,
    /// The machine's name, where the file has none [default: unknown]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// The run's label, where the file has none
    #[arg(long)]
    label: Option<String>,
    /// When it was measured, such as 2024-03-31 [default: the log's own date, else the file's]
    #[arg(long, value_parser = Supplied::parse_date)]
    date: Option<Timestamp>,
    /// A key that the file does not tell, such as ranks=16
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<Setting>,
}

#[derive(Args)]
pub struct MergeArgs {
    /// Databases to read; they stay as they are
    #[arg(required = true, value_name = "DB")]
    databases: Vec<PathBuf>,
}

fn setting(text: &str) -> Result<Setting, String> {
    let (name, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Key::named(name.trim())?.parse(value)
}

fn each(files: &[PathBuf], mut take: impl FnMut(&Path) -> Result<String>) -> Result<Exit> {
    let mut exit = Exit::Fine;
    for file in files {
        match take(file) {
            Ok(summary) => print(format!("{}: {summary}", file.display()))?,
            Err(error) => {
                note(format!("error: {error:#}"));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}

pub fn import(shared: &Shared, args: &ImportArgs) -> Result<Exit> {
    let supplied = Supplied {
        mpi: args.mpi.clone(),
        machine: args.machine.clone(),
        label: args.label.clone(),
        date: args.date,
        settings: args.set.clone(),
    };
    let mut database = shared.create()?;
    each(&args.files, |file| {
        let imported = halobench_results::import(&mut database, file, &supplied)?;
        if imported.undated && imported.new_rows > 0 {
            note(format!(
                "{} has no date, so it got the file's modification time; --date gives another",
                file.display()
            ));
        }
        for name in &imported.overruled {
            note(format!("warning: {} has its own {name}, which was kept", file.display()));
        }
        let runs = match imported.runs[..] {
            [only] => format!("run {only}"),
            _ => counted(imported.runs.len(), "run"),
        };
        Ok(format!("{} in {runs}, {} new", counted(imported.rows, "row"), imported.new_rows))
    })
}

pub fn merge(shared: &Shared, args: &MergeArgs) -> Result<Exit> {
    let mut database = shared.create()?;
    each(&args.databases, |file| {
        // `merge *.db` may well name the target too.
        if file.canonicalize().ok() == database.path().canonicalize().ok() {
            return Ok("the database itself; nothing to do".into());
        }
        ensure!(
            file.metadata().map_or(true, |file| file.len() > 0),
            "{} is empty, not a halobench database",
            file.display()
        );
        let merged = database
            .merge(&Database::open_unchanged(file, shared.locking())?)
            .with_context(|| format!("cannot merge {}", file.display()))?;
        Ok(format!(
            "{}, {}",
            counted(merged.new_runs, "new run"),
            counted(merged.new_rows, "new row")
        ))
    })
}
