//! `doctor`: tries each MPI build and GPU, and lists what it found.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use halobench_plots::{Block, Cell, Table, Tone, cells};
use serde::Serialize;
use serde_json::json;

use super::arguments::MpiChoice;
use super::{Printing, Shared};
use crate::execute::{RunContext, StopTime, check_install};
use crate::exit::{BadInput, Exit};
use crate::output::{counted, make_folder};
use crate::present::section;
use crate::site::{Allocation, default_machine, local_cores};

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    mpis: MpiChoice,
    #[command(flatten)]
    printing: Printing,
}

#[derive(Serialize)]
struct Finding {
    mpi: Option<String>,
    name: String,
    found: String,
    /// False for a problem that keeps an MPI build from being measured. A missing GPU is not one.
    ok: bool,
}

pub fn doctor(shared: &Shared, args: &DoctorArgs) -> Result<Exit> {
    let mut site = shared.site()?;
    let general =
        |name: &str, found: String, ok| Finding { mpi: None, name: name.into(), found, ok };
    let tool = |name, without: &str| {
        which::which(name)
            .map_or(format!("not found; {without}"), |path| path.display().to_string())
    };
    let machine = site.machine.clone().unwrap_or_else(default_machine);
    let mut findings = vec![
        general("machine", format!("{machine}, {} here", counted(local_cores(), "core")), true),
        general("cargo", tool("cargo", "it is needed only to build workers"), true),
        general("sbatch", tool("sbatch", "it is needed only by `submit`"), true),
    ];
    match site.complete(&args.mpis.mpi) {
        Err(error) if !error.is::<BadInput>() => {
            findings.push(general("MPI", error.to_string(), false))
        }
        other => other?,
    }

    // The trial launches keep their files in the output folder, as a run does, so that they also
    // test whether the ranks can reach that folder.
    let out_is_new = !shared.out.exists();
    make_folder(&shared.out)?;
    let mut folder =
        tempfile::Builder::new().prefix("doctor-").tempdir_in(std::path::absolute(&shared.out)?)?;
    let context = RunContext {
        folder: folder.path().to_owned(),
        lock: None,
        allocation: Allocation::here(true),
        oversubscribe: true,
        timeout: Duration::from_secs(30),
        stop: StopTime::default(),
    };
    for (mpi, entry) in &site.mpi {
        let finding =
            |name: &str, found, ok| Finding { mpi: Some(mpi.clone()), ..general(name, found, ok) };
        let outcome = check_install(mpi, entry, &context, &mut |name, found| {
            findings.push(finding(name, found, true))
        });
        findings.extend(outcome.err().map(|error| finding("problem", format!("{error:#}"), false)));
    }
    let healthy = findings.iter().all(|finding| finding.ok);
    folder.disable_cleanup(
        findings.iter().any(|finding| finding.found.contains(&*context.folder.to_string_lossy())),
    );
    drop(folder);
    if out_is_new {
        // This fails, harmlessly, if the folder holds the log of a failed launch.
        let _ = std::fs::remove_dir(&shared.out);
    }

    let row = |finding: &Finding| {
        let tone = if finding.ok { Tone::Plain } else { Tone::Bad };
        cells![finding.mpi.as_deref(), Cell::text(&finding.name).toned(tone), &finding.found]
    };
    let table = Table::new(["mpi", "what", "found"], findings.iter().map(row));
    args.printing.print(
        || Ok(vec![section("", [Block::Table(table)])]),
        || Ok(json!({"ok": healthy, "findings": findings})),
    )?;
    Ok(if healthy { Exit::Success } else { Exit::Failed })
}
