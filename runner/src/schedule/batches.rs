//! Which cases share a launch, and in which order the launches come.

use halobench_model::{Case, Placement};
use indexmap::IndexMap;
use itertools::Itertools;

/// Longer launches would put the two halves of a pair too far apart in time.
const MOST_CASES_A_LAUNCH: usize = 500;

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
        sharing.entry(case.placement()).or_default().push(index);
    }
    let split = |(placement, indices): (Placement, Vec<usize>)| {
        let most =
            if cases[indices[0]].workload.rules().runs_alone { 1 } else { MOST_CASES_A_LAUNCH };
        indices.chunks(most).map(|cases| Batch { placement, cases: cases.to_vec() }).collect_vec()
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
