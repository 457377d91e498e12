//! First steps: `init`, `schema`, `suites` and `manual`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::{Generator, Shell};
use halobench_model::unknown;
use halobench_plots::{Block, Cell, Table};
use serde_json::json;

use crate::cli::{Cli, Printing};
use crate::exit::{Exit, bad_input};
use crate::input::{Suite, bundled, schema};
use crate::mpi;
use crate::output::{make_folder, note, print, print_json, save};
use crate::present::{count_cell, section};
use crate::sweep::venue::default_machine;

#[derive(Args)]
pub struct InitArgs {
    /// Where to write suite.yaml and site.yaml
    #[arg(default_value = ".")]
    folder: PathBuf,
}

/// A JSON string is a YAML string too.
fn quoted(text: impl AsRef<Path>) -> String {
    json!(text.as_ref().to_string_lossy()).to_string()
}

fn site_text() -> String {
    let entry = |(name, entry): (String, crate::input::MpiEntry)| {
        let tools = [("mpicc", entry.mpicc), ("launcher", entry.launcher)].into_iter();
        format!("  {name}:\n")
            + &tools
                .filter_map(|(key, path)| Some(format!("    {key}: {}\n", quoted(path?))))
                .collect::<String>()
    };
    let found: String = mpi::on_path().into_iter().map(entry).collect();
    let mpi = if found.is_empty() {
        "# No MPI was found on PATH.\n# mpi:\n".to_owned()
    } else {
        format!("mpi:\n{found}")
    };
    format!(include_str!("site.yaml"), machine = quoted(default_machine()), mpi = mpi)
}

pub fn init(args: &InitArgs) -> Result<Exit> {
    let mut written = 0;
    for (name, text) in
        [("suite.yaml", include_str!("suite.yaml").to_owned()), ("site.yaml", site_text())]
    {
        let path = args.folder.join(name);
        if path.symlink_metadata().is_ok() {
            note(format!("{} exists, and was left as it is", path.display()));
            continue;
        }
        save(&path, text, 0o666)?;
        print(path.display())?;
        written += 1;
    }
    ensure!(written > 0, "nothing was written; name another folder");
    note("next: halobench plan suite.yaml --site site.yaml");
    Ok(Exit::Fine)
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Suite,
    Site,
}

#[derive(Args)]
pub struct SchemaArgs {
    /// The kind of file
    #[arg(value_enum, default_value = "suite")]
    kind: Kind,
}

pub fn schema(args: &SchemaArgs) -> Result<Exit> {
    print_json(&match args.kind {
        Kind::Suite => schema::suite(),
        Kind::Site => schema::site(),
    })?;
    Ok(Exit::Fine)
}

#[derive(Args)]
pub struct SuitesArgs {
    /// Print this suite's text
    name: Option<String>,
    #[command(flatten)]
    printing: Printing,
}

pub fn suites(args: &SuitesArgs) -> Result<Exit> {
    if let Some(name) = &args.name {
        let text = bundled::text(name)
            .ok_or_else(|| bad_input(unknown("suite", name, bundled::names())))?;
        return print(text.trim_end()).map(|()| Exit::Fine);
    }
    let suites = bundled::names().map(Suite::bundled).collect::<Result<Vec<_>>>()?;
    let row = |suite: &Suite| {
        vec![
            Cell::text(&suite.name),
            count_cell(suite.cases.len() as u64),
            count_cell(suite.repeats.into()),
            Cell::text(&suite.description),
        ]
    };
    let object = |suite: &Suite| json!({"name": suite.name, "cases": suite.cases.len(), "repeats": suite.repeats, "description": suite.description});
    let table = Table::new(["name", "cases", "repeats", "description"], suites.iter().map(row));
    args.printing.print(
        || Ok(vec![section("", [Block::Table(table)])]),
        || Ok(json!({"suites": suites.iter().map(object).collect::<Vec<_>>()})),
    )?;
    Ok(Exit::Fine)
}

#[derive(Args)]
pub struct ManualArgs {
    /// A `share` folder; the files go where man and the shells look below it
    folder: PathBuf,
}

pub fn manual(args: &ManualArgs) -> Result<Exit> {
    let pages = args.folder.join("man/man1");
    make_folder(&pages)?;
    clap_mangen::generate_to(Cli::command(), pages)?;
    for (shell, folder) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "halobench", &mut script);
        save(&args.folder.join(folder).join(shell.file_name("halobench")), script, 0o666)?;
    }
    Ok(Exit::Fine)
}
