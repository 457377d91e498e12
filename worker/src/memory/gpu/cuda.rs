//! Implements [`Driver`] with NVIDIA's CUDA driver API.

use std::ffi::{CStr, c_void};
use std::{fs, ptr};

use cudarc::driver::sys;
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use halobench_model::protocol::Device;

use halobench_model::unavailable;

use super::compiler::Compiler;
use super::cuda_status::call;
use super::device_library::toolkit_headers;
use super::driver::{DeviceLibrary, Driver, DriverResult, RawGraph, RawHandle, hex, text};
use super::kernels::THREADS;
use super::processes;

pub struct Cuda {
    device: Device,
    architecture: String,
    driver_major: i32,
}

impl Cuda {
    /// Starts the driver, and returns the address of each visible device.
    pub fn pci_addresses() -> DriverResult<Vec<String>> {
        // SAFETY: this only tries to load the library. It must come first, because every other call
        // panics if the library is missing.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable!("no CUDA driver: libcuda.so was not found"));
        }
        let mut count = 0;
        // SAFETY: `cuInit` takes no pointer, and the output `count` is a live local.
        let found = unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) };
        found.map_err(|error| unavailable!("no CUDA device ({error})"))?;
        let address = |index| {
            let (mut device, mut address) = (0, [0_u8; 32]);
            // SAFETY: the outputs are live locals, and `address` is longer than the length passed.
            unsafe {
                call!(cuDeviceGet(&mut device, index))?;
                call!(cuDeviceGetPCIBusId(address.as_mut_ptr().cast(), 31, device))?;
            }
            Ok(text(&address))
        };
        (0..count).map(address).collect()
    }

    /// Opens the device with the index of `chosen`. [`Self::pci_addresses`] must have succeeded.
    pub fn open(chosen: Device) -> DriverResult<Self> {
        let (mut device, mut context) = (0, ptr::null_mut());
        let (mut name, mut uuid) = ([0_u8; 256], [0_u8; 16]);
        let (mut major, mut minor, mut version, mut is_integrated) = (0, 0, 0, 0);
        let [of_major, of_minor] = [
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        ];
        // SAFETY: the outputs are live locals, with room for a name of 255 bytes and for a UUID.
        unsafe {
            call!(cuDeviceGet(&mut device, chosen.index as i32))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(cuCtxSetCurrent(context))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDeviceGetUuid_v2(uuid.as_mut_ptr().cast(), device))?;
            call!(cuDeviceGetAttribute(&mut major, of_major, device))?;
            call!(cuDeviceGetAttribute(&mut minor, of_minor, device))?;
            call!(cuDeviceGetAttribute(
                &mut is_integrated,
                Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED,
                device
            ))?;
            call!(cuDriverGetVersion(&mut version))?;
        }
        let module = fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
        let driver = format!("CUDA {}.{} {module}", version / 1000, version % 1000 / 10);
        Ok(Self {
            device: Device {
                name: text(&name),
                uuid: hex(&uuid),
                driver: driver.trim().into(),
                is_integrated: is_integrated != 0,
                ..chosen
            },
            driver_major: version / 1000,
            architecture: format!("--gpu-architecture=sm_{major}{minor}"),
        })
    }

    fn compiler(&self) -> DriverResult<Compiler> {
        Compiler::nvrtc(self.driver_major, "/usr/local/cuda")
    }
}

/// `code` must be the output of the compiler or the linker.
fn load_module(code: &[u8]) -> DriverResult<RawHandle> {
    let mut module = ptr::null_mut();
    // SAFETY: the code is a whole image, and outlives the call.
    unsafe { call!(cuModuleLoadData(&mut module, code.as_ptr().cast())) }?;
    Ok(RawHandle(module.cast()))
}

impl Driver for Cuda {
    fn device(&self) -> &Device {
        &self.device
    }

    fn processes(&self) -> Option<Vec<u32>> {
        processes::of_nvidia(&self.device.uuid)
    }

