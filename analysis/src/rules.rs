//! What comparisons know about particular keys.

use halobench_model::Key::{self, *};
use halobench_model::{MESSAGES_CHECKSUM, THREAD_COUNT};

use crate::pairing::Leeway;

/// Keys that say how a case was run, not what it measured, the least important first.
const CIRCUMSTANCES: &[Key] = &[
    Open("sender_threads"),
    Open("receiver_threads"),
    Pages,
    Warmup,
    Iters,
    Threads,
    Bind,
    CoresPerRank,
    RanksPerNode,
    Nodes,
    WindowCreation,
];
/// The circumstances that halobench always sets, and other tools do not record.
const OFTEN_UNKNOWN: &[Key] = &[Pages, Threads, Bind, CoresPerRank];

/// The keys that change along with `key`. With `--by ranks` the grid changes too, so points pair even
/// though their grids differ.
fn dependent_keys(key: Key) -> &'static [Key] {
    match key {
        Backend => &[Route, Tile, Enqueue, Method, WindowCreation],
        Method => &[Route],
        Ranks => &[Grid, Nodes],
        Nodes | RanksPerNode => &[Grid, Ranks],
        Grid => &[Ranks],
        Size | Dims => &[Shape, Grid],
        Shape => &[Size, Grid],
        Axis | Scaling => &[Grid],
        Problem => &[Periodic],
        Op => &[Reduce, Calls, Counts, Topology, Synchronization, WindowCreation, Threads],
        Messages => &[Size, Shape, MESSAGES_CHECKSUM],
        THREAD_COUNT => &[CoresPerRank],
        MpiVersion => &[Mpi],
        _ => &[],
    }
}

/// Circumstances may differ only between runs or MPI builds, where one side may be another tool's
/// log. Within one setup they differ only on purpose.
pub fn between_sides(by: Key) -> Leeway {
    let across_setups = by.belongs_to_run() || matches!(by, Mpi | MpiVersion);
    let negotiable = [dependent_keys(by), if across_setups { CIRCUMSTANCES } else { &[] }].concat();
    Leeway { negotiable, ..between_nights() }
}

/// Candidates may differ in the keys that depend on `over`. `grid` is an exception, because grids for
/// different numbers of ranks are not alternatives to each other.
pub fn between_candidates(over: &[Key]) -> Leeway {
    let dependent = over.iter().filter(|&&key| key != Grid).flat_map(|&key| dependent_keys(key));
    Leeway { negotiable: dependent.copied().collect(), ..between_nights() }
}

pub fn between_nights() -> Leeway {
    Leeway { negotiable: Vec::new(), unknown_if_null: OFTEN_UNKNOWN }
}
