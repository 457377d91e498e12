//! Diagnoses a failed launch: what went wrong, which cases it affects, and how the user can fix it.

use std::collections::HashMap;
use std::time::Duration;

use halobench_dataset::SEE_LOG;
use halobench_model::Disturbance;
use halobench_model::protocol::{Failure, Provenance};
use halobench_model::{Placement, Status};
use itertools::Itertools;

use crate::algorithms::REPLACED;
use crate::guard::CANNOT_START;
use crate::guard::end_of_output;
use crate::site::{Family, MpiTools};

/// Which cases a fault affects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultScope {
    /// Only the case that was running.
    Case,
    /// The cases of this launch. Another launch of them may succeed.
    Launch,
    /// All cases with the same placement under this MPI build.
    Placement,
    /// All cases under this MPI build.
    Mpi,
    /// The whole run: the output folder cannot be written, as on a full disk. No case is at fault.
    Run,
}

/// Why a launch failed, and which cases that affects.
#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    pub scope: FaultScope,
}

/// How far a launch had got when it ended. It is `Starting` until the worker reports provenance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Starting,
    BetweenCases,
    InCase,
}

impl Stage {
    pub fn of(has_reported: bool, in_case: bool) -> Self {
        match (has_reported, in_case) {
            (false, _) => Self::Starting,
            (true, false) => Self::BetweenCases,
            (true, true) => Self::InCase,
        }
    }
}

pub const REPLACED_PRESET: &str =
    "Intel MPI cannot apply this preset here, and would use another algorithm";
const NO_CORES: &str = "the launcher has too few cores for these ranks; give it more, or set `oversubscribe: true` in the site file";
const SHARED_MEMORY: &str =
    "/dev/shm is full or too small; free it, or enlarge it (in a container: --shm-size)";

/// Log messages that explain a failure at any stage of a launch, each with its scope and cause.
const KNOWN_AT_ANY_STAGE: [(&str, FaultScope, &str); 3] = [
    (
        "cannot write the events file",
        FaultScope::Run,
        "the output folder cannot be written; its disk may be full",
    ),
    (
        "GTL library is not linked",
        FaultScope::Mpi,
        "Cray MPICH has GPU support turned on, but its GTL library is not linked; load the craype-accel module in `setup`, or set MPICH_GPU_SUPPORT_ENABLED=0",
    ),
    (
        "use the worker of the same release",
        FaultScope::Mpi,
        "the worker is from another release of halobench",
    ),
];

/// What launchers print when they refuse to start more ranks than there are cores.
const TOO_MANY_RANKS: [&str; 4] = [
    "not enough slots available",
    "More processors requested than permitted",
    "binding more\nprocesses than cpus",
    "requested more processes than the ppr",
];

/// Open MPI gives the path and the cause on different lines, so they are sought close together.
fn reports_full_shared_memory(log: &str) -> bool {
    const CAUSES: [&str; 4] =
        ["no space left", "not enough space", "not enough memory", "space available"];
    let lines = Vec::from_iter(log.lines().map(str::to_lowercase));
    lines.iter().positions(|line| line.contains("/dev/shm")).any(|index| {
        let near = &lines[index.saturating_sub(2)..lines.len().min(index + 3)];
        near.iter().any(|line| CAUSES.iter().any(|cause| line.contains(cause)))
    })
}

/// The status, scope and cause of a launch that never reached the worker's first event, if its log
/// has a line that explains it.
fn known_at_start(log: &str) -> Option<(Status, FaultScope, &'static str)> {
    let (this_mpi, this_placement) =
        ((Status::Crashed, FaultScope::Mpi), (Status::Crashed, FaultScope::Placement));
    let has = |line: &str| log.contains(line);
    let ((status, scope), cause) = match () {
        () if TOO_MANY_RANKS.into_iter().any(has) => {
            ((Status::Skipped, FaultScope::Placement), NO_CORES)
        }
        () if has("error while loading shared libraries") => (
            this_mpi,
            "the worker cannot load a library; add the MPI's `prefix` or `setup` to the site file",
        ),
        () if has("the nodes must share the output folder") => (
            this_placement,
            "rank 0 cannot read its job; put --out on a file system that the nodes share",
        ),
        () if has("A call to mkdir was unable") || has("_session_dir failed") => (
            this_placement,
            "the launcher cannot make its temporary folder on a node; set TMPDIR to a folder that every node has",
        ),
        () if reports_full_shared_memory(log) => (this_placement, SHARED_MEMORY),
        () if has("direct launched using \"srun\"") => {
            (this_mpi, "launcher and library do not match; add --mpi=pmix to `args`")
        }
        () if has("symbol lookup error") => (
            this_mpi,
            "launcher and library do not match; name an `mpicc` and a `launcher` of one MPI",
        ),
        () if log.starts_with(CANNOT_START) => {
            (this_mpi, "the launcher cannot be started; mend `launcher` in the site file")
        }
        () if has("Couldn't find the specified plugin name for mpi") => {
            (this_mpi, "srun has no such --mpi; `srun --mpi=list` shows what it has")
        }
        () if has("step creation temporarily disabled") => (
            (Status::Timeout, FaultScope::Launch),
            "srun waited for resources that another step holds; end that step, or add --overlap to `args`",
        ),
        () => return None,
    };
    Some((status, scope, cause))
}

