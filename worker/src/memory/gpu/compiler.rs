//! Compiles the kernels at run time with NVRTC or hipRTC. The two interfaces differ only in their
//! function names, so one binding serves both.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use super::driver::{DriverResult, text};
use super::libraries::{api, load};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Program(*mut c_void);

/// An array of C strings (`const char**`), as the compilers take for options and headers.
#[repr(transparent)]
pub struct Strings(*const *const c_char);

api! { Compiler {
    create = "hiprtcCreateProgram"(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings);
    compile = "hiprtcCompileProgram"(Program, c_int, Strings);
    log_size = "hiprtcGetProgramLogSize"(Program, *mut usize);
    log = "hiprtcGetProgramLog"(Program, *mut c_char);
    code_size = "hiprtcGetCodeSize"(Program, *mut usize);
    code = "hiprtcGetCode"(Program, *mut c_char);
    destroy = "hiprtcDestroyProgram"(*mut Program);
} }

impl Compiler {
    /// Loads NVRTC. It is asked for machine code (CUBIN) and not PTX, because the PTX of a new
    /// NVRTC can be too new for the installed driver.
    pub fn nvrtc() -> DriverResult<Self> {
        let names = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"];
        let library = load(&names, &["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda")?;
        Self::bind(library, |name| name.replace("hiprtc", "nvrtc").replace("Code", "CUBIN"))
    }

    /// Loads hipRTC. It is part of the HIP `runtime` in early ROCm 5, and a separate library after
    /// that.
    pub fn hiprtc(runtime: libloading::Library) -> DriverResult<Self> {
        Self::bind(runtime, str::to_owned).or_else(|_| {
            let names = ["libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5"];
            Self::bind(load(&names, &["ROCM_PATH"], "/opt/rocm")?, str::to_owned)
        })
    }

    pub fn build(&self, source: &str, options: &[&str]) -> DriverResult<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).expect("no NUL in kernel text");
        let source = c_string(source);
        let options: Vec<CString> = options.iter().copied().map(c_string).collect();
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let none = || Strings(ptr::null());
        let mut program = Program(ptr::null_mut());
        // SAFETY: every string outlives the call that reads it, and each output buffer has the
        // size that the compiler has just asked for.
        unsafe {
            let name = c"kernels.cu".as_ptr();
            if (self.create)(&mut program, source.as_ptr(), name, 0, none(), none()) != 0 {
                return Err("the GPU's compiler did not accept a program".into());
            }
            let status =
                (self.compile)(program, pointers.len() as c_int, Strings(pointers.as_ptr()));
            let (size, fetch) = match status {
                0 => (self.code_size, self.code),
                _ => (self.log_size, self.log),
            };
            let mut bytes = 0;
            size(program, &mut bytes);
            let mut output = vec![0_u8; bytes + 1];
            fetch(program, output.as_mut_ptr().cast());
            (self.destroy)(&mut program);
            match status {
                0 => Ok(output),
                _ => Err(format!("the GPU kernels did not compile: {}", text(&output))),
            }
        }
    }
}
