//! The ranks of a launch: who shares a node, which GPU each has, and how they agree on failures.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::time::Duration;
use std::{io, mem, thread};

use halobench_model::protocol::Failure;
use halobench_model::{Backend, Threads, Unavailable};

use super::early_gpu::{EarlyGpu, OpenGpu};
use super::machine;
use super::startup::{StartupCosts, start_mpi};
use crate::memory::{Gpu, Host, MemorySpace, Processors, VisibleGpus};
use crate::transport::mpi::{Comm, Session};
use crate::transport::nccl::Nccl;
use crate::transport::shmem::Shmem;

type Started<T> = OnceCell<Result<Rc<T>, Failure>>;

/// The runner gives each library launches of its own, so no launch has both NCCL and RCCL.
#[derive(Default)]
pub(super) struct GpuLibraries {
    pub nccl: Started<Nccl>,
    pub shmem: Started<Shmem>,
}

/// This rank's view of the launch: `MPI_COMM_WORLD`, the other ranks on its node, and its GPUs.
pub struct World {
    pub comm: Rc<Comm>,
    /// The communicator of the ranks on this node, which can share memory with this rank.
    pub node: Comm,
    /// The ranks of `node` as they are numbered in `comm`, in ascending order.
    pub node_ranks: Vec<usize>,
    /// Whether the ranks on this node outnumber the cores that they may use.
    pub oversubscribed: bool,
    pub threads_granted: Threads,
    pub startup: StartupCosts,
    /// The cores of each rank of `node`.
    node_cores: Vec<Processors>,
    early_gpus: BTreeMap<Backend, EarlyGpu>,
    gpus: RefCell<BTreeMap<Backend, OpenGpu>>,
    pub(super) gpu_libraries: GpuLibraries,
}

/// MPICH 4.0 over UCX's TCP transport often hangs in `MPI_Finalize` if one rank enters it while
/// another is still in an earlier call. A short pause lets every rank leave its last call first.
const PAUSE_BEFORE_FINALIZE: Duration = Duration::from_millis(30);

pub const TOO_FEW_CORES: &str = "a node has more ranks than cores; set `oversubscribe: true` in the site file to measure all the same";

/// Whether the ranks of one node, each given by the cores it may use, outnumber those cores.
pub fn lack_cores<'a>(ranks: impl Iterator<Item = &'a BTreeSet<usize>> + Clone) -> bool {
    let cores: BTreeSet<_> = ranks.clone().flatten().collect();
    // A kernel that does not tell the affinity gives no cores at all.
    (1..ranks.count()).contains(&cores.len())
}

impl World {
    /// Opens the `gpus`, initialises MPI, runs `work`, and finalises MPI. With `cores_beside_gpu`, each
    /// rank first moves to so many cores beside its GPU.
    pub fn with<T>(
        threads: Threads,
        gpus: &[Backend],
        cores_beside_gpu: Option<usize>,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let open = |&backend: &Backend| Some((backend, EarlyGpu::open(backend, cores_beside_gpu)?));
        let early: BTreeMap<_, _> = gpus.iter().filter_map(open).collect();
        let (session, startup) = start_mpi(threads);
        let mut world = Self { early_gpus: early.clone(), ..Self::new(&session, startup) };
        let result = work(&world);
        drop(mem::take(&mut world.gpu_libraries));
        if world.node.size() < world.comm.size() {
            world.comm.barrier();
            thread::sleep(PAUSE_BEFORE_FINALIZE);
        }
        result
    }

    fn new(session: &Session, startup: StartupCosts) -> Self {
        let comm = Comm::world();
        let node = comm.node();
        let members = node.allgather_values(&(comm.rank(), machine::cores()));
        let oversubscribed = lack_cores(members.iter().map(|member| &member.1));
        // This chooses between blocking and nonblocking collectives. MPI does not match one kind with
        // the other, so the choice must be the same on all ranks.
        let comm = if comm.any(oversubscribed) { comm.oversubscribed() } else { comm };
        Self {
            comm: Rc::new(comm),
            node,
            node_ranks: members.iter().map(|member| member.0).collect(),
            oversubscribed,
            threads_granted: session.threads_granted,
            startup,
            node_cores: members.into_iter().map(|member| member.1).collect(),
            early_gpus: BTreeMap::new(),
            gpus: RefCell::default(),
            gpu_libraries: GpuLibraries::default(),
        }
    }

