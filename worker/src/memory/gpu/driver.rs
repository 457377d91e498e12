//! The [`Driver`] trait: the calls that the GPU memory space needs from CUDA or HIP.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;

use halobench_model::protocol::Device;

use halobench_model::{Unavailable, unavailable};

pub type DriverResult<T = ()> = Result<T, Unavailable>;

/// A handle that only its driver understands: a stream, an event, a module or a kernel.
#[derive(Clone, Copy)]
pub struct RawHandle(pub *mut c_void);

/// A graph captured from a stream, and its executable instance.
#[derive(Clone, Copy)]
pub struct RawGraph {
    pub recorded: RawHandle,
    pub executable: RawHandle,
}

/// A library of device code: the folder of its headers, and its archive.
pub struct DeviceLibrary {
    pub headers: PathBuf,
    pub archive: PathBuf,
}

/// A vendor's driver, bound to one device.
///
/// The unsafe methods do not check their arguments. Their callers must ensure that memory stays
/// valid until the queued work is done, and that each handle or device address comes from this
/// driver and is of the kind that the parameter's name says.
pub trait Driver {
    fn device(&self) -> &Device;
    /// The PIDs of the processes that use the device, or `None` if the driver does not report them.
    fn processes(&self) -> Option<Vec<u32>>;
    fn free_bytes(&self) -> DriverResult<usize>;
    fn allocate(&self, bytes: usize) -> DriverResult<u64>;
    unsafe fn free(&self, address: u64) -> DriverResult;
    /// Pins host memory and returns the address at which kernels reach it.
    unsafe fn pin(&self, host: *mut c_void, bytes: usize) -> DriverResult<u64>;
    unsafe fn unpin(&self, host: *mut c_void) -> DriverResult;
    /// Returns the IPC handle with which another process can `import` the allocation at `address`.
    unsafe fn export(&self, address: u64) -> DriverResult<[u8; 64]>;
    fn import(&self, token: [u8; 64]) -> DriverResult<u64>;
    unsafe fn close_import(&self, address: u64) -> DriverResult;
    /// Creates a stream, with the highest priority if `urgent` is set and otherwise the lowest.
    fn stream(&self, urgent: bool) -> DriverResult<RawHandle>;
    unsafe fn sync(&self, stream: RawHandle) -> DriverResult;
    /// Creates an event that keeps no time.
    fn event(&self) -> DriverResult<RawHandle>;
    /// Makes `event` happen when the work that is now queued on `stream` is complete.
    unsafe fn record(&self, event: RawHandle, stream: RawHandle) -> DriverResult;
    unsafe fn has_happened(&self, event: RawHandle) -> DriverResult<bool>;
    /// Makes the work that is queued on `stream` from now on wait for the last recording of `event`.
    unsafe fn wait(&self, stream: RawHandle, event: RawHandle) -> DriverResult;
    /// Begins capturing the work for `stream` into a graph instead of running it. The capture mode is
    /// relaxed, so other threads, such as NCCL's, may go on calling the driver.
    unsafe fn begin_capture(&self, stream: RawHandle) -> DriverResult;
    unsafe fn end_capture(&self, stream: RawHandle) -> DriverResult<RawGraph>;
    unsafe fn launch_graph(&self, graph: RawGraph, stream: RawHandle) -> DriverResult;
    unsafe fn destroy_graph(&self, graph: RawGraph) -> DriverResult;
    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        stream: RawHandle,
    ) -> DriverResult;
    /// Compiles `source` for this device and loads it.
    fn module(&self, source: &str) -> DriverResult<RawHandle>;
    /// Says what is missing for [`Self::linked_module`], if anything is.
    fn can_link(&self) -> DriverResult {
        Err(unavailable!("only CUDA kernels can be linked with a library"))
    }
    /// As [`Self::module`], for kernels that call into `library`.
    fn linked_module(&self, _source: &str, _library: &DeviceLibrary) -> DriverResult<RawHandle> {
        self.can_link().map(|()| unreachable!("a driver that can link defines this method"))
    }
    unsafe fn kernel(&self, module: RawHandle, name: &CStr) -> DriverResult<RawHandle>;
    /// Launches `blocks` blocks with `job` as the kernel's one argument.
    unsafe fn launch(
        &self,
        kernel: RawHandle,
        blocks: u32,
        job: *const c_void,
        job_bytes: usize,
        stream: RawHandle,
    ) -> DriverResult;
}

/// The text in a C buffer that a driver has filled.
pub fn text(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
