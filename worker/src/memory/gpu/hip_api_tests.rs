//! Checks the HIP declarations and constants against a real ROCm's headers, and compiles the
//! kernels with its compiler and with NVIDIA's.

use std::ffi::c_int;
use std::fmt::Write;

use super::super::compiler::{Compiler, Program, Strings};
use super::super::processes::NvmlProcess;
use super::super::{hip, kernels};
use super::*;
use crate::memory::headers::{self, declared, spellings, valued};

spellings!(
    HipStream = "hipStream_t",
    Event = "hipEvent_t",
    Module = "hipModule_t",
    Function = "hipFunction_t",
    Graph = "hipGraph_t",
    GraphExec = "hipGraphExec_t",
    GraphNode = "hipGraphNode_t",
    CaptureMode = "hipStreamCaptureMode",
    IpcHandle = "hipIpcMemHandle_t",
    Uuid = "hipUUID",
    Properties = "hipDeviceProp_t",
    Attribute = "hipDeviceAttribute_t",
    CopyKind = "hipMemcpyKind",
    NvmlProcess = "nvmlProcessInfo_t",
    Program = "hiprtcProgram",
    Strings = "const char**"
);

fn holds(body: &str) -> Result<(), String> {
    let headers = ["hip/hip_runtime_api.h", "hip/hiprtc.h"];
    headers::holds(&["-D__HIP_PLATFORM_AMD__".into()], &headers, body)
}

#[test]
fn signatures_and_constants_match_the_headers() {
    let mut body = Runtime::declarations("hipError_t") + &Compiler::declarations("hiprtcResult");
    body += &valued(&[
        ("hipSuccess", 0),
        ("HIPRTC_SUCCESS", 0),
        ("hipMemcpyDefault", COPY_BY_ADDRESS.0 as usize),
        ("hipDeviceAttributeIntegrated", IS_INTEGRATED.0 as usize),
        ("sizeof(hipDeviceProp_t::name)", NAME_BYTES),
        ("sizeof(hipDeviceProp_t) < 4096", 1),
        ("hipStreamCaptureModeRelaxed", CAPTURE_RELAXED.0 as usize),
        ("hipStreamNonBlocking", STREAM_NON_BLOCKING as usize),
        ("hipEventDisableTiming", EVENT_DISABLE_TIMING as usize),
        ("hipErrorNotReady", NOT_READY as usize),
        ("hipHostRegisterMapped", REGISTER_MAPPED as usize),
        ("HIP_LAUNCH_PARAM_BUFFER_POINTER", LAUNCH_BUFFER),
        ("HIP_LAUNCH_PARAM_BUFFER_SIZE", LAUNCH_BUFFER_SIZE),
        ("HIP_LAUNCH_PARAM_END", LAUNCH_END),
        ("sizeof(hipIpcMemHandle_t)", size_of::<IpcHandle>()),
        ("sizeof(hipUUID)", size_of::<Uuid>()),
        ("sizeof(hipMemcpyKind)", size_of::<CopyKind>()),
        ("sizeof(hipError_t)", size_of::<c_int>()),
        ("sizeof(hipStream_t)", size_of::<HipStream>()),
    ]);
    let flags = IPC_FLAGS.map(|flag| format!("hipIpcMemLazyEnablePeerAccess == {flag}"));
    writeln!(body, "assert({});", flags.join(" || ")).unwrap();
    assert_eq!(holds(&body), Ok(()));

    assert!(holds(&declared("hipError_t", "hipSetDevice", &["size_t".into()])).is_err());
}

#[test]
fn hiprtc_compiles_every_kernel_for_gfx90a() {
    let compiler = Compiler::hiprtc(hip::library().unwrap()).unwrap();
    let code = hip::compile(&compiler, kernels::SOURCE, "gfx90a:sramecc+:xnack-").unwrap();
    let code = String::from_utf8_lossy(&code);
    assert!(code.contains("gfx90a"));
    for name in kernels::names() {
        assert!(code.contains(&format!("{name}.kd")), "{name} is missing");
    }
}

#[test]
fn nvrtc_compiles_every_kernel_for_sm_90() {
    let compiler = Compiler::nvrtc(13, headers::nvidia_folder("cu13").to_str().unwrap()).unwrap();
    let code = compiler.build(kernels::SOURCE, &["--gpu-architecture=sm_90"]).unwrap();
    let code = String::from_utf8_lossy(&code);
    assert!(kernels::names().all(|name| code.contains(&format!(".text.{name}"))));
}
