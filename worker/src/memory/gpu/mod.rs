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
pub use nearest::{Processors, presumed_ranks};
pub use profiler::{PROFILER, Profiler};
pub use space::Gpu;

/// Which of the visible GPUs a rank should use.
#[derive(Clone, PartialEq, Eq)]
pub struct GpuChoice {
    index: usize,
    pci_address: String,
    is_near: Option<bool>,
}

/// `ranks` has the processors of each rank of this node.
pub fn choose_gpu(
    backend: Backend,
    ranks: &[Processors],
    local_rank: usize,
) -> DriverResult<GpuChoice> {
    let mut addresses = match backend {
        Backend::Cuda => Cuda::pci_addresses()?,
        Backend::Hip => Hip::pci_addresses()?,
        Backend::Host => return Err(unavailable!("the host is no GPU")),
    };
    if addresses.is_empty() {
        return Err(unavailable!("no {} device", backend.name().to_uppercase()));
    }
    let local = Vec::from_iter(
        addresses.iter().map(|address| nearest::local_processors("/".as_ref(), address)),
    );
    let index = nearest::assign(ranks, &local)[local_rank];
    let is_near = (!local[index].is_empty()).then(|| ranks[local_rank].is_subset(&local[index]));
    Ok(GpuChoice { index, pci_address: addresses.swap_remove(index).to_lowercase(), is_near })
}

pub fn open_gpu(backend: Backend, choice: &GpuChoice) -> DriverResult<Gpu> {
    let GpuChoice { index, pci_address, is_near } = choice.clone();
    let device = Device { index, pci_address, is_near, ..Device::default() };
    match backend {
        Backend::Hip => Gpu::new(Box::new(Hip::open(device)?)),
        _ => Gpu::new(Box::new(Cuda::open(device)?)),
    }
}
