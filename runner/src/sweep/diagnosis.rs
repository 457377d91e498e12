//! What went wrong with a launch, whom it concerns, and what the user can do about it.

use std::collections::BTreeMap;
use std::time::Duration;

use halobench_model::Status;
use halobench_model::protocol::{Failure, Hello};

use super::schedule::Placement;
use crate::mpi::Tools;
use crate::mpi::launcher::Family;

/// The cases that a fault concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The one under way.
    Case,
    /// Those of this launch; another launch may fare better.
    Launch,
    /// All that are launched in the same way.
    Placement,
    Mpi,
    /// The run's own disk is full: nothing can go on, and no case is to blame.
    Run,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Starting,
    BetweenCases,
    InCase,
}

impl Stage {
    pub fn of(greeted: bool, in_case: bool) -> Self {
        match (greeted, in_case) {
            (false, _) => Self::Starting,
            (true, false) => Self::BetweenCases,
            (true, true) => Self::InCase,
        }
    }
}

const MISMATCH: &str = "launcher and library do not match";
const NO_CORES: &str = "the launcher has too few cores for these ranks; give it more, or set `oversubscribe: true` in the site file";
const SHARED_MEMORY: &str =
    "/dev/shm is full or too small; free it, or enlarge it (in a container: --shm-size)";

/// Lines in a log that settle the matter, whatever case was under way.
const ALWAYS: [(&str, Reach, &str); 3] = [
    (
        "cannot write the events file",
        Reach::Run,
        "the output folder cannot be written; its disk may be full",
    ),
    (
        "GTL library is not linked",
        Reach::Mpi,
        "Cray MPICH has GPU support turned on, but its GTL library is not linked; load the craype-accel module in `setup`, or set MPICH_GPU_SUPPORT_ENABLED=0",
    ),
    (
        "use the worker of the same release",
        Reach::Mpi,
        "the worker is from another release of halobench",
    ),
];

/// Lines that explain a launch that never reached the worker's first event.
const AT_START: [(&str, Status, Reach, &str); 12] = [
    ("not enough slots available", Status::Skipped, Reach::Placement, NO_CORES),
    ("More processors requested than permitted", Status::Skipped, Reach::Placement, NO_CORES),
    ("binding more\nprocesses than cpus", Status::Skipped, Reach::Placement, NO_CORES),
    ("requested more processes than the ppr", Status::Skipped, Reach::Placement, NO_CORES),
    (
        "error while loading shared libraries",
        Status::Crashed,
        Reach::Mpi,
        "the worker cannot load a library; add the MPI's `prefix` or `setup` to the site file",
    ),
    (
        "the nodes must share the output folder",
        Status::Crashed,
        Reach::Placement,
        "rank 0 cannot read its job; put --out on a file system that the nodes share",
    ),
    ("/dev/shm", Status::Crashed, Reach::Placement, SHARED_MEMORY),
    (
        "direct launched using \"srun\"",
        Status::Crashed,
        Reach::Mpi,
        "launcher and library do not match; add --mpi=pmix to `args`",
    ),
    (
        "symbol lookup error",
        Status::Crashed,
        Reach::Mpi,
        "launcher and library do not match; name an `mpicc` and a `launcher` of one MPI",
    ),
    (
        "cannot start ",
        Status::Crashed,
        Reach::Mpi,
        "the launcher cannot be started; mend `launcher` in the site file",
    ),
    (
        "Couldn't find the specified plugin name for mpi",
        Status::Crashed,
        Reach::Mpi,
        "srun has no such --mpi; `srun --mpi=list` shows what it has",
    ),
    (
        "step creation temporarily disabled",
        Status::Timeout,
        Reach::Launch,
        "srun waited for resources that another step holds; end that step, or add --overlap to `args`",
    ),
];

/// Holds the world that the worker found to the one that was asked for.
pub fn of_hello(hello: &Hello, placement: Placement, tools: &Tools) -> Option<Fault> {
    let fault = |reach, reason: String| {
        Some(Fault { failure: Failure::new(Status::Crashed, reason), reach })
    };
    if hello.world_size != placement.ranks {
        let remedy = match tools.family {
            Some(Family::Srun) => "add --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH) to `args`",
            _ => "name an `mpicc` and a `launcher` of one MPI in the site file",
        };
        let (launcher, library) = (tools.launcher.display(), &hello.library.version);
        return fault(
            Reach::Placement,
            format!(
                "{MISMATCH}: {launcher} was to start {} ranks, but {library} sees a world size of {}; {remedy}",
                placement.ranks, hello.world_size
            ),
        );
    }
    if let Some((rank, report)) =
        hello.ranks.iter().enumerate().find(|(_, report)| !report.missing_variables.is_empty())
    {
        let names = report.missing_variables.join(", ");
        return fault(
            Reach::Placement,
            format!(
                "the launcher did not pass {names} on to rank {rank}; have it export its environment in `args`"
            ),
        );
    }
    let counts = ranks_by_node(hello);
    let (nodes, fullest) = (counts.len(), counts.into_values().max().unwrap_or(0));
    match placement.nodes.zip(placement.per_node) {
        Some((asked, each)) if nodes != asked || fullest > each => fault(
            Reach::Placement,
            format!(
                "the placement did not arrive: asked for {asked} nodes with {each} ranks each, got {nodes} with up to {fullest}; check the hosts and `args`"
            ),
        ),
        _ => None,
    }
}

pub fn ranks_by_node(hello: &Hello) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    hello.ranks.iter().for_each(|report| *counts.entry(report.node).or_default() += 1);
    counts
}

