//! Checks the HIP declarations and constants against a real ROCm's headers, and compiles the
//! kernels with its compiler.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::fmt::Write;
use std::process::Command;

use super::super::compiler::{Compiler, Program, Strings};
use super::super::processes::NvmlProcess;
use super::super::{hip, kernels};
use super::*;

/// Gives the name of the C type that corresponds to a Rust type.
pub trait CType {
    fn spelling() -> String;
}

macro_rules! spellings {
    ($($type:ty = $c:literal),+) => {
        $(impl CType for $type {
            fn spelling() -> String {
                $c.into()
            }
        })+
    };
}

spellings!(
    c_void = "void",
    c_char = "char",
    c_int = "int",
    c_uint = "unsigned",
    usize = "size_t",
    HipStream = "hipStream_t",
    Module = "hipModule_t",
    Function = "hipFunction_t",
    IpcHandle = "hipIpcMemHandle_t",
    Uuid = "hipUUID",
    CopyKind = "hipMemcpyKind",
    NvmlProcess = "nvmlProcessInfo_t",
    Program = "hiprtcProgram",
    Strings = "const char**"
);

impl<T: CType> CType for *mut T {
    fn spelling() -> String {
        format!("{}*", T::spelling())
    }
}

impl<T: CType> CType for *const T {
    fn spelling() -> String {
        format!("{} const*", T::spelling())
    }
}

/// Compiles `body` as a C++ `main` against HIP's headers and runs it. The error is the output of
/// whichever step failed.
fn holds(body: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("check.cpp"), folder.path().join("check"));
    let headers = "#include <hip/hip_runtime_api.h>\n#include <hip/hiprtc.h>\n#include <cassert>";
    std::fs::write(&source, format!("{headers}\nint main() {{\n{body}}}\n")).unwrap();
    let mut compile = Command::new("c++");
    compile.args(["-D__HIP_PLATFORM_AMD__", "-w", "-o"]).args([&program, &source]);
    for command in [&mut compile, &mut Command::new(&program)] {
        let output = command.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
    }
    Ok(())
}

fn declared(status: &str, name: &str, arguments: &[String]) -> String {
    let arguments = arguments.join(", ");
    format!("static_assert(sizeof(static_cast<{status} (*)({arguments})>({name})));\n")
}

#[test]
fn signatures_and_constants_match_the_headers() {
    let mut body = String::new();
    for (status, api) in
        [("hipError_t", Runtime::signatures()), ("hiprtcResult", Compiler::signatures())]
    {
        body.extend(api.iter().map(|(name, arguments)| declared(status, name, arguments)));
    }
    for (name, value) in [
        ("hipSuccess", 0),
        ("HIPRTC_SUCCESS", 0),
        ("hipMemcpyDefault", COPY_BY_ADDRESS.0 as usize),
        ("hipStreamNonBlocking", STREAM_NON_BLOCKING as usize),
        ("hipHostRegisterMapped", REGISTER_MAPPED as usize),
        ("HIP_LAUNCH_PARAM_BUFFER_POINTER", LAUNCH_BUFFER),
        ("HIP_LAUNCH_PARAM_BUFFER_SIZE", LAUNCH_BUFFER_SIZE),
        ("HIP_LAUNCH_PARAM_END", LAUNCH_END),
        ("sizeof(hipIpcMemHandle_t)", size_of::<IpcHandle>()),
        ("sizeof(hipUUID)", size_of::<Uuid>()),
        ("sizeof(hipMemcpyKind)", size_of::<CopyKind>()),
        ("sizeof(hipError_t)", size_of::<c_int>()),
        ("sizeof(hipStream_t)", size_of::<HipStream>()),
    ] {
        writeln!(body, "assert((size_t){name} == {value});").unwrap();
    }
    let flags = IPC_FLAGS.map(|flag| format!("hipIpcMemLazyEnablePeerAccess == {flag}"));
    writeln!(body, "assert({});", flags.join(" || ")).unwrap();
    assert_eq!(holds(&body), Ok(()));

    assert!(holds(&declared("hipError_t", "hipSetDevice", &["size_t".into()])).is_err());
}

#[test]
fn hiprtc_compiles_every_kernel_for_gfx90a() {
    let compiler = Compiler::hiprtc(hip::library().unwrap()).unwrap();
    let options = [hip::COMPILER_OPTION, "--offload-arch=gfx90a"];
    let code = compiler.build(kernels::SOURCE, &options).unwrap();
    let code = String::from_utf8_lossy(&code);
    assert!(code.contains("gfx90a"));
    for name in kernels::names() {
        assert!(code.contains(&format!("{name}.kd")), "{name} is missing");
    }
}
