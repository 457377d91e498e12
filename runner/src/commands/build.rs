//! `build`: builds the worker for each MPI build, and prints its path.

use anyhow::Result;
use clap::Args;

use super::Shared;
use super::arguments::MpiChoice;
use crate::exit::Exit;
use crate::output::{note, print};
use crate::site::{MpiInstall, MpiTools};

#[derive(Args)]
pub struct BuildArgs {
    #[command(flatten)]
    mpis: MpiChoice,
}

pub fn build(shared: &Shared, args: &BuildArgs) -> Result<Exit> {
    let (mut site, mut exit) = (shared.site()?, Exit::Success);
    site.complete(&args.mpis.mpi)?;
    for (name, entry) in &site.mpi {
        match MpiTools::for_building(name, entry).and_then(|tools| MpiInstall::of(tools, true)) {
            Ok(install) => print(install.worker.display())?,
            Err(error) => {
                note(format!("error: {name}: {error:#}"));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}
