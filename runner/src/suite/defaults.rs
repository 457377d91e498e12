//! The values that a suite may leave to the site.

use halobench_model::Count;

#[derive(Default)]
pub struct SiteDefaults {
    /// For each MPI build, the cores of each of its nodes. It is empty while no allocation is known.
    pub cores: Vec<Vec<usize>>,
    /// The threads that the site file gives each rank. A program gets a core for each, unless its block
    /// names its own threads or cores.
    pub threads: Option<Count>,
}

impl SiteDefaults {
    /// The most ranks that every build has room for, when no rank spans two nodes. Two ranks of one core
    /// are always allowed, so that a smaller machine skips their cases with a reason.
    pub fn all_ranks(&self, cores_per_rank: usize) -> usize {
        let ranks = |nodes: &Vec<usize>| nodes.iter().map(|cores| cores / cores_per_rank).sum();
        self.cores.iter().map(ranks).min().unwrap_or(0).max(2 / cores_per_rank)
    }
}
