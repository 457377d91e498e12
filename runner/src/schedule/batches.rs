//! Groups cases into launches, and puts the launches in order.

use halobench_model::{Case, Placement};
use indexmap::IndexMap;
use itertools::Itertools;

/// Comparisons pair the times of one case under two MPI builds. With more cases in a launch, those
/// two measurements would be too far apart in time.
const MAX_CASES_A_LAUNCH: usize = 500;

/// The cases that one launch measures, as indices into the plan's list of cases.
#[derive(Clone, Debug)]
pub struct Batch {
    pub placement: Placement,
    pub cases: Vec<usize>,
}

/// Groups the cases by placement into the launches that one MPI build needs for one repeat. Cases
/// that cannot run on any machine are left out.
pub fn batches(cases: &[Case]) -> Vec<Batch> {
    let mut sharing: IndexMap<Placement, Vec<usize>> = IndexMap::new();
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.why_invalid().is_none()) {
        sharing.entry(case.placement()).or_default().push(index);
    }
    let split = |(placement, indices): (Placement, Vec<usize>)| {
        let most =
            if cases[indices[0]].workload.rules().runs_alone { 1 } else { MAX_CASES_A_LAUNCH };
        indices.chunks(most).map(|cases| Batch { placement, cases: cases.to_vec() }).collect_vec()
    };
    sharing.into_iter().flat_map(split).collect()
}

/// Orders the launches of one repeat, and gives each the index of its MPI build.
///
/// All builds run a batch back to back, in random order, so that a drift in the machine's speed
/// affects them equally. After the first repeat the cases within a launch are shuffled too, so that
/// a case does not always run after the same other case.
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
