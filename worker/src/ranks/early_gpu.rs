//! Chooses and opens a rank's GPU before `MPI_Init`, as applications do. An MPI that starts without a GPU
//! context, or with that of another GPU, may leave its fast paths for GPUs off for the whole run.

use std::env;
use std::rc::Rc;

use halobench_model::{Backend, Unavailable};
use rustix::process::getppid;

use super::local_ranks::LocalRank;
use super::machine;
use crate::memory::{Gpu, GpuChoice, VisibleGpus};

pub type OpenGpu = Result<Rc<Gpu>, Unavailable>;

#[derive(Clone)]
pub struct EarlyGpu {
    pub choice: GpuChoice,
    /// Whether the choice was made without knowing the other ranks' cores, and may have to change.
    pub is_guess: bool,
    pub gpu: OpenGpu,
}

/// Moves this rank to `count` cores beside a GPU, and returns that GPU. It takes only cores that its
/// launcher may use, and stays where it is if those are all equally near.
fn move_beside(gpus: &VisibleGpus, local_rank: usize, count: usize) -> Option<GpuChoice> {
    let processors = machine::usable_processors_of(getppid());
    let cores = machine::cores_among(processors.iter().copied());
    // Where Slurm does not confine a job, its daemon may also run on the cores of other jobs.
    let of_job = env::var("SLURM_CPUS_ON_NODE").ok().and_then(|cpus| cpus.parse::<usize>().ok());
    if of_job.is_some_and(|cpus| cpus < cores.len()) {
        return None;
    }
    let (choice, own) = gpus.with_cores_beside(&cores, local_rank, count)?;
    machine::move_to(processors.into_iter().filter(|&one| own.contains(&machine::core_of(one))));
    Some(choice)
}

impl EarlyGpu {
    /// `None` if there is no GPU, or the launcher does not tell a rank its number on its node.
    pub fn open(backend: Backend, cores_beside: Option<usize>) -> Option<Self> {
        let (rank, gpus) = (LocalRank::announced()?, VisibleGpus::of(backend).ok()?);
        let beside = cores_beside.and_then(|count| move_beside(&gpus, rank.number, count));
        let by_cores = || Some(gpus.nearest(&rank.cores_of_all()?, rank.number));
        let known = beside.or_else(|| gpus.differ_in_place().then(by_cores)?);
        let is_guess = known.is_none();
        let choice = known
            .unwrap_or_else(|| gpus.nearest(&vec![machine::cores(); rank.number + 1], rank.number));
        Some(Self { gpu: choice.open().map(Rc::new), choice, is_guess })
    }
}
