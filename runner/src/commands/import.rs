//! `import`: reads JSON Lines, CSV and other benchmarks' logs into the database. If one file cannot be
//! read, the others are still imported.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use halobench_dataset::{Dataset, Detail};
use halobench_model::{InvalidInput, Key, Setting};
use halobench_report::formats::text;
use halobench_report::{counted, results, section};
use halobench_results::{Access, Database, ImportOptions, Imported};
use itertools::Itertools;
use jiff::Timestamp;

use super::Shared;
use crate::exit::Exit;
use crate::output::{note, print};

#[derive(Args)]
pub struct ImportArgs {
    /// The kind of each is told from its contents. `-` is standard input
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
    /// Show the rows that would be stored, and store nothing
    #[arg(long)]
    dry_run: bool,
}

fn setting(text: &str) -> Result<Setting, InvalidInput> {
    let (name, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    match Key::named(name.trim())? {
        // A log may hold an operation that halobench does not run.
        Key::Op => Key::Op
            .parse(value)
            .or_else(|_| Ok(Setting::Open(Key::Op, Key::Op.parse_value(value)?.1))),
        key => key.parse(value),
    }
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

/// Imports `file` into an empty database that is then thrown away, and shows what that holds.
fn dry_run(file: &Path, options: &ImportOptions) -> Result<Imported> {
    let scratch = tempfile::NamedTempFile::new()?;
    let mut database = Database::open(scratch.path(), Access::PRIVATE)?;
    let imported = halobench_results::import(&mut database, file, options)?;
    for run in database.runs()? {
        let groups = database.groups(&run, Detail::Metrics)?;
        let measurements =
            groups.iter().flat_map(|group| &group.rows).flat_map(|row| &row.measurements);
        let metrics = measurements.map(|one| one.metric.clone()).unique().collect_vec();
        let title = format!("On {}, {}", run.machine, results::to_the_second(&run.started));
        print(text::terminal(&[section(&title, results::table(&groups, &metrics))]))?;
    }
    Ok(imported)
}

pub fn import(shared: &Shared, args: &ImportArgs) -> Result<Exit> {
    let options = ImportOptions {
        mpi: args.mpi.clone(),
        machine: args.machine.clone(),
        label: args.label.clone(),
        date: args.date,
        settings: args.set.clone(),
    };
    let mut database = (!args.dry_run).then(|| shared.create()).transpose()?;
    for_each_file(&args.files, |file| {
        let imported = match &mut database {
            Some(database) => halobench_results::import(database, file, &options)?,
            None => dry_run(file, &options)?,
        };
        for warning in &imported.warnings {
            note(format!("warning: in {}, {warning}", file.display()));
        }
        if imported.undated && imported.new_rows > 0 {
            note(format!(
                "{} has no date, so it got the file's modification time; --date gives another",
                file.display()
            ));
        }
        for name in &imported.overruled {
            note(format!("warning: {} has its own {name}, which was kept", file.display()));
        }
        if args.dry_run {
            let (rows, runs) = (counted(imported.rows, "row"), counted(imported.runs.len(), "run"));
            return Ok(format!("{rows} in {runs}; nothing was stored"));
        }
        let runs = match imported.runs[..] {
            [only] => format!("run {only}"),
            _ => counted(imported.runs.len(), "run"),
        };
        Ok(format!("{} in {runs}, {} new", counted(imported.rows, "row"), imported.new_rows))
    })
}
