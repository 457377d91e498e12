//! Groups cases into launches, and puts the launches in order.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use halobench_model::{
    Algorithm, Backend, Case, Enqueue, GpuLibrary, Placement, Variables, Workload,
};
use indexmap::IndexMap;
use itertools::Itertools;

/// Comparisons pair the times of one case under two MPI builds. With more cases in a launch, those
/// two measurements would be too far apart in time.
const MAX_CASES_A_LAUNCH: usize = 500;

/// Cases that are launched back to back: those with one placement, under each set of environment
/// variables that the suite sweeps.
#[derive(Clone, Debug)]
pub struct Batch {
    pub placement: Placement,
    /// Each case's index in the plan. The cases of one inner list differ only in their variables and
    /// their algorithm.
    pub cases: Vec<Vec<usize>>,
}

/// The cases that one launch measures under the MPI build with the index `mpi`. They have the same
/// placement, the same variables and the same GPU library.
#[derive(Clone, Debug)]
pub struct BatchLaunch {
    pub mpi: usize,
    pub placement: Placement,
    pub cases: Vec<usize>,
}

/// Groups the cases by placement. Cases that cannot run on any machine are left out.
pub fn batches(cases: &[Case]) -> Vec<Batch> {
    let has_variables = cases
        .iter()
        .any(|case| !case.variables().is_empty() || case.algorithm != Algorithm::DEFAULT);
    let mut sharing: IndexMap<(Placement, bool), Vec<Vec<usize>>> = IndexMap::new();
    // Maps the hash of a case without its variables to its place. The cases themselves would
    // double the memory of a large plan.
    let (mut places, hasher) = (HashMap::new(), RandomState::new());
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.why_invalid().is_none()) {
        let lists =
            sharing.entry((case.placement(), case.workload.rules().runs_alone)).or_default();
        let place =
            match has_variables {
                true => *places
                    .entry(hasher.hash_one(Case {
                        algorithm: Algorithm::DEFAULT,
                        ..case.without_variables()
                    }))
                    .or_insert(lists.len()),
                false => lists.len(),
            };
        match lists.get_mut(place) {
            Some(list) => list.push(index),
            None => lists.push(vec![index]),
        }
    }
    let split = |((placement, runs_alone), lists): ((Placement, bool), Vec<Vec<usize>>)| {
        let chunks = lists.into_iter().chunks(if runs_alone { 1 } else { MAX_CASES_A_LAUNCH });
        chunks.into_iter().map(|cases| Batch { placement, cases: cases.collect() }).collect_vec()
    };
    sharing.into_iter().flat_map(split).collect()
}

/// Orders the launches of one repeat.
///
/// A batch is launched under all MPI builds and all sets of variables back to back, in random
/// order, so that a drift in the machine's speed affects them equally. After the first repeat the
/// batches and the cases within them are shuffled too, so that a case does not always run after the
/// same other case.
pub fn interleaved(
    cases: &[Case],
    batches: &[Batch],
    mpis: usize,
    repeat: u32,
    seed: u32,
) -> Vec<BatchLaunch> {
    let mut random = fastrand::Rng::with_seed(u64::from(seed) << 32 | u64::from(repeat));
    let (mut launches, mut batches) = (Vec::new(), batches.iter().collect_vec());
    if repeat > 1 {
        random.shuffle(&mut batches);
    }
    for Batch { placement, cases: lists } in batches {
        let mut lists = lists.iter().collect_vec();
        if repeat > 1 {
            random.shuffle(&mut lists);
        }
        // A GPU library keeps threads and memory until its launch ends, which would disturb other cases.
        // A GPU is opened before `MPI_Init`, and would change what `startup` measures.
        let has_gpu =
            lists.iter().copied().flatten().any(|&index| cases[index].backend != Backend::Host);
        let mut sharing: IndexMap<(Variables, Option<GpuLibrary>, [bool; 4]), Vec<usize>> =
            IndexMap::new();
        for &index in lists.into_iter().flatten() {
            let case = &cases[index];
            let avoids_gpu = has_gpu && case.workload == Workload::Startup;
            // Once NCCL has been captured in a graph, each of its later calls also waits for an event.
            let captures_library = case.gpu_library().is_some() && case.enqueue == Enqueue::Graph;
            // Forced algorithms and tuned ones each need settings that the default must not have.
            let (is_forced, is_tuned) =
                (case.algorithm.is_forced(), case.algorithm == Algorithm::TUNED);
            let marks = [avoids_gpu, captures_library, is_forced, is_tuned];
            sharing.entry((case.variables(), case.gpu_library(), marks)).or_default().push(index);
        }
        let first = launches.len();
        for (cases, mpi) in sharing.into_values().cartesian_product(0..mpis) {
            launches.push(BatchLaunch { mpi, placement: *placement, cases });
        }
        random.shuffle(&mut launches[first..]);
    }
    launches
}