/// The words of a log that best explain it.
fn excerpt(log: &str) -> String {
    let lines: Vec<&str> = log
        .lines()
        .map(|line| line.trim_matches(|c: char| c.is_whitespace() || "-=*".contains(c)))
        .filter(|line| !line.is_empty())
        .collect();
    let marks = [
        ("panicked at", 2),
        ("halobench-worker:", 1),
        ("Fatal error", 2),
        ("on signal", 1),
        ("EXIT STRING", 1),
        ("rror", 2),
    ];
    let found = marks.iter().find_map(|&(mark, length)| {
        Some((lines.iter().position(|line| line.contains(mark))?, length))
    });
    let (first, length) = found.unwrap_or((0, 2));
    let text = lines.iter().skip(first).take(length).copied().collect::<Vec<_>>().join(" ");
    text.chars().filter(|c| !c.is_control()).take(240).collect()
}

fn shared_memory_is_full() -> bool {
    rustix::fs::statvfs("/dev/shm")
        .is_ok_and(|space| space.f_blocks > 0 && space.f_bavail * space.f_frsize < 1 << 20)
}

/// A launch that ended with `exit`, or else was silent for that long, before its last case had.
pub fn of_end(stage: Stage, exit: Result<i32, Duration>, log: &str, log_path: &str) -> Fault {
    let signalled = |number: i32, name: &str| {
        exit == Ok(128 + number)
            || log.contains(&format!("signal {number} ("))
            || log.contains(name)
    };
    let own_reach = if stage == Stage::InCase { Reach::Case } else { Reach::Launch };
    let known = ALWAYS
        .iter()
        .find(|known| log.contains(known.0))
        .map(|&(_, reach, cause)| (Status::Crashed, reach, cause));
    let at_start = || {
        AT_START
            .iter()
            .find(|known| stage == Stage::Starting && log.contains(known.0))
            .map(|known| (known.1, known.2, known.3))
    };
    let (status, reach, cause) = match (known.or_else(at_start), exit) {
        (Some((status, reach, cause)), _) => (status, reach, cause.to_owned()),
        (None, Err(silence)) => {
            let silence = humantime::format_duration(silence);
            (Status::Timeout, own_reach, match stage {
                Stage::Starting => format!("the launch never started: no rank reported within {silence}; check the launcher, its hosts and the allocation"),
                Stage::BetweenCases => format!("the ranks hung between two cases for {silence}; check the nodes and the output folder's file system"),
                Stage::InCase => format!("the case hung, or needs more than {silence}; if it is only slow, raise `timeout` in the suite"),
            })
        }
        (None, Ok(_)) if stage != Stage::InCase && shared_memory_is_full() => (Status::Crashed, Reach::Placement, SHARED_MEMORY.into()),
        (None, Ok(_)) if signalled(7, "Bus error") => (Status::Crashed, own_reach, format!("a rank died of a bus error, which mostly means that {SHARED_MEMORY}")),
        (None, Ok(_)) if signalled(11, "Segmentation fault") => (Status::Crashed, own_reach, "a rank died of a segmentation fault (signal 11)".into()),
        (None, Ok(_)) if log.contains("panicked at") => (Status::Crashed, own_reach, "a rank panicked".into()),
        (None, Ok(_)) if signalled(6, "Aborted") && !log.contains("memory allocation of") => (Status::Crashed, own_reach, "a rank aborted (signal 6)".into()),
        (None, Ok(_)) if signalled(9, "Killed") || ["oom-kill", "oom_kill", "Out Of Memory", "memory allocation of"].iter().any(|mark| log.contains(mark)) => {
            (Status::Crashed, own_reach, "a rank was killed or ran out of memory; try a smaller size, or give the job more memory".into())
        }
        (None, Ok(status)) if stage == Stage::Starting => {
            (Status::Crashed, own_reach, format!("the launch never started: the launcher ended with status {status} before any rank reported"))
        }
        (None, Ok(status)) => (Status::Crashed, own_reach, format!("the launch ended with status {status} before the case did")),
    };
    let said = Some(excerpt(log))
        .filter(|text| !text.is_empty() && status != Status::Skipped)
        .map(|text| format!(" [{text}]"));
    Fault {
        failure: Failure::new(
            status,
            format!("{cause}{}; see {log_path}", said.unwrap_or_default()),
        ),
        reach,
    }
}

/// A launch that measured all its cases and then did not end as it should.
pub struct UncleanEnd {
    /// The mark for its rows.
    pub cause: &'static str,
    pub reason: String,
}

/// `exit` is the launcher's status, or else how long it was waited for.
pub fn of_unclean_end(exit: Result<i32, Duration>, log: &str, log_path: &str) -> UncleanEnd {
    let (cause, detail) = match exit {
        Ok(status) => ("the launch crashed in MPI_Finalize", format!("with status {status}")),
        Err(silence) => (
            "the launch hung in MPI_Finalize",
            format!("for {}", humantime::format_duration(silence)),
        ),
    };
    let said = Some(excerpt(log)).filter(|text| !text.is_empty()).map(|text| format!(" [{text}]"));
    let reason = format!(
        "{cause}, {detail}, after its last case{}; see {log_path}",
        said.unwrap_or_default()
    );
    UncleanEnd { cause, reason }
}

/// Whether ranks on one node may have fallen back to a slower transport for lack of `/dev/shm`.
/// Open MPI does so with a warning, and goes on.
pub fn lacks_shared_memory(hello: &Hello, log: &str) -> bool {
    /// Open MPI 4 wants a little over 4 MiB for a rank's segment.
    const LEAST_BYTES: u64 = 5 << 20;
    let counts = ranks_by_node(hello);
    let mut with_neighbours = hello.ranks.iter().filter(|rank| counts[&rank.node] > 1);
    log.contains("there is not enough space for")
        || with_neighbours
            .any(|rank| rank.shared_memory_free.is_some_and(|free| free < LEAST_BYTES))
}
