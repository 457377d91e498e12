//! GPUs. CUDA and HIP each implement [`Driver`], and one memory space runs on either. Their
//! libraries load at run time, so one binary serves a laptop and both kinds of GPU node.
#![allow(unsafe_code)]

mod compiler;
mod cuda;
mod gpu;
mod hip;
mod hip_api;
mod kernels;
mod libraries;
mod processes;
pub mod ranges;

use std::ffi::{CStr, c_void};

use halobench_model::Backend;
use halobench_model::protocol::Device;

pub use gpu::Gpu;

type Outcome<T = ()> = Result<T, String>;

/// A handle that only its driver understands: a stream, a module or a kernel.
#[derive(Clone, Copy)]
struct Opaque(*mut c_void);

/// The calls that the memory space needs, on one chosen device.
///
/// The unsafe methods trust their arguments: memory must be valid until the work is done, and a
/// handle must come from this driver and be of the kind that its name says.
trait Driver {
    fn device(&self) -> &Device;
    /// The processes that use the device, if the driver tells.
    fn processes(&self) -> Option<Vec<u32>>;
    fn free_bytes(&self) -> Outcome<usize>;
    fn allocate(&self, bytes: usize) -> Outcome<u64>;
    unsafe fn free(&self, address: u64) -> Outcome;
    /// Pins host memory and returns the address at which kernels reach it.
    unsafe fn pin(&self, host: *mut c_void, bytes: usize) -> Outcome<u64>;
    unsafe fn unpin(&self, host: *mut c_void) -> Outcome;
    unsafe fn export(&self, address: u64) -> Outcome<[u8; 64]>;
    fn import(&self, token: [u8; 64]) -> Outcome<u64>;
    unsafe fn close_import(&self, address: u64) -> Outcome;
    fn stream(&self, urgent: bool) -> Outcome<Opaque>;
    unsafe fn sync(&self, stream: Opaque) -> Outcome;
    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        stream: Opaque,
    ) -> Outcome;
    /// Compiles `source` for this device and loads it.
    fn module(&self, source: &str) -> Outcome<Opaque>;
    unsafe fn kernel(&self, module: Opaque, name: &CStr) -> Outcome<Opaque>;
    /// Launches `blocks` blocks with `job` as the kernel's one argument.
    unsafe fn launch(
        &self,
        kernel: Opaque,
        blocks: u32,
        job: *const c_void,
        job_bytes: usize,
        stream: Opaque,
    ) -> Outcome;
}

/// Opens the GPU that falls to the `local_rank`-th rank of a node, among the visible ones.
pub fn open(backend: Backend, local_rank: usize) -> Outcome<Gpu> {
    match backend {
        Backend::Cuda => Gpu::new(Box::new(cuda::Cuda::open(local_rank)?)),
        Backend::Hip => Gpu::new(Box::new(hip::Hip::open(local_rank)?)),
        Backend::Host => Err("the host is no GPU".into()),
    }
}

/// The text in a C buffer that a driver has filled.
fn text(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