/// Checks that the ranks started as requested. It returns a fault if the world size is wrong, a
/// rank lacks an environment variable, or the ranks are not spread over the nodes as asked.
pub fn check_world(reported: &Provenance, placement: Placement, tools: &MpiTools) -> Option<Fault> {
    let (counts, Placement { ranks, .. }) = (ranks_by_node(reported), placement);
    let (size, nodes, fullest) =
        (reported.world_size, counts.len(), counts.into_values().max().unwrap_or(0));
    let lacking = reported.ranks.iter().find_position(|rank| !rank.missing_variables.is_empty());
    let reason = if size != ranks {
        let remedy = match tools.family {
            Some(Family::Srun) => "add --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH) to `args`",
            _ => "name an `mpicc` and a `launcher` of one MPI in the site file",
        };
        let (launcher, library) = (tools.launcher.display(), &reported.library.version);
        format!(
            "launcher and library do not match: {launcher} was to start {ranks} ranks, but {library} sees a world size of {size}; {remedy}"
        )
    } else if let Some((rank, report)) = lacking {
        let names = report.missing_variables.join(", ");
        format!(
            "the launcher did not pass {names} on to rank {rank} as asked; have it export its environment in `args`, and see that `args` sets no other value"
        )
    } else {
        let (asked, each) = placement
            .nodes
            .zip(placement.per_node)
            .filter(|&(asked, each)| nodes != asked || fullest > each)?;
        format!(
            "the placement did not arrive: asked for {asked} nodes with {each} ranks each, got {nodes} with up to {fullest}; check the hosts and `args`"
        )
    };
    Some(Fault { failure: Failure::new(Status::Crashed, reason), scope: FaultScope::Placement })
}

pub fn ranks_by_node(reported: &Provenance) -> HashMap<usize, usize> {
    reported.ranks.iter().counts_by(|rank| rank.node)
}

/// The lines of a log that best explain a failure, formatted as ` [text]` to be appended to a
/// message. An empty log gives an empty string.
fn excerpt(log: &str) -> String {
    let is_rule = |c: char| c.is_whitespace() || "-=*".contains(c);
    let lines = log.lines().map(|line| line.trim_matches(is_rule));
    let lines = lines.filter(|line| !line.is_empty()).collect_vec();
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
    let text = lines.iter().skip(first).take(length).join(" ").replace(char::is_control, "");
    if text.is_empty() { text } else { format!(" [{text:.240}]") }
}

fn shared_memory_is_full() -> bool {
    rustix::fs::statvfs("/dev/shm")
        .is_ok_and(|space| space.f_blocks > 0 && space.f_bavail * space.f_frsize < 1 << 20)
}

