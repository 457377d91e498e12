//! `import`: reads JSON Lines and other benchmarks' logs into the database. If one file cannot be
//! read, the others are still imported.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use halobench_model::{InvalidInput, Key, Setting};
use halobench_results::ImportOptions;
use jiff::Timestamp;

use super::Shared;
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
    #[arg(long, value_parser = ImportOptions::parse_date)]
    date: Option<Timestamp>,
    /// A key that the file does not tell, such as ranks=16
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<Setting>,
}

fn setting(text: &str) -> Result<Setting, InvalidInput> {
    let (name, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Key::named(name.trim())?.parse(value)
}

pub fn for_each_file(
    files: &[PathBuf],
    mut take: impl FnMut(&Path) -> Result<String>,
) -> Result<Exit> {
    let mut exit = Exit::Success;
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
    let options = ImportOptions {
        mpi: args.mpi.clone(),
        machine: args.machine.clone(),
        label: args.label.clone(),
        date: args.date,
        settings: args.set.clone(),
    };
    let mut database = shared.create()?;
    for_each_file(&args.files, |file| {
        let imported = halobench_results::import(&mut database, file, &options)?;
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
