//! A set of nodes with their cores, and how ranks fit on them.

use std::fs;
use std::path::Path;

use halobench_model::processors;
use halobench_report::counted;
use indexmap::IndexMap;
use itertools::Itertools;
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

/// The number of physical cores that this process may run on.
pub fn local_cores() -> usize {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let core = |processor: usize| {
        let siblings = fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list"
        ));
        processors(siblings.unwrap_or_default().trim()).next().unwrap_or(processor)
    };
    let processors = (0..CpuSet::MAX_CPU).filter(|&processor| allowed.is_set(processor));
    processors.map(core).unique().count().max(1)
}

/// What one rank takes of a node.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RankShare {
    pub cores: usize,
    pub gpus: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Nodes {
    pub count: usize,
    /// The number of cores of each node, the largest first. It is empty if that is not known.
    pub cores: Vec<usize>,
    /// Whether `cores` come from a hostfile. They then guide the placement, but may not be the real ones.
    pub are_slots: bool,
    /// The most ranks that a hostfile allows on each node, the largest first. It is empty if it sets no limit.
    pub slots: Vec<usize>,
    /// The GPUs of each node, if the batch scheduler tells.
    pub gpus: Option<usize>,
    /// What the batch job asked for each of its tasks.
    pub of_task: RankShare,
}

/// Why `ranks` do not fit on nodes with so much `room` each, in `unit`s, if they do not.
fn excess(room: &[usize], unit: &str, ranks: usize, per_node: Option<usize>) -> Option<String> {
    let total = room.iter().copied().reduce(usize::saturating_add)?;
    let of_last_full_node = |each: usize| room[(ranks / each).clamp(1, room.len()) - 1];
    match per_node.filter(|&each| each > of_last_full_node(each)) {
        Some(each) => {
            Some(format!("{each} ranks on a node with {}", counted(of_last_full_node(each), unit)))
        }
        None => (ranks > total).then(|| format!("{ranks} ranks on {}", counted(total, unit))),
    }
}

impl Nodes {
    pub fn new(count: usize, mut cores: Vec<usize>) -> Self {
        cores.sort_unstable_by(|a, b| b.cmp(a));
        Self { count, cores, ..Self::default() }
    }

    /// Reads lines of `host`, `host:4` or `host slots=4`. A repeated host gains slots. If the file
    /// only names each host once, they all have `presumed_cores`.
    pub fn of_hostfile(path: &Path, presumed_cores: Option<usize>) -> Option<Self> {
        let (text, mut slots) = (fs::read_to_string(path).ok()?, IndexMap::<&str, usize>::new());
        let mut has_counts = false;
        for line in text.lines().filter_map(|line| line.split('#').next()) {
            let mut words = line.split([' ', '\t', ':']).filter(|word| !word.is_empty());
            let Some(host) = words.next() else { continue };
            let count =
                words.find_map(|word| word.trim_start_matches("slots=").parse::<u16>().ok());
            has_counts |= count.is_some() || slots.contains_key(host);
            *slots.entry(host).or_default() += usize::from(count.unwrap_or(1));
        }
        let cores = slots.values().filter_map(|&own| has_counts.then_some(own).or(presumed_cores));
        let nodes = Self::new(slots.len(), cores.collect());
        let slots = if has_counts { nodes.cores.clone() } else { Vec::new() };
        (nodes.count > 0).then_some(Self { are_slots: true, slots, ..nodes })
    }

    /// These nodes with the number of ranks that each has room for, in place of its cores.
    pub fn for_ranks_of(&self, share: RankShare) -> Self {
        let most = self.gpus.and_then(|gpus| gpus.checked_div(share.gpus)).unwrap_or(usize::MAX);
        Self {
            cores: self.cores.iter().map(|cores| most.min(cores / share.cores)).collect(),
            ..self.clone()
        }
    }

    /// The fewest nodes that have a core for each of `ranks`.
    pub fn holding(&self, ranks: usize) -> Option<usize> {
        let mut total = 0;
        let enough = |cores: &usize| {
            total += cores;
            total >= ranks
        };
        self.cores.iter().position(enough).map(|last| last + 1)
    }

    /// The ranks on each node when they are spread evenly over as few nodes as they fit on. None if
    /// some node is too small for that, because launchers take the nodes in their own order.
    pub fn even_share(&self, ranks: usize) -> Option<usize> {
        let (smallest, needed) = (*self.cores.last()?, self.holding(ranks));
        let each = ranks.div_ceil(needed.unwrap_or(self.count));
        (each <= smallest || needed.is_none()).then_some(each)
    }

    /// Why some ranks would have to share a core, if they would.
    pub fn oversubscription(&self, ranks: usize, per_node: Option<usize>) -> Option<String> {
        excess(&self.cores, "core", ranks, per_node).filter(|_| !self.are_slots)
    }

    /// Why the ranks are more than the hostfile allows, if they are.
    pub fn lack_of_slots(&self, ranks: usize, per_node: Option<usize>) -> Option<String> {
        excess(&self.slots, "slot", ranks, per_node)
    }
}