    fn free_bytes(&self) -> DriverResult<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the outputs `free` and `total` are live locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    /// Uses `cuMemAlloc` and not the stream-ordered pool, because IPC rejects that pool's memory.
    fn allocate(&self, bytes: usize) -> DriverResult<u64> {
        let mut address = 0;
        // SAFETY: the only pointer is to `address`, a live local.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }.map(|()| address)
    }

    unsafe fn free(&self, address: u64) -> DriverResult {
        // SAFETY: the caller guarantees that `address` came from `allocate` and is no longer in
        // use.
        unsafe { call!(cuMemFree_v2(address)) }
    }

    unsafe fn pin(&self, host: *mut c_void, bytes: usize) -> DriverResult<u64> {
        let mut address = 0;
        // SAFETY: the caller guarantees that `host` is valid for `bytes` until it is unpinned.
        unsafe { call!(cuMemHostRegister_v2(host, bytes, sys::CU_MEMHOSTREGISTER_DEVICEMAP)) }?;
        // SAFETY: `host` was registered just above, and the output `address` is a live local.
        unsafe { call!(cuMemHostGetDevicePointer_v2(&mut address, host, 0)) }.map(|()| address)
    }

    unsafe fn unpin(&self, host: *mut c_void) -> DriverResult {
        // SAFETY: the caller guarantees that `host` was pinned and that no queued work uses it.
        unsafe { call!(cuMemHostUnregister(host)) }
    }

    unsafe fn export(&self, address: u64) -> DriverResult<[u8; 64]> {
        let mut token = [0_u8; 64];
        // SAFETY: the caller guarantees that `address` is a live allocation of this driver, and
        // `token` has the 64 bytes of a `CUipcMemHandle`.
        unsafe { call!(cuIpcGetMemHandle(token.as_mut_ptr().cast(), address)) }.map(|()| token)
    }

    fn import(&self, token: [u8; 64]) -> DriverResult<u64> {
        let handle = sys::CUipcMemHandle { reserved: token.map(|byte| byte as _) };
        let flags = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        let mut address = 0;
        // SAFETY: the driver validates the handle, and the output is a live local.
        unsafe { call!(cuIpcOpenMemHandle_v2(&mut address, handle, flags)) }.map(|()| address)
    }

    unsafe fn close_import(&self, address: u64) -> DriverResult {
        // SAFETY: the caller guarantees that `address` came from `import` and is no longer in use.
        unsafe { call!(cuIpcCloseMemHandle(address)) }
    }

