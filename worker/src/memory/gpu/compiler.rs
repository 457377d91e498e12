//! Compiles the kernels at run time with NVRTC or hipRTC. The two interfaces differ only in their
//! function names, so one binding serves both.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use halobench_model::Unavailable;
use halobench_model::unavailable;

use super::driver::{DriverResult, text};
use super::libraries::{api, function, load};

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
    /// Loads the newest NVRTC whose code a driver of this major version can run. It is asked for
    /// machine code (CUBIN) and not PTX, which can be too new even within one major version.
    pub fn nvrtc(driver_major: i32, usual_root: &str) -> DriverResult<Self> {
        let named = |major| {
            if major == 11 { "libnvrtc.so.11.2".into() } else { format!("libnvrtc.so.{major}") }
        };
        let load = |name: &str| load(&[name], &["CUDA_HOME", "CUDA_PATH"], usual_root);
        let fitting = (11..=driver_major).rev().find_map(|major| load(&named(major)).ok());
        let named_newest = |error: Unavailable| {
            Unavailable(error.0.replace(".so", &format!(".so.{driver_major}")))
        };
        let library = fitting.map_or_else(|| load("libnvrtc.so").map_err(named_newest), Ok)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: this is the function's type in `nvrtc.h`, and both outputs are live locals.
        unsafe {
            function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>(
                &library,
                "nvrtcVersion",
            )?(&mut major, &mut minor)
        };
        if major > driver_major {
            return Err(unavailable!(
                "NVRTC {major}.{minor} is too new for this driver; load a CUDA {driver_major} toolkit"
            ));
        }
        // NVRTC opens its builtins library by bare name. Outside the loader's search path, that works only if
        // the library is already loaded.
        std::mem::forget(load(&format!("libnvrtc-builtins.so.{major}.{minor}")));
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
                return Err(unavailable!("the GPU's compiler did not accept a program"));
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
                _ => Err(unavailable!("the GPU kernels did not compile: {}", text(&output))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::Compiler;

    /// The stand-ins have no compiler, so the error says which of them was accepted.
    #[test]
    fn an_nvrtc_that_is_newer_than_the_driver_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        let install = |name: &str, major: i32| {
            let source = format!(
                "int nvrtcVersion(int *major, int *minor) {{ *major = {major}; return *minor = 0; }}"
            );
            let line =
                format!("mkdir -p lib; echo '{source}' | cc -shared -fPIC -x c - -o lib/{name}");
            assert!(
                Command::new("sh")
                    .args(["-c", &line])
                    .current_dir(&root)
                    .status()
                    .unwrap()
                    .success()
            );
        };
        let error = || Compiler::nvrtc(92, root.path().to_str().unwrap()).err().map(|own| own.0);
        install("libnvrtc.so", 93);
        // A machine with a real, older toolkit uses that one.
        assert!(error().is_none_or(|error| error.contains("NVRTC 93.0 is too new")));
        install("libnvrtc.so.93", 93);
        install("libnvrtc.so.92", 92);
        assert!(error().unwrap().contains("no function nvrtcCreateProgram"));
    }
}
