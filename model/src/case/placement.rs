//! What a case asks of the launcher.

use super::Case;
use crate::{Bind, Count, Threads};

/// Cases with equal placements can share a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    pub ranks: usize,
    pub nodes: Option<usize>,
    pub per_node: Option<usize>,
    pub bind: Bind,
    pub threads: Threads,
    /// Room for further ranks, which the launched ones start by themselves.
    pub spare_slots: usize,
}

impl Placement {
    /// The placement in which the launcher starts all ranks of `case`.
    pub fn of_all_ranks(case: &Case) -> Self {
        let (ranks, nodes) = (case.ranks.get(), case.nodes.map(Count::get));
        let per_node = case.ranks_per_node.map(|each| each.get().min(ranks));
        let per_node = per_node.or(nodes.map(|nodes| ranks.div_ceil(nodes)));
        let nodes = per_node.map(|each| ranks.div_ceil(each));
        Self { ranks, nodes, per_node, bind: case.bind, threads: case.threads, spare_slots: 0 }
    }
}
