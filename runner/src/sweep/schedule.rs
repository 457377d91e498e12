//! Which cases share a launch, and in which order the launches come.

use halobench_model::{Bind, Case, Count, Threads, Workload};
use indexmap::IndexMap;

/// Longer launches would put the two halves of a pair too far apart in time.
const MOST_CASES_A_LAUNCH: usize = 500;

/// What a launcher is told. Cases that agree in it can share a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    pub ranks: usize,
    pub nodes: Option<usize>,
    pub per_node: Option<usize>,
    pub bind: Bind,
    pub threads: Threads,
    /// The ranks that the launched one starts by itself.
    pub spawned: usize,
}

impl Placement {
    pub fn of(case: &Case) -> Self {
        let (ranks, nodes) = (case.launched_ranks(), case.nodes.map(Count::get));
        let per_node = case
            .ranks_per_node
            .map(|each| each.get().min(ranks))
            .or(nodes.map(|nodes| ranks.div_ceil(nodes)));
        Self {
            ranks,
            nodes: per_node.map(|each| ranks.div_ceil(each)),
            per_node,
            // Spawned ranks would inherit their parent's one core.
            bind: if case.workload == Workload::Spawn { Bind::None } else { case.bind },
            threads: case.threads,
            spawned: case.ranks.get() - ranks,
        }
    }
}

/// Indices of cases that one launch measures.
#[derive(Clone, Debug)]
pub struct Batch {
    pub placement: Placement,
    pub cases: Vec<usize>,
}

/// The launches of one MPI and one repeat. Impossible cases need none.
pub fn batches(cases: &[Case]) -> Vec<Batch> {
    let mut sharing: IndexMap<Placement, Vec<usize>> = IndexMap::new();
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.obstacle().is_none()) {
        sharing.entry(Placement::of(case)).or_default().push(index);
    }
    let split = |(placement, cases): (Placement, Vec<usize>)| {
        // An application spawns once; a second spawn in one job is not the same thing.
        let most = if placement.spawned > 0 { 1 } else { MOST_CASES_A_LAUNCH };
        cases
            .chunks(most)
            .map(|cases| Batch { placement, cases: cases.to_vec() })
            .collect::<Vec<_>>()
    };
    sharing.into_iter().flat_map(split).collect()
}

/// The launches of one repeat, each with its MPI's index. The MPIs take each batch back to back
/// in a random order, so that drift hits them alike. After the first repeat the cases inside a
/// launch are shuffled too, so that none always follows the same other.
pub fn interleaved(batches: &[Batch], mpis: usize, repeat: u32, seed: u32) -> Vec<(usize, Batch)> {
    let mut random = fastrand::Rng::with_seed(u64::from(seed) << 32 | u64::from(repeat));
    let mut launches = Vec::new();
    for mut batch in batches.iter().cloned() {
        let mut order: Vec<usize> = (0..mpis).collect();
        random.shuffle(&mut order);
        if repeat > 1 {
            random.shuffle(&mut batch.cases);
        }
        launches.extend(order.into_iter().map(|mpi| (mpi, batch.clone())));
    }
    launches
}
