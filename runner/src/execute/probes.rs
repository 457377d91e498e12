//! Launches that ask an MPI a question rather than measure it.

use anyhow::{Context, Result, bail};
use halobench_model::protocol::{Awareness, Outcome, Provenance};
use halobench_model::{Backend, Bind, Case, Key, Method, Placement, Threads};
use itertools::Itertools;

use super::RunContext;
use super::launch::LaunchEnd;
use super::worker::WorkerBenchmark;
use crate::site::{MpiEntry, MpiInstall, MpiTools};

/// A small and a large message, which libraries send in different ways. One rank has nobody to
/// send to but itself, which only `datatype` does through MPI.
fn trials(backend: Backend, placement: Placement) -> Vec<Case> {
    let (method, edges) = if placement.ranks == 1 {
        (Method::Datatype, &[4][..])
    } else {
        (Method::Packed, &[4, 256][..])
    };
    let trial = |&edge: &u64| {
        let keys = format!(
            "backend={backend} ranks={} axis=z scaling=weak size={edge}x{edge}x2 method={method} route=aware iters=1 warmup=0",
            placement.ranks
        );
        let pairs = keys.split(' ').filter_map(|pair| pair.split_once('='));
        let settings = pairs.flat_map(|(key, value)| Key::any(key).parse(value)).collect_vec();
        Case::resolve(&settings).expect("a small case")
    };
    edges.iter().map(trial).collect()
}

/// Whether the ranks start at all, and what they then report.
fn try_launch(
    context: &RunContext,
    install: &MpiInstall,
    placement: Placement,
) -> Result<Provenance> {
    let mut running =
        WorkerBenchmark::start(context, install, (placement, 0), Vec::new(), [].into())?;
    match running.finish()?.1 {
        LaunchEnd::Failed(fault) => bail!(fault.failure.reason),
        LaunchEnd::Unclean(end) => bail!(end.reason),
        LaunchEnd::Complete | LaunchEnd::Stopped => {
            running.reported.take().context("the launch was stopped")
        }
    }
}

/// Whether MPI takes device pointers, unless the run was stopped, and what the ranks reported.
/// Its own answer is wrong in both directions, and a wrong yes is a segmentation fault, so it is
/// tried in a launch that may crash.
pub fn probe(
    context: &RunContext,
    install: &MpiInstall,
    backend: Backend,
    placement: Placement,
) -> Result<(Option<Awareness>, Option<Provenance>)> {
    let assumed = Awareness { aware: true, evidence: String::new() };
    let (cases, awareness) = (trials(backend, placement), [(backend, assumed)].into());
    let mut running = WorkerBenchmark::start(context, install, (placement, 0), cases, awareness)?;
    let (outcomes, end) = running.finish()?;
    let refusal = outcomes.into_iter().find_map(|outcome| match outcome {
        Outcome::Failed(failure) => Some(failure),
        Outcome::Measured(_) => None,
    });
    // No path or process number, so that the evidence reads the same every night.
    let (aware, finding) = match (refusal, end) {
        (_, LaunchEnd::Stopped) => return Ok((None, None)),
        (Some(failure), _) if !failure.status.failed() => {
            (false, format!("it could not be tried: {}", failure.reason))
        }
        (Some(_), _) => (false, "an exchange of device pointers delivered wrong data".into()),
        (None, LaunchEnd::Failed(fault)) => (
            false,
            format!("a trial exchange of device pointers ended as {}", fault.failure.status),
        ),
        (None, LaunchEnd::Complete | LaunchEnd::Unclean(_)) => {
            (true, "an exchange of device pointers was verified".into())
        }
    };
    let reported = running.reported.take();
    let claim = match reported.as_ref().and_then(|reported| reported.gpu_queries.get(&backend)) {
        Some(true) => "; MPI's own query says yes",
        Some(false) => "; MPI's own query says no",
        None => "",
    };
    Ok((Some(Awareness { aware, evidence: format!("{finding}{claim}") }), reported))
}

/// Notes each step that works; the error is the first that does not.
pub fn examine(
    name: &str,
    entry: &MpiEntry,
    context: &RunContext,
    found: &mut dyn FnMut(&str, String),
) -> Result<()> {
    let tools = MpiTools::resolve(name, entry)?;
    let family = tools.family.map_or("template".into(), |family| family.to_string());
    found("launcher", format!("{} ({family})", tools.launcher.display()));
    let install = MpiInstall::of(tools, true)?;
    found("worker", install.worker.display().to_string());
    let pair = Placement {
        ranks: 2,
        nodes: None,
        per_node: None,
        bind: Bind::Core,
        threads: Threads::Single,
        spare_slots: 0,
    };
    let reported = try_launch(context, &install, pair)?;
    found("library", format!("{} ({})", reported.library.version, reported.library.path));
    let mut places =
        reported.ranks.iter().map(|rank| format!("{} cpu {}", rank.host, rank.affinity));
    found("two ranks", places.join(", "));
    for backend in [Backend::Cuda, Backend::Hip] {
        let (awareness, reported) = probe(context, &install, backend, pair)?;
        match reported
            .and_then(|reported| reported.ranks.into_iter().next()?.devices.remove(&backend))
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
