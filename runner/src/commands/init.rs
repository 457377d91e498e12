//! `init`: writes an example suite, and a site file for the MPI builds on PATH.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use crate::exit::Exit;
use crate::output::{note, print, save};
use crate::site::{MpiEntry, default_machine, mpis_on_path};

#[derive(Args)]
pub struct InitArgs {
    /// Where to write suite.yaml and site.yaml
    #[arg(default_value = ".")]
    folder: PathBuf,
}

/// Quotes `text` for YAML. JSON's quoting serves, because a JSON string is valid YAML.
fn quoted(text: impl AsRef<Path>) -> String {
    json!(text.as_ref().to_string_lossy()).to_string()
}

fn site_text() -> String {
    let entry = |(name, entry): (String, MpiEntry)| {
        let tools = [("mpicc", entry.mpicc), ("launcher", entry.launcher)].into_iter();
        format!("  {name}:\n")
            + &tools
                .filter_map(|(key, path)| Some(format!("    {key}: {}\n", quoted(path?))))
                .collect::<String>()
    };
    let found: String = mpis_on_path().into_iter().map(entry).collect();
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
    Ok(Exit::Success)
}