    pub fn shares_node(&self, rank: usize) -> bool {
        self.node_ranks.binary_search(&rank).is_ok()
    }

    /// Whether a second thread of this rank can run without taking a core from any rank.
    pub fn has_spare_core(&self) -> bool {
        let of_node = BTreeSet::from_iter(self.node_cores.iter().flatten());
        self.node_cores[self.node.rank()].len() > 1 && of_node.len() > self.node.size()
    }

    /// This rank's GPU. It is opened on first use, and later calls return the same result.
    pub fn gpu(&self, backend: Backend) -> Result<Rc<Gpu>, Unavailable> {
        let open = || {
            let choice = VisibleGpus::of(backend)?.nearest(&self.node_cores, self.node.rank());
            let early = self.early_gpus.get(&backend);
            match early.filter(|early| !early.is_guess || early.choice == choice) {
                Some(early) => early.gpu.clone(),
                None => choice.open().map(Rc::new),
            }
        };
        self.gpus.borrow_mut().entry(backend).or_insert_with(open).clone()
    }

    /// How many ranks use this rank's `gpu`. One that is not `is_using` its own does not count. All ranks must
    /// call this.
    pub fn gpu_sharers(&self, gpu: &Gpu, is_using: bool) -> usize {
        let own = gpu.device().identity();
        let in_use = self.node.allgather_values(&is_using.then(|| own.clone()));
        in_use.iter().flatten().filter(|&other| *other == own).count()
    }

    /// NCCL or RCCL, if it has been started.
    pub fn nccl(&self) -> Option<&Rc<Nccl>> {
        self.gpu_libraries.nccl.get()?.as_ref().ok()
    }

    /// NVSHMEM, if it has been started.
    pub fn shmem(&self) -> Option<&Rc<Shmem>> {
        self.gpu_libraries.shmem.get()?.as_ref().ok()
    }

    /// The memory space of `backend`. If any rank cannot open its GPU, the case is skipped on every
    /// rank. All ranks must call this.
    pub fn space(&self, backend: Backend) -> Result<Rc<dyn MemorySpace>, Failure> {
        match backend {
            Backend::Host => Ok(Rc::new(Host)),
            gpu => Ok(self.or_skip(self.gpu(gpu))?),
        }
    }

    /// Makes the ranks agree on success or failure. If any rank failed, every rank gets the failure
    /// of the lowest-numbered one that did. Otherwise a rank could go on alone, and wait for ever
    /// for the others. All ranks must call this.
    pub fn agree<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        let size = self.comm.size();
        let from_the_end = if result.is_err() { size - self.comm.rank() } else { 0 };
        match self.comm.max(from_the_end as f64) as usize {
            0 => result,
            lowest => {
                Err(self.comm.share(size - lowest, || result.err().expect("this rank failed")))
            }
        }
    }

    /// Like [`Self::agree`], but an error on any rank skips the case on every rank. All ranks must
    /// call this.
    pub fn or_skip<T>(&self, result: Result<T, Unavailable>) -> Result<T, Failure> {
        self.agree(result.map_err(|Unavailable(reason)| Failure::skipped(reason)))
    }

    /// Like [`Self::or_skip`], for a value whose drop is collective, such as an RMA window. If any rank
    /// failed, the others leak their values, because dropping them would wait for that rank for ever.
    pub fn or_skip_leaking<T>(&self, result: Result<T, Unavailable>) -> Result<T, Failure> {
        self.or_skip(result.map(ManuallyDrop::new)).map(ManuallyDrop::into_inner)
    }
}

/// Prints a line and ignores write errors. `println!` would panic on a closed pipe, as with
/// `| head`, and so abort all ranks.
pub fn print_line(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
