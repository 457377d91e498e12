//! Implements [`Driver`] with AMD's HIP runtime, for ROCm 5 to 7.

use std::ffi::{CStr, c_void};
use std::{env, ptr};

use halobench_model::protocol::Device;

use halobench_model::unavailable;

use super::compiler::Compiler;
use super::driver::{Driver, DriverResult, RawGraph, RawHandle, hex, text};
use super::hip_api::{
    Event, Function, Graph, GraphExec, HipStream, IpcHandle, Module, Properties, Runtime, Uuid,
};
use super::kernels::THREADS;
use super::{hip_api as api, libraries, processes};

/// Calls the runtime, and turns its status into an error that names the call.
macro_rules! call {
    ($runtime:expr, $function:ident($($argument:expr),*)) => {
        match ($runtime.$function)($($argument),*) {
            0 => Ok(()),
            status => Err(unavailable!("HIP error {status} in {}", stringify!($function))),
        }
    };
}

pub fn library() -> DriverResult<libloading::Library> {
    let usual = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
    let load = |names: &[&str]| libraries::load(names, &["ROCM_PATH"], "/opt/rocm");
    match env::var("HALOBENCH_HIP_LIBRARY") {
        Ok(path) => load(&[&path]),
        Err(_) => load(&usual),
    }
}

pub struct Hip {
    runtime: Runtime,
    device: Device,
    uuid: [u8; 16],
    /// Such as `gfx90a:sramecc+:xnack-`.
    architecture: String,
}

/// Without an architecture, hipRTC would look for one through `libamdhip64.so`, a name that only the
/// development package has. Fused multiply-adds round differently, and results must not depend on the backend.
pub fn compile(compiler: &Compiler, source: &str, architecture: &str) -> DriverResult<Vec<u8>> {
    compiler.build(source, &[&format!("--offload-arch={architecture}"), "-ffp-contract=off"])
}

/// The text of `gcnArchName`, whose place among the properties differs between releases.
fn architecture_in(Properties(bytes): &Properties) -> DriverResult<String> {
    let after_name = &bytes[api::NAME_BYTES..];
    let start = after_name.windows(3).position(|letters| letters == b"gfx");
    start
        .map(|start| text(&after_name[start..]))
        .ok_or(unavailable!("HIP does not tell the GPU's architecture"))
}

/// The node-wide ID of the device that this process sees as `index`. `HIP_VISIBLE_DEVICES` indexes into the
/// devices that `ROCR_VISIBLE_DEVICES` leaves, so the two lists are applied in that order.
fn name_on_node(index: usize, variable: impl Fn(&str) -> Option<String>) -> String {
    let of_hip = variable("HIP_VISIBLE_DEVICES").or(variable("CUDA_VISIBLE_DEVICES"));
    [of_hip, variable("ROCR_VISIBLE_DEVICES")].iter().flatten().fold(
        index.to_string(),
        |name, list| {
            let listed = name.parse().ok().and_then(|index| list.split(',').nth(index));
            listed.map_or(name, |own| own.trim().into())
        },
    )
}

fn runtime() -> DriverResult<Runtime> {
    Runtime::bind(
        library().map_err(|error| unavailable!("no HIP runtime: {error}"))?,
        str::to_owned,
    )
}

impl Hip {
    /// The address of each visible device.
    pub fn pci_addresses() -> DriverResult<Vec<String>> {
        let (runtime, mut count) = (runtime()?, 0);
        // SAFETY: the only pointer is to `count`, a live local.
        unsafe { call!(runtime, device_count(&mut count)) }
            .map_err(|error| unavailable!("no HIP device ({error})"))?;
        let address = |index| {
            let mut address = [0_u8; 32];
            // SAFETY: `address` is longer than the length that is passed.
            unsafe { call!(runtime, pci_address(address.as_mut_ptr().cast(), 31, index)) }
                .map(|()| text(&address))
        };
        (0..count).map(address).collect()
    }

    /// Opens the device with the index of `chosen`.
    pub fn open(chosen: Device) -> DriverResult<Self> {
        let (runtime, index) = (runtime()?, chosen.index);
        let (mut name, mut uuid, mut version) = ([0_u8; 256], Uuid([0; 16]), 0);
        // SAFETY: the call takes only a device index, and no pointer.
        unsafe { call!(runtime, set_device(index as i32)) }?;
        // SAFETY: `name` has room for the 255 bytes that the call may write, and for a final NUL.
        unsafe { call!(runtime, device_name(name.as_mut_ptr().cast(), 255, index as i32)) }?;
        // SAFETY: `uuid` is a live local with the 16 bytes of a `hipUUID`.
        unsafe { call!(runtime, device_uuid(&mut uuid, index as i32)) }?;
        // SAFETY: the only pointer is to `version`, a live local.
        unsafe { call!(runtime, version(&mut version)) }?;
        let driver = format!("HIP {}.{}", version / 10_000_000, version / 100_000 % 100);
        let (mut properties, mut is_integrated) = (Properties([0; 8192]), 0);
        // SAFETY: the outputs are live locals, and `properties` is several times as large as any release's.
        unsafe {
            call!(runtime, properties(&mut properties, index as i32))?;
            call!(runtime, attribute(&mut is_integrated, api::IS_INTEGRATED, index as i32))?;
        }
        let device = Device {
            name: text(&name),
            uuid: hex(&uuid.0),
            partition: name_on_node(index, |name| env::var(name).ok()),
            is_integrated: is_integrated != 0,
            driver,
            ..chosen
        };
        Ok(Self { runtime, device, uuid: uuid.0, architecture: architecture_in(&properties)? })
    }
}

