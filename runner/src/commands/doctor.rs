//! `build` and `doctor`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use halobench_model::{Backend, Bind, Threads};
use halobench_plots::{Block, Cell, Table, Tone};
use serde::Serialize;
use serde_json::json;

use super::MpiChoice;
use crate::cli::{Printing, Shared};
use crate::exit::{BadInput, Exit};
use crate::input::MpiEntry;
use crate::mpi::{self, Tools, Worker};
use crate::output::{counted, make_folder, note, print};
use crate::present::section;
use crate::sweep::schedule::Placement;
use crate::sweep::venue::{Venue, default_machine, local_cores};
use crate::sweep::{Bench, Hangar, Stop, greet, probe};

#[derive(Args)]
pub struct BuildArgs {
    #[command(flatten)]
    mpis: MpiChoice,
}

pub fn build(shared: &Shared, args: &BuildArgs) -> Result<Exit> {
    let (mut site, mut exit) = (shared.site()?, Exit::Fine);
    mpi::complete(&mut site, &args.mpis.mpi)?;
    for (name, entry) in &site.mpi {
        match Tools::for_building(name, entry).and_then(|tools| Worker::obtain(&tools)) {
            Ok(worker) => print(worker.path.display())?,
            Err(error) => {
                note(format!("error: {name}: {error:#}"));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}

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
    /// False for what keeps an MPI from being measured. A missing GPU does not.
    ok: bool,
}

/// Notes each step that works; the error is the first that does not.
fn examine(
    name: &str,
    entry: &MpiEntry,
    hangar: &Hangar,
    found: &mut dyn FnMut(&str, String),
) -> Result<()> {
    let tools = Tools::resolve(name, entry)?;
    found(
        "launcher",
        format!(
            "{} ({})",
            tools.launcher.display(),
            tools.family.map_or("template", |family| family.name())
        ),
    );
    let bench = Bench { worker: Worker::obtain(&tools)?, tools };
    found("worker", bench.worker.path.display().to_string());
    let pair = Placement {
        ranks: 2,
        nodes: None,
        per_node: None,
        bind: Bind::Core,
        threads: Threads::Single,
        spawned: 0,
    };
    let hello = greet(hangar, &bench, pair)?;
    found("library", format!("{} ({})", hello.library.version, hello.library.path));
    let places = hello.ranks.iter().map(|rank| format!("{} cpu {}", rank.host, rank.affinity));
    found("two ranks", places.collect::<Vec<_>>().join(", "));
    for backend in [Backend::Cuda, Backend::Hip] {
        let (awareness, hello) = probe(hangar, &bench, backend, pair)?;
        match hello
            .and_then(|hello| hello.ranks.into_iter().next()?.devices.remove(&backend))
            .zip(awareness)
        {
            Some((Ok(gpu), known)) => {
                found(backend.name(), format!("{}, {}", gpu.name, gpu.driver));
                found(
                    "GPU-aware",
                    format!("{}: {}", if known.aware { "yes" } else { "no" }, known.evidence),
                );
            }
            Some((Err(reason), _)) => found(backend.name(), format!("no GPU: {reason}")),
            None => found(backend.name(), "no GPU: the launch that looks for one failed".into()),
        }
    }
    Ok(())
}

pub fn doctor(shared: &Shared, args: &DoctorArgs) -> Result<Exit> {
    let mut site = shared.site()?;
    let general =
        |name: &str, found: String, ok| Finding { mpi: None, name: name.into(), found, ok };
    let tool = |name, without: &str| {
        which::which(name)
            .map_or(format!("not found; {without}"), |path| path.display().to_string())
    };
    let mut findings = vec![
        general(
            "machine",
            format!(
                "{}, {} here",
                site.machine.clone().unwrap_or_else(default_machine),
                counted(local_cores(), "core")
            ),
            true,
        ),
        general("cargo", tool("cargo", "it is needed only to build workers"), true),
        general("sbatch", tool("sbatch", "it is needed only by `submit`"), true),
    ];
    match mpi::complete(&mut site, &args.mpis.mpi) {
        Err(error) if !error.is::<BadInput>() => {
            findings.push(general("MPI", error.to_string(), false))
        }
        other => other?,
    }

    // Beside the results, as in a run: that too must be tried.
    make_folder(&shared.out)?;
    let mut folder =
        tempfile::Builder::new().prefix("doctor-").tempdir_in(std::path::absolute(&shared.out)?)?;
    let hangar = Hangar {
        folder: folder.path().to_owned(),
        lock: None,
        venue: Venue::here(true),
        oversubscribe: true,
        timeout: Duration::from_secs(30),
        stop: Stop::default(),
    };
    for (mpi, entry) in &site.mpi {
        let finding =
            |name: &str, found, ok| Finding { mpi: Some(mpi.clone()), ..general(name, found, ok) };
        let outcome = examine(mpi, entry, &hangar, &mut |name, found| {
            findings.push(finding(name, found, true))
        });
        findings.extend(outcome.err().map(|error| finding("problem", format!("{error:#}"), false)));
    }
    let healthy = findings.iter().all(|finding| finding.ok);
    folder.disable_cleanup(
        findings.iter().any(|finding| finding.found.contains(&*hangar.folder.to_string_lossy())),
    );
    drop(folder);
    // Only succeeds if this command made the folder, and it is empty again.
    let _ = std::fs::remove_dir(&shared.out);

    let row = |finding: &Finding| {
        let tone = if finding.ok { Tone::Plain } else { Tone::Bad };
        vec![
            Cell::text(finding.mpi.as_deref().unwrap_or_default()),
            Cell::text(&finding.name).toned(tone),
            Cell::text(&finding.found),
        ]
    };
    let table = Table::new(["mpi", "what", "found"], findings.iter().map(row));
    args.printing.print(
        || Ok(vec![section("", [Block::Table(table)])]),
        || Ok(json!({"ok": healthy, "findings": findings})),
    )?;
    Ok(if healthy { Exit::Fine } else { Exit::Failed })
}
