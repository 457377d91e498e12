//! Short launches that test an MPI build rather than measure it: whether its ranks start, which
//! settings it has, and whether it is GPU-aware.

use anyhow::{Context, Result, bail, ensure};
use halobench_model::protocol::{Awareness, Provenance};
use halobench_model::{Backend, Bind, Case, Key, Method, Op, Placement, Status, Threads};
use itertools::Itertools;

use super::launch::LaunchEnd;
use super::worker::{WorkerBenchmark, WorkerTask};
use super::{RunContext, settings};
use crate::algorithms::Catalog;
use crate::site::{MpiEntry, MpiInstall, MpiTools};

pub const ONE_RANK: Placement = Placement {
    ranks: 1,
    nodes: None,
    per_node: None,
    cores_per_rank: 1,
    bind: Bind::None,
    backend: Backend::Host,
    threads: Threads::Single,
    spare_slots: 0,
};

/// The cases that test GPU awareness: a small and a large message, because MPI libraries send those
/// in different ways. A single rank can send only to itself, and only the `datatype` method does
/// that through MPI, so it gets one small case of that method.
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

/// Launches the worker with no cases, to see whether the ranks start and what they report. The
/// report is `None` if the launch failed or was stopped.
pub fn try_launch(
    context: &RunContext,
    install: &MpiInstall,
    placement: Placement,
    task: WorkerTask,
) -> Result<(Option<Provenance>, LaunchEnd)> {
    let mut running = WorkerBenchmark::start(context, install, (placement, 0), task)?;
    let (_, end) = running.finish()?;
    Ok((running.reported.take().filter(|_| !matches!(end, LaunchEnd::Failed(_))), end))
}

/// As [`try_launch`], but anything other than a clean end is an error.
fn report(
    context: &RunContext,
    install: &MpiInstall,
    placement: Placement,
    task: WorkerTask,
) -> Result<Provenance> {
    match try_launch(context, install, placement, task)? {
        (_, LaunchEnd::Failed(fault)) => bail!(fault.failure.reason),
        (_, LaunchEnd::Unclean(end)) => bail!(end.reason),
        (reported, _) => reported.context("the launch was stopped"),
    }
}

/// The provenance of one rank, with all the settings of its MPI library.
pub fn report_settings(context: &RunContext, install: &MpiInstall) -> Result<Provenance> {
    report(context, install, ONE_RANK, WorkerTask::listing_settings())
}

/// Reports each GPU library that is installed. A missing one is reported, with the reason, only if it is for
/// one of the backends in `gpus`.
fn check_gpu_libraries(
    context: &RunContext,
    install: &MpiInstall,
    gpus: &[Backend],
    found: &mut dyn FnMut(&str, String),
) {
    let task = WorkerTask { lists_gpu_libraries: true, ..WorkerTask::default() };
    let Ok(reported) = report(context, install, ONE_RANK, task) else {
        return found("GPU libraries", "none: the launch that looks for them failed".into());
    };
    for (library, file) in &reported.gpu_libraries {
        let advice = reported.advice.iter().filter(|own| own.0 == *library);
        let advice = String::from_iter(advice.map(|own| format!("; {}", own.1)));
        match file {
            Ok(file) => {
                found(&library.to_string(), format!("{} ({}){advice}", file.version, file.path))
            }
            Err(reason) if gpus.contains(&library.backend()) => {
                found(&library.to_string(), format!("none: {reason}"))
            }
            Err(_) => {}
        }
    }
}

/// Whether the CPU can read this GPU's memory and MPI shows no sign of GPU support. A verified exchange then
/// proves nothing, because an MPI that is not GPU-aware would pass it too.
fn may_copy_on_cpu(reported: &Provenance, backend: Backend) -> bool {
    let mut devices = reported.ranks.iter().filter_map(|rank| rank.devices.get(&backend)).flatten();
    // Open MPI can leave GPUs to UCX, and then does not claim them. MVAPICH2 has no query for AMD's.
    let has_support = reported.gpu_queries.get(&backend) == Some(&true)
        || reported.support_libraries.contains_key(&format!("ucx_{backend}"))
        || reported.variables.get("MV2_USE_ROCM").is_some_and(|value| value == "1");
    !has_support && devices.any(|device| device.is_host_readable)
}

