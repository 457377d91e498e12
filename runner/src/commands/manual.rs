//! `manual`: writes the man pages and the shell completions.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap_complete::{Generator, Shell};

use crate::exit::Exit;
use crate::output::{make_folder, save};

#[derive(Args)]
pub struct ManualArgs {
    /// A `share` folder; the files go where man and the shells look below it
    folder: PathBuf,
}

pub fn manual(mut cli: clap::Command, args: &ManualArgs) -> Result<Exit> {
    let pages = args.folder.join("man/man1");
    make_folder(&pages)?;
    clap_mangen::generate_to(cli.clone(), pages)?;
    for (shell, folder) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut cli, "halobench", &mut script);
        save(&args.folder.join(folder).join(shell.file_name("halobench")), script, 0o666)?;
    }
    Ok(Exit::Success)
}
