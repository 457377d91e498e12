//! What a case needs from the MPI launcher: ranks, nodes, binding and thread level.

use super::Case;
use crate::{Backend, Bind, Count, Threads};

/// The number and layout of the processes in a launch. Cases with equal placements can share a
/// launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    pub ranks: usize,
    pub nodes: Option<usize>,
    pub per_node: Option<usize>,
    pub cores_per_rank: usize,
    pub bind: Bind,
    /// The kind of GPU that each rank uses, if any. It decides which cores suit the rank.
    pub backend: Backend,
    pub threads: Threads,
    /// Extra slots to reserve for ranks that the launched ranks will spawn.
    pub spare_slots: usize,
}

impl Placement {
    /// The placement in which the launcher starts all ranks of `case`.
    pub fn of_all_ranks(case: &Case) -> Self {
        let (ranks, nodes) = (case.ranks.get(), case.nodes.map(Count::get));
        let per_node = case.ranks_per_node.map(|each| each.get().min(ranks));
        let per_node = per_node.or(nodes.map(|nodes| ranks.div_ceil(nodes)));
        let nodes = per_node.map(|each| ranks.div_ceil(each));
        Self {
            ranks,
            nodes,
            per_node,
            cores_per_rank: case.cores_per_rank.get(),
            bind: case.bind,
            backend: case.backend,
            threads: case.threads,
            spare_slots: 0,
        }
    }
}