    fn stream(&self, urgent: bool) -> DriverResult<RawHandle> {
        let (mut least, mut greatest, mut stream) = (0, 0, ptr::null_mut());
        // SAFETY: the outputs `least` and `greatest` are live locals.
        unsafe { call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest)) }?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let priority = if urgent { greatest } else { least };
        // SAFETY: the only pointer is to `stream`, a live local.
        unsafe { call!(cuStreamCreateWithPriority(&mut stream, flags, priority)) }?;
        Ok(RawHandle(stream.cast()))
    }

    unsafe fn sync(&self, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that `stream` is a stream of this driver.
        unsafe { call!(cuStreamSynchronize(stream.0.cast())) }
    }

    fn event(&self) -> DriverResult<RawHandle> {
        let (mut event, flags) =
            (ptr::null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the only pointer is to `event`, a live local.
        unsafe { call!(cuEventCreate(&mut event, flags)) }.map(|()| RawHandle(event.cast()))
    }

    unsafe fn record(&self, event: RawHandle, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both handles come from this driver.
        unsafe { call!(cuEventRecord(event.0.cast(), stream.0.cast())) }
    }

    unsafe fn has_happened(&self, event: RawHandle) -> DriverResult<bool> {
        // SAFETY: the caller guarantees that `event` is an event of this driver.
        match unsafe { sys::cuEventQuery(event.0.cast()) } {
            sys::CUresult::CUDA_SUCCESS => Ok(true),
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            error => Err(unavailable!("cuEventQuery: {error:?}")),
        }
    }

    unsafe fn wait(&self, stream: RawHandle, event: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both handles come from this driver.
        unsafe { call!(cuStreamWaitEvent(stream.0.cast(), event.0.cast(), 0)) }
    }

    unsafe fn begin_capture(&self, stream: RawHandle) -> DriverResult {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the caller guarantees that `stream` is a stream of this driver.
        unsafe { call!(cuStreamBeginCapture_v2(stream.0.cast(), mode)) }
    }

    unsafe fn end_capture(&self, stream: RawHandle) -> DriverResult<RawGraph> {
        let (mut recorded, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // Each kernel keeps the priority of the stream that it was recorded from.
        let flags =
            sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0.into();
        // SAFETY: the caller guarantees that `stream` is a stream of this driver, and the outputs are live locals.
        unsafe {
            call!(cuStreamEndCapture(stream.0.cast(), &mut recorded))?;
            // NCCL cannot end while a graph that has its calls is left.
            call!(cuGraphInstantiateWithFlags(&mut executable, recorded, flags))
                .inspect_err(|_| drop(call!(cuGraphDestroy(recorded))))?;
        }
        Ok(RawGraph {
            recorded: RawHandle(recorded.cast()),
            executable: RawHandle(executable.cast()),
        })
    }

    unsafe fn launch_graph(&self, graph: RawGraph, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both come from this driver, and that the graph's memory is alive.
        unsafe { call!(cuGraphLaunch(graph.executable.0.cast(), stream.0.cast())) }
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> DriverResult {
        // SAFETY: the caller guarantees that the graph comes from this driver and is no longer in use.
        unsafe {
            call!(cuGraphExecDestroy(graph.executable.0.cast()))?;
            call!(cuGraphDestroy(graph.recorded.0.cast()))
        }
    }

    unsafe fn copy(
        &self,
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
        stream: RawHandle,
    ) -> DriverResult {
        // SAFETY: the caller guarantees that `stream` is a stream of this driver, and that both
        // ranges stay valid for `bytes` while the copy uses them.
        unsafe { call!(cuMemcpyAsync(to as u64, from as u64, bytes, stream.0.cast())) }
    }

    fn module(&self, source: &str) -> DriverResult<RawHandle> {
        // Fused multiply-adds round differently, and results must not depend on the backend.
        load_module(&self.compiler()?.build(source, &[&self.architecture, "--fmad=false"])?)
    }

    fn can_link(&self) -> DriverResult {
        toolkit_headers(&self.compiler()?).map(drop)
    }

    fn linked_module(&self, source: &str, library: &DeviceLibrary) -> DriverResult<RawHandle> {
        load_module(&library.link(library.compile(
            &self.compiler()?,
            source,
            &self.architecture,
        )?)?)
    }

    unsafe fn kernel(&self, module: RawHandle, name: &CStr) -> DriverResult<RawHandle> {
        let mut kernel = ptr::null_mut();
        // SAFETY: the caller guarantees that `module` is a module of this driver. `name` is a C
        // string, and the output `kernel` is a live local.
        unsafe { call!(cuModuleGetFunction(&mut kernel, module.0.cast(), name.as_ptr())) }?;
        Ok(RawHandle(kernel.cast()))
    }

    unsafe fn launch(
        &self,
        kernel: RawHandle,
        blocks: u32,
        job: *const c_void,
        _: usize,
        stream: RawHandle,
    ) -> DriverResult {
        let mut arguments = [job.cast_mut()];
        let (kernel, stream) = (kernel.0.cast(), stream.0.cast());
        let (arguments, extra) = (arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller guarantees that both handles come from this driver, and that `job` is
        // a valid argument for the kernel. The array behind `arguments` outlives the call.
        unsafe {
            call!(cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, arguments, extra))
        }
    }
}
