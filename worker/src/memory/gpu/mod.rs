//! GPU support. CUDA and HIP each implement [`driver::Driver`], and the one memory space [`Gpu`]
//! runs on either. Their libraries are loaded at run time, so the same binary works on a machine
//! without a GPU and on both kinds of GPU node.

mod compiler;
mod cuda;
mod cuda_status;
mod device_library;
mod driver;
#[cfg(test)]
pub mod headers;
mod hip;
mod hip_api;
mod kernels;
mod libraries;
mod nearest;
mod processes;
mod profiler;
mod space;

#[cfg(test)]
pub use compiler::Compiler;
use cuda::Cuda;
use driver::DriverResult;
pub use driver::{DeviceLibrary, RawHandle};
use halobench_model::protocol::Device;
use halobench_model::{Backend, unavailable};
use hip::Hip;
pub use kernels::Strided;
#[cfg(test)]
pub use kernels::THREADS;
pub(crate) use libraries::api;
pub use libraries::{file_of, function, load};
pub use nearest::Processors;
pub use profiler::{PROFILER, Profiler};
pub use space::Gpu;

/// The GPUs of one kind that a rank can see.
pub struct VisibleGpus {
    backend: Backend,
    pci_addresses: Vec<String>,
    /// The processors that are local to each.
    local: Vec<Processors>,
}

/// Which of the visible GPUs a rank should use.
#[derive(Clone, PartialEq, Eq)]
pub struct GpuChoice {
    backend: Backend,
    device: Device,
}

impl VisibleGpus {
    /// It is an error if there is none.
    pub fn of(backend: Backend) -> DriverResult<Self> {
        let pci_addresses = match backend {
            Backend::Cuda => Cuda::pci_addresses()?,
            Backend::Hip => Hip::pci_addresses()?,
            Backend::Host => return Err(unavailable!("the host is no GPU")),
        };
        if pci_addresses.is_empty() {
            return Err(unavailable!("no {} device", backend.name().to_uppercase()));
        }
        let local =
            pci_addresses.iter().map(|address| nearest::local_processors("/".as_ref(), address));
        Ok(Self { backend, local: local.collect(), pci_addresses })
    }

    /// Whether the GPUs are local to different cores, so that the best GPU depends on where a rank runs.
    pub fn differ_in_place(&self) -> bool {
        self.local.iter().any(|local| *local != self.local[0])
    }

    fn choice(&self, index: usize, cores: &Processors) -> GpuChoice {
        let (pci_address, local) = (self.pci_addresses[index].to_lowercase(), &self.local[index]);
        let is_near = (!local.is_empty()).then(|| cores.is_subset(local));
        GpuChoice {
            backend: self.backend,
            device: Device { index, pci_address, is_near, ..Device::default() },
        }
    }

    /// The GPU of a rank that stays where it is. `ranks` has the cores of each rank of this node.
    pub fn nearest(&self, ranks: &[Processors], local_rank: usize) -> GpuChoice {
        self.choice(nearest::assign(ranks, &self.local)[local_rank], &ranks[local_rank])
    }

    /// Chooses a GPU for a rank that may be rebound, and `count` of the `allowed` cores near that GPU.
    /// Returns `None` if rebinding gains nothing.
    pub fn with_cores_beside(
        &self,
        allowed: &Processors,
        local_rank: usize,
        count: usize,
    ) -> Option<(GpuChoice, Processors)> {
        let (index, cores) = nearest::gpu_and_cores(&self.local, allowed, local_rank, count)?;
        Some((self.choice(index, &cores), cores))
    }
}

impl GpuChoice {
    pub fn open(&self) -> DriverResult<Gpu> {
        match self.backend {
            Backend::Hip => Gpu::new(Box::new(Hip::open(self.device.clone())?)),
            _ => Gpu::new(Box::new(Cuda::open(self.device.clone())?)),
        }
    }
}
