//! GPUs. CUDA and HIP each implement [`Driver`], and one memory space runs on either. Their
//! libraries load at run time, so one binary serves a laptop and both kinds of GPU node.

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

/// Opens the GPU that falls to the `local_rank`-th rank of a node, among the visible ones.
pub fn open_gpu(backend: Backend, local_rank: usize) -> DriverResult<Gpu> {
    match backend {
        Backend::Cuda => Gpu::new(Box::new(Cuda::open(local_rank)?)),
        Backend::Hip => Gpu::new(Box::new(Hip::open(local_rank)?)),
        Backend::Host => Err("the host is no GPU".into()),
    }
}
