//! Declares the part of HIP's C interface that the worker uses. `hipMemoryType` and the fields of
//! `hipDeviceProp_t` are left out on purpose, because they changed between ROCm 5, 6 and 7.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::libraries::api;

macro_rules! handles {
    ($($name:ident),+) => {
        $(#[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub *mut c_void);)+
    };
}
handles!(HipStream, Event, Module, Function, Graph, GraphExec, GraphNode);

#[repr(C)]
pub struct IpcHandle(pub [u8; 64]);

#[repr(C)]
pub struct Uuid(pub [u8; 16]);

/// Room for a `hipDeviceProp_t` of any release.
#[repr(C, align(16))]
pub struct Properties(pub [u8; 8192]);

/// The bytes of the device's name, with which its properties begin.
pub const NAME_BYTES: usize = 256;

#[repr(transparent)]
pub struct Attribute(pub c_int);

pub const IS_INTEGRATED: Attribute = Attribute(16);

#[repr(transparent)]
pub struct CaptureMode(pub c_int);

pub const CAPTURE_RELAXED: CaptureMode = CaptureMode(2);

#[repr(transparent)]
pub struct CopyKind(pub c_int);

/// `hipMemcpyDefault`: the runtime infers the direction of a copy from its addresses.
pub const COPY_BY_ADDRESS: CopyKind = CopyKind(4);
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const NOT_READY: c_int = 600;
pub const REGISTER_MAPPED: c_uint = 2;
pub const LAUNCH_BUFFER: usize = 1;
pub const LAUNCH_BUFFER_SIZE: usize = 2;
pub const LAUNCH_END: usize = 3;

/// The values of `hipIpcMemLazyEnablePeerAccess`, which changed within ROCm 5. The newer value
/// comes first.
pub const IPC_FLAGS: [c_uint; 2] = [1, 0];

api! { Runtime {
    device_count = "hipGetDeviceCount"(*mut c_int);
    set_device = "hipSetDevice"(c_int);
    device_name = "hipDeviceGetName"(*mut c_char, c_int, c_int);
    device_uuid = "hipDeviceGetUuid"(*mut Uuid, c_int);
    pci_address = "hipDeviceGetPCIBusId"(*mut c_char, c_int, c_int);
    properties = "hipGetDeviceProperties"(*mut Properties, c_int);
    attribute = "hipDeviceGetAttribute"(*mut c_int, Attribute, c_int);
    version = "hipRuntimeGetVersion"(*mut c_int);
    memory_info = "hipMemGetInfo"(*mut usize, *mut usize);
    allocate = "hipMalloc"(*mut *mut c_void, usize);
    free = "hipFree"(*mut c_void);
    register = "hipHostRegister"(*mut c_void, usize, c_uint);
    device_pointer = "hipHostGetDevicePointer"(*mut *mut c_void, *mut c_void, c_uint);
    unregister = "hipHostUnregister"(*mut c_void);
    export = "hipIpcGetMemHandle"(*mut IpcHandle, *mut c_void);
    import = "hipIpcOpenMemHandle"(*mut *mut c_void, IpcHandle, c_uint);
    close_import = "hipIpcCloseMemHandle"(*mut c_void);
    priorities = "hipDeviceGetStreamPriorityRange"(*mut c_int, *mut c_int);
    create_stream = "hipStreamCreateWithPriority"(*mut HipStream, c_uint, c_int);
    sync = "hipStreamSynchronize"(HipStream);
    create_event = "hipEventCreateWithFlags"(*mut Event, c_uint);
    record = "hipEventRecord"(Event, HipStream);
    query = "hipEventQuery"(Event);
    wait = "hipStreamWaitEvent"(HipStream, Event, c_uint);
    begin_capture = "hipStreamBeginCapture"(HipStream, CaptureMode);
    end_capture = "hipStreamEndCapture"(HipStream, *mut Graph);
    instantiate = "hipGraphInstantiate"(*mut GraphExec, Graph, *mut GraphNode, *mut c_char, usize);
    launch_graph = "hipGraphLaunch"(GraphExec, HipStream);
    destroy_executable = "hipGraphExecDestroy"(GraphExec);
    destroy_graph = "hipGraphDestroy"(Graph);
    copy = "hipMemcpyAsync"(*mut c_void, *const c_void, usize, CopyKind, HipStream);
    load_module = "hipModuleLoadData"(*mut Module, *const c_void);
    function = "hipModuleGetFunction"(*mut Function, Module, *const c_char);
    launch = "hipModuleLaunchKernel"(
        Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, HipStream,
        *mut *mut c_void, *mut *mut c_void
    );
} }

#[cfg(test)]
#[path = "hip_api_tests.rs"]
mod tests;
