//! Starts NCCL, RCCL and NVSHMEM for the ranks of a launch. Each starts once, when a case first
//! needs it, because that takes seconds.

use std::collections::BTreeSet;
use std::env;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Backend, Case, Enqueue, GpuLibrary, processors, unavailable};
use rustix::process::getppid;

use super::world::GpuLibraries;
use super::{World, machine};
use crate::transport::nccl::{self, Nccl};
use crate::transport::shmem::{self, Shmem};

impl World {
    /// Starts the library of `case`, if it has one, or skips the case on every rank. All ranks must call this.
    pub fn start_library(&self, case: &Case) -> Result<(), Failure> {
        let GpuLibraries { nccl, shmem } = &self.gpu_libraries;
        match case.gpu_library() {
            None => Ok(()),
            Some(GpuLibrary::Nvshmem) => {
                self.check_shmem_graph(case)?;
                shmem.get_or_init(|| self.start_shmem()).clone().map(drop)
            }
            Some(library) => nccl.get_or_init(|| self.start_nccl(library)).clone().map(drop),
        }
    }

    /// Between ranks on one GPU, NVSHMEM's barrier is made of barriers on the host and of waits for other
    /// processes' events. A graph would leave out the first, and NVSHMEM exits when CUDA refuses the second.
    fn check_shmem_graph(&self, case: &Case) -> Result<(), Failure> {
        if case.enqueue != Enqueue::Graph {
            return Ok(());
        }
        let gpu = self.or_skip(self.gpu(Backend::Cuda))?;
        self.or_skip(match self.gpu_sharers(&gpu, true) {
            1 => Ok(()),
            _ => Err(unavailable!(
                "where ranks share a GPU, NVSHMEM's barrier needs the host and cannot be in a graph; give each rank a GPU of its own"
            )),
        })
    }

    fn start_nccl(&self, library: GpuLibrary) -> Result<Rc<Nccl>, Failure> {
        let gpu = self.or_skip(self.gpu(library.backend()))?;
        let installation = self.or_skip(nccl::Installation::find(library))?;
        // This is how the library itself tells GPUs apart.
        let own = (env::var("NCCL_HOSTID").ok(), gpu.device().pci_address.clone());
        let sharers =
            self.node.allgather_values(&own).into_iter().filter(|other| *other == own).count();
        self.or_skip(match sharers {
            1 => Ok(()),
            _ => Err(unavailable!(
                "{library} refuses two ranks on one GPU, or on partitions with one PCI address; give each rank a GPU of its own"
            )),
        })?;
        Ok(Rc::new(self.with_spare_processors(|| Nccl::start(installation, &self.comm, gpu))))
    }

    fn start_shmem(&self) -> Result<Rc<Shmem>, Failure> {
        if self.comm.any(self.node.size() < self.comm.max(self.node.size() as f64) as usize) {
            return Err(Failure::skipped(GpuLibrary::UNEVEN_NODES));
        }
        let gpu = self.or_skip(self.gpu(Backend::Cuda))?;
        let installation = self.or_skip(shmem::Installation::find())?;
        self.or_skip(gpu.can_link())?;
        let started = self.with_spare_processors(|| Shmem::start(installation, &self.comm, gpu));
        self.or_skip_leaking(started).map(Rc::new)
    }

    /// Runs `start` with this thread's affinity widened to the launcher's processors that no rank is bound
    /// to, so that the threads it creates inherit them. These libraries drive the network from a spinning
    /// thread, which would otherwise be time-sliced with the rank on the rank's own core. All ranks must call
    /// this.
    fn with_spare_processors<T>(&self, start: impl FnOnce() -> T) -> T {
        let lists = self.node.allgather_values(&machine::affinity());
        let taken = BTreeSet::from_iter(lists.iter().flat_map(|list| processors(list)));
        let own = machine::processors_of(None);
        machine::bind(None, &(&own | &(&machine::processors_of(getppid()) - &taken)));
        let started = start();
        machine::bind(None, &own);
        started
    }
}