/// Diagnoses a launch that ended before its last case finished. `exit` is the launcher's exit
/// status, or `Err` with the time limit if the launch timed out.
pub fn diagnose_exit(
    stage: Stage,
    exit: Result<i32, Duration>,
    log: &str,
    log_path: &str,
) -> Fault {
    let signalled = |number: i32, name: &str| {
        exit == Ok(128 + number)
            || log.contains(&format!("signal {number} ("))
            || log.contains(name)
    };
    let own_scope = if stage == Stage::InCase { FaultScope::Case } else { FaultScope::Launch };
    if stage == Stage::InCase && log.contains(REPLACED) {
        return Fault { failure: Failure::skipped(REPLACED_PRESET), scope: FaultScope::Case };
    }
    let known = KNOWN_AT_ANY_STAGE
        .iter()
        .find(|known| log.contains(known.0))
        .map(|&(_, scope, cause)| (Status::Crashed, scope, cause));
    let at_start = || known_at_start(log).filter(|_| stage == Stage::Starting);
    let (status, scope, cause) = match (known.or_else(at_start), exit) {
        (Some((status, scope, cause)), _) => (status, scope, cause.to_owned()),
        (None, Err(since_last_event)) => {
            let since_last_event = humantime::format_duration(since_last_event);
            (Status::Timeout, own_scope, match stage {
                Stage::Starting => format!("the launch never started: no rank reported within {since_last_event}; check the launcher, its hosts and the allocation"),
                Stage::BetweenCases => format!("the ranks hung between two cases for {since_last_event}; check the nodes and the output folder's file system"),
                Stage::InCase => format!("the case hung, or needs more than {since_last_event}; if it is only slow, raise `timeout` in the suite"),
            })
        }
        (None, Ok(_)) if stage != Stage::InCase && shared_memory_is_full() => (Status::Crashed, FaultScope::Placement, SHARED_MEMORY.into()),
        (None, Ok(_)) if signalled(7, "Bus error") => (Status::Crashed, own_scope, format!("a rank died of a bus error, which mostly means that {SHARED_MEMORY}")),
        (None, Ok(_)) if signalled(11, "Segmentation fault") => (Status::Crashed, own_scope, "a rank died of a segmentation fault (signal 11)".into()),
        (None, Ok(_)) if log.contains("panicked at") => (Status::Crashed, own_scope, "a rank panicked".into()),
        (None, Ok(_)) if signalled(6, "Aborted") && !log.contains("memory allocation of") => (Status::Crashed, own_scope, "a rank aborted (signal 6)".into()),
        (None, Ok(_)) if signalled(9, "Killed") || ["oom-kill", "oom_kill", "Out Of Memory", "memory allocation of"].iter().any(|mark| log.contains(mark)) => {
            (Status::Crashed, own_scope, "a rank was killed or ran out of memory; try a smaller size, or give the job more memory".into())
        }
        (None, Ok(status)) if stage == Stage::Starting => {
            (Status::Crashed, own_scope, format!("the launch never started: the launcher ended with status {status} before any rank reported"))
        }
        (None, Ok(status)) => (Status::Crashed, own_scope, format!("the launch ended with status {status} before the case did")),
    };
    let said = if status == Status::Skipped { String::new() } else { excerpt(log) };
    Fault { failure: Failure::new(status, format!("{cause}{said}{SEE_LOG}{log_path}")), scope }
}

pub fn of_unreadable_event(in_case: bool, error: &str, log_path: &str) -> Fault {
    let reason = format!(
        "the worker sent an event that cannot be read ({error}); it may be from another release of halobench{SEE_LOG}{log_path}"
    );
    let scope = if in_case { FaultScope::Case } else { FaultScope::Launch };
    Fault { failure: Failure::new(Status::Crashed, reason), scope }
}

/// Diagnoses a launch of a user's program that did not exit with status 0. The launcher is known to
/// work, because the worker has been launched in the same way.
pub fn diagnose_program(exit: Result<i32, Duration>, log: &str, log_path: &str) -> Fault {
    let (status, cause) = match exit {
        Ok(status) => (Status::Crashed, format!("the program ended with status {status}")),
        Err(limit) => {
            let limit = humantime::format_duration(limit);
            (
                Status::Timeout,
                format!(
                    "the program hung, or needs more than {limit}; if it is only slow, raise `timeout` in the suite"
                ),
            )
        }
    };
    let failure = Failure::new(status, format!("{cause}{}{SEE_LOG}{log_path}", end_of_output(log)));
    Fault { failure, scope: FaultScope::Case }
}

/// A launch that finished all its cases, and then crashed or hung in `MPI_Finalize`.
pub struct UncleanEnd {
    pub cause: Disturbance,
    /// The full message for the user, with an excerpt of the log and its path.
    pub reason: String,
}

/// `exit` is the launcher's exit status, or `Err` with the time limit if the launch timed out.
pub fn of_unclean_end(exit: Result<i32, Duration>, log: &str, log_path: &str) -> UncleanEnd {
    let (cause, detail) = match exit {
        Ok(status) => (Disturbance::CrashInFinalize, format!("with status {status}")),
        Err(since_last_event) => (
            Disturbance::HangInFinalize,
            format!("for {}", humantime::format_duration(since_last_event)),
        ),
    };
    let reason =
        format!("{cause}, {detail}, after its last case{}{SEE_LOG}{log_path}", excerpt(log));
    UncleanEnd { cause, reason }
}

/// Whether ranks on one node may have fallen back to a slower transport for lack of `/dev/shm`.
/// Open MPI does so with a warning, and goes on.
pub fn lacks_shared_memory(reported: &Provenance, log: &str) -> bool {
    /// Open MPI 4 wants a little over 4 MiB for a rank's segment.
    const MIN_BYTES: u64 = 5 << 20;
    let counts = ranks_by_node(reported);
    let mut with_neighbours = reported.ranks.iter().filter(|rank| counts[&rank.node] > 1);
    log.contains("there is not enough space for")
        || with_neighbours.any(|rank| rank.shared_memory_free.is_some_and(|free| free < MIN_BYTES))
}