impl Driver for Hip {
    fn device(&self) -> &Device {
        &self.device
    }

    fn processes(&self) -> Option<Vec<u32>> {
        processes::of_amd("/sys/class/kfd/kfd".as_ref(), &self.uuid)
    }

    fn free_bytes(&self) -> DriverResult<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the outputs `free` and `total` are live locals.
        unsafe { call!(self.runtime, memory_info(&mut free, &mut total)) }.map(|()| free)
    }

    fn allocate(&self, bytes: usize) -> DriverResult<u64> {
        let mut address = ptr::null_mut();
        // SAFETY: the only pointer is to `address`, a live local.
        unsafe { call!(self.runtime, allocate(&mut address, bytes)) }.map(|()| address as u64)
    }

    unsafe fn free(&self, address: u64) -> DriverResult {
        // SAFETY: the caller guarantees that `address` came from `allocate` and is no longer in
        // use.
        unsafe { call!(self.runtime, free(address as _)) }
    }

    unsafe fn pin(&self, host: *mut c_void, bytes: usize) -> DriverResult<u64> {
        let mut address = ptr::null_mut();
        // SAFETY: the caller guarantees that `host` is valid for `bytes` until it is unpinned.
        unsafe { call!(self.runtime, register(host, bytes, api::REGISTER_MAPPED)) }?;
        // SAFETY: `host` was registered just above, and the output `address` is a live local.
        unsafe { call!(self.runtime, device_pointer(&mut address, host, 0)) }
            .map(|()| address as u64)
    }

    unsafe fn unpin(&self, host: *mut c_void) -> DriverResult {
        // SAFETY: the caller guarantees that `host` was pinned and that no queued work uses it.
        unsafe { call!(self.runtime, unregister(host)) }
    }

    unsafe fn export(&self, address: u64) -> DriverResult<[u8; 64]> {
        let mut handle = IpcHandle([0; 64]);
        // SAFETY: the caller guarantees that `address` is a live allocation of this driver, and the
        // output `handle` is a live local.
        unsafe { call!(self.runtime, export(&mut handle, address as _)) }.map(|()| handle.0)
    }

    fn import(&self, token: [u8; 64]) -> DriverResult<u64> {
        let open = |flags| {
            let mut address = ptr::null_mut();
            // SAFETY: the driver validates the handle, and the output is a live local.
            unsafe { call!(self.runtime, import(&mut address, IpcHandle(token), flags)) }
                .map(|()| address as u64)
        };
        let [newer, older] = api::IPC_FLAGS;
        open(newer).or_else(|_| open(older))
    }

    unsafe fn close_import(&self, address: u64) -> DriverResult {
        // SAFETY: the caller guarantees that `address` came from `import` and is no longer in use.
        unsafe { call!(self.runtime, close_import(address as _)) }
    }

    fn stream(&self, urgent: bool) -> DriverResult<RawHandle> {
        let (mut least, mut greatest, mut stream) = (0, 0, HipStream(ptr::null_mut()));
        // SAFETY: the outputs `least` and `greatest` are live locals.
        unsafe { call!(self.runtime, priorities(&mut least, &mut greatest)) }?;
        let priority = if urgent { greatest } else { least };
        // SAFETY: the only pointer is to `stream`, a live local.
        unsafe {
            call!(self.runtime, create_stream(&mut stream, api::STREAM_NON_BLOCKING, priority))
        }?;
        Ok(RawHandle(stream.0))
    }

    unsafe fn sync(&self, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that `stream` is a stream of this driver.
        unsafe { call!(self.runtime, sync(HipStream(stream.0))) }
    }

    fn event(&self) -> DriverResult<RawHandle> {
        let mut event = Event(ptr::null_mut());
        // SAFETY: the only pointer is to `event`, a live local.
        unsafe { call!(self.runtime, create_event(&mut event, api::EVENT_DISABLE_TIMING)) }?;
        Ok(RawHandle(event.0))
    }

    unsafe fn record(&self, event: RawHandle, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both handles come from this driver.
        unsafe { call!(self.runtime, record(Event(event.0), HipStream(stream.0))) }
    }

    unsafe fn has_happened(&self, event: RawHandle) -> DriverResult<bool> {
        // SAFETY: the caller guarantees that `event` is an event of this driver.
        match unsafe { (self.runtime.query)(Event(event.0)) } {
            0 => Ok(true),
            api::NOT_READY => Ok(false),
            status => Err(unavailable!("HIP error {status} in query")),
        }
    }

    unsafe fn wait(&self, stream: RawHandle, event: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both handles come from this driver.
        unsafe { call!(self.runtime, wait(HipStream(stream.0), Event(event.0), 0)) }
    }

    unsafe fn begin_capture(&self, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that `stream` is a stream of this driver.
        unsafe { call!(self.runtime, begin_capture(HipStream(stream.0), api::CAPTURE_RELAXED)) }
    }

    unsafe fn end_capture(&self, stream: RawHandle) -> DriverResult<RawGraph> {
        let (mut recorded, mut executable) = (Graph(ptr::null_mut()), GraphExec(ptr::null_mut()));
        // SAFETY: the caller guarantees that `stream` is a stream of this driver. The outputs are live
        // locals, and those for the details of an error may be null.
        unsafe {
            call!(self.runtime, end_capture(HipStream(stream.0), &mut recorded))?;
            // RCCL cannot end while a graph that has its calls is left.
            call!(
                self.runtime,
                instantiate(&mut executable, recorded, ptr::null_mut(), ptr::null_mut(), 0)
            )
            .inspect_err(|_| drop(call!(self.runtime, destroy_graph(recorded))))?;
        }
        Ok(RawGraph { recorded: RawHandle(recorded.0), executable: RawHandle(executable.0) })
    }

    unsafe fn launch_graph(&self, graph: RawGraph, stream: RawHandle) -> DriverResult {
        // SAFETY: the caller guarantees that both come from this driver, and that the graph's memory is alive.
        unsafe {
            call!(self.runtime, launch_graph(GraphExec(graph.executable.0), HipStream(stream.0)))
        }
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> DriverResult {
        // SAFETY: the caller guarantees that the graph comes from this driver and is no longer in use.
        unsafe {
            call!(self.runtime, destroy_executable(GraphExec(graph.executable.0)))?;
            call!(self.runtime, destroy_graph(Graph(graph.recorded.0)))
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
        unsafe {
            call!(self.runtime, copy(to, from, bytes, api::COPY_BY_ADDRESS, HipStream(stream.0)))
        }
    }

    fn module(&self, source: &str) -> DriverResult<RawHandle> {
        // Some ROCm releases read the code only when a kernel is first used, so it is never freed.
        let code = compile(&Compiler::hiprtc(library()?)?, source, &self.architecture)?.leak();
        let mut module = Module(ptr::null_mut());
        // SAFETY: the code is the compiler's own output and is never freed, and the output `module`
        // is a live local.
        unsafe { call!(self.runtime, load_module(&mut module, code.as_ptr().cast())) }
            .map(|()| RawHandle(module.0))
    }

    unsafe fn kernel(&self, module: RawHandle, name: &CStr) -> DriverResult<RawHandle> {
        let mut kernel = Function(ptr::null_mut());
        // SAFETY: the caller guarantees that `module` is a module of this driver. `name` is a C
        // string, and the output `kernel` is a live local.
        unsafe { call!(self.runtime, function(&mut kernel, Module(module.0), name.as_ptr())) }?;
        Ok(RawHandle(kernel.0))
    }

    unsafe fn launch(
        &self,
        kernel: RawHandle,
        blocks: u32,
        job: *const c_void,
        mut job_bytes: usize,
        stream: RawHandle,
    ) -> DriverResult {
        // The argument is passed as a buffer in `extra`, the only way that ROCm 5 documents.
        let mut extra = [
            ptr::without_provenance_mut(api::LAUNCH_BUFFER),
            job.cast_mut(),
            ptr::without_provenance_mut(api::LAUNCH_BUFFER_SIZE),
            (&raw mut job_bytes).cast(),
            ptr::without_provenance_mut(api::LAUNCH_END),
        ];
        let (kernel, stream) = (Function(kernel.0), HipStream(stream.0));
        let (runtime, none, extra) = (&self.runtime, ptr::null_mut(), extra.as_mut_ptr());
        // SAFETY: the caller guarantees that both handles come from this driver, and that `job` is
        // a valid argument of `job_bytes` bytes. `extra` and `job_bytes` outlive the call.
        unsafe {
            call!(runtime, launch(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, none, extra))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::name_on_node;

    #[test]
    fn a_device_has_one_name_whatever_a_rank_may_see() {
        let name = |index, rocr: Option<&str>, hip: Option<&str>| {
            name_on_node(index, |name| match name {
                "ROCR_VISIBLE_DEVICES" => rocr.map(String::from),
                "HIP_VISIBLE_DEVICES" => hip.map(String::from),
                _ => None,
            })
        };
        let names =
            [name(5, None, None), name(0, Some("5"), None), name(1, Some("4,5,6"), Some("2,1"))];
        assert_eq!(names, ["5"; 3]);
    }
}
