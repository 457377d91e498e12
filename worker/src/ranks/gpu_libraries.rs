//! Starts NCCL, RCCL and NVSHMEM for the ranks of a launch. Each starts once, when a case first
//! needs it, because that takes seconds.

use std::collections::BTreeSet;
use std::env;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Backend, GpuLibrary, processors};
use rustix::process::getppid;

use super::world::GpuLibraries;
use super::{World, machine};
use crate::transport::nccl::{self, Nccl};
use crate::transport::shmem::{self, Shmem};

impl World {
    /// Starts `library`, or skips the case on every rank. All ranks must call this.
    pub fn start_library(&self, library: GpuLibrary) -> Result<(), Failure> {
        let GpuLibraries { nccl, shmem } = &self.gpu_libraries;
        match library {
            GpuLibrary::Nvshmem => shmem.get_or_init(|| self.start_shmem()).clone().map(drop),
            _ => nccl.get_or_init(|| self.start_nccl(library)).clone().map(drop),
        }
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
            _ => Err(halobench_model::unavailable!(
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