/// Tests whether MPI takes device pointers. Returns the answer, which is None if the run was
/// stopped, and the provenance that the ranks reported.
///
/// MPI's own query can be wrong either way, and a wrong yes ends in a segmentation fault. So a real
/// exchange is tried, in a separate launch that is allowed to crash.
pub fn probe(
    context: &RunContext,
    install: &MpiInstall,
    backend: Backend,
    placement: Placement,
) -> Result<(Option<Awareness>, Option<Provenance>)> {
    let assumed = Awareness { aware: true, evidence: String::new() };
    let (cases, awareness) = (trials(backend, placement), [(backend, assumed)].into());
    let task = WorkerTask { cases, awareness, ..WorkerTask::default() };
    let mut running = WorkerBenchmark::start(context, install, (placement, 0), task)?;
    let (outcomes, end) = running.finish()?;
    let reported = running.reported.take();
    let refusal = outcomes.into_iter().find(|row| row.status != Status::Ok);
    // The evidence names no path or process ID, so that it is the same from run to run.
    let (aware, finding) = match (refusal, end) {
        (_, LaunchEnd::Stopped) => return Ok((None, None)),
        (Some(failure), _) if !failure.status.failed() => {
            (false, format!("it could not be tried: {}", failure.reason.unwrap_or_default()))
        }
        (Some(_), _) => (false, "an exchange of device pointers delivered wrong data".into()),
        (None, LaunchEnd::Failed(fault)) => (
            false,
            format!("a trial exchange of device pointers ended as {}", fault.failure.status),
        ),
        _ if reported.as_ref().is_some_and(|reported| may_copy_on_cpu(reported, backend)) => (
            false,
            "an exchange was verified, but the CPU can read this GPU's memory, and MPI shows no sign of GPU support".into(),
        ),
        (None, LaunchEnd::Complete | LaunchEnd::Unclean(_)) => {
            (true, "an exchange of device pointers was verified".into())
        }
    };
    let claim = match reported.as_ref().and_then(|reported| reported.gpu_queries.get(&backend)) {
        Some(true) => "; MPI's own query says yes",
        Some(false) => "; MPI's own query says no",
        None => "",
    };
    Ok((Some(Awareness { aware, evidence: format!("{finding}{claim}") }), reported))
}

/// The checks of `doctor` for one MPI build: its launcher, its worker, a launch of two ranks,
/// the GPUs and their libraries, its collective algorithms, and the site's settings. It calls `found` for each finding, and returns the error of the
/// first step that fails.
pub fn check_install(
    name: &str,
    entry: &MpiEntry,
    context: &RunContext,
    is_listed: impl Fn(Op) -> bool,
    found: &mut dyn FnMut(&str, String),
) -> Result<()> {
    let tools = MpiTools::resolve(name, entry)?;
    let family = tools.family.map_or("template".into(), |family| family.to_string());
    found("launcher", format!("{} ({family})", tools.launcher.display()));
    let install = MpiInstall::of(tools, true)?;
    found("worker", install.worker.display().to_string());
    let pair = Placement { ranks: 2, bind: Bind::Core, ..ONE_RANK };
    let reported = report(context, &install, pair, WorkerTask::default())?;
    found("library", format!("{} ({})", reported.library.version, reported.library.path));
    let mut places =
        reported.ranks.iter().map(|rank| format!("{} cpu {}", rank.host, rank.affinity));
    found("two ranks", places.join(", "));
    let mut gpus = Vec::new();
    for backend in [Backend::Cuda, Backend::Hip] {
        let (awareness, reported) =
            probe(context, &install, backend, Placement { backend, ..pair })?;
        match reported
            .and_then(|reported| reported.ranks.into_iter().next()?.devices.remove(&backend))
            .zip(awareness)
        {
            Some((Ok(gpu), known)) => {
                gpus.push(backend);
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
    if !gpus.is_empty() {
        check_gpu_libraries(context, &install, &gpus, found);
    }
    let of_site = settings::of_site(&install.tools, &Vec::new());
    let Ok(reported) = report_settings(context, &install) else { return Ok(()) };
    let catalog = Catalog::of(&reported, &install.tools);
    for op in
        Op::ALL.iter().copied().filter(|&op| is_listed(op) && catalog.names(op).next().is_some())
    {
        found(&format!("{op} algorithms"), catalog.names(op).join(", "));
    }
    let ignored = settings::ignored(&of_site, &reported, &catalog);
    ensure!(ignored.is_empty(), "a setting of the site file is ignored: {}", ignored.join("; "));
    Ok(())
}
