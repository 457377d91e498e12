//! Starts NCCL, RCCL and NVSHMEM for the ranks of a launch. Each starts once, when a case first
//! needs it, because that takes seconds.

use std::collections::BTreeSet;
use std::env;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Backend, GpuLibrary, processors};
use rustix::process::getppid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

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
                "{library} refuses two ranks on one GPU; give each rank a GPU of its own"
            )),
        })?;
        Ok(Rc::new(self.with_spare_processors(|| Nccl::start(installation, &self.comm, gpu))))
    }

    fn start_shmem(&self) -> Result<Rc<Shmem>, Failure> {
        let gpu = self.or_skip(self.gpu(Backend::Cuda))?;
        let installation = self.or_skip(shmem::Installation::find())?;
        self.or_skip(gpu.can_link())?;
        Ok(Rc::new(self.with_spare_processors(|| Shmem::start(installation, &self.comm, gpu))))
    }

    /// Lets the threads that `start` creates run also on the launcher's processors that no rank is
    /// bound to. The libraries drive the network from a thread that spins, and on the rank's own core
    /// it would take turns with the rank, a time slice at a time. All ranks must call this.
    fn with_spare_processors<T>(&self, start: impl FnOnce() -> T) -> T {
        let lists = self.node.allgather_values(&machine::affinity());
        let taken = BTreeSet::from_iter(lists.iter().flat_map(|list| processors(list)));
        let (Ok(own), Ok(launchers)) = (sched_getaffinity(None), sched_getaffinity(getppid()))
        else {
            return start();
        };
        let mut wider = own;
        let is_spare =
            |processor: &usize| launchers.is_set(*processor) && !taken.contains(processor);
        (0..CpuSet::MAX_CPU).filter(is_spare).for_each(|processor| wider.set(processor));
        let allow =
            |set| sched_setaffinity(None, set).expect("the set holds this rank's own processors");
        allow(&wider);
        let started = start();
        allow(&own);
        started
    }
}
