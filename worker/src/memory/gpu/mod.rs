//! GPU support. CUDA and HIP each implement [`driver::Driver`], and the one memory space [`Gpu`]
//! runs on either. Their libraries are loaded at run time, so the same binary works on a machine
//! without a GPU and on both kinds of GPU node.

mod compiler;
mod cuda;
mod driver;
mod hip;
mod hip_api;
mod kernels;
mod libraries;
mod processes;
mod profiler;
mod space;

use cuda::Cuda;
use driver::DriverResult;
use halobench_model::Backend;
use hip::Hip;
pub use profiler::{PROFILER, Profiler};
pub use space::Gpu;

/// Opens the GPU of the rank with the node-local number `local_rank`. The visible GPUs are assigned
/// round-robin: with two GPUs, ranks 0 and 2 get the first.
pub fn open_gpu(backend: Backend, local_rank: usize) -> DriverResult<Gpu> {
    match backend {
        Backend::Cuda => Gpu::new(Box::new(Cuda::open(local_rank)?)),
        Backend::Hip => Gpu::new(Box::new(Hip::open(local_rank)?)),
        Backend::Host => Err("the host is no GPU".into()),
    }
}
