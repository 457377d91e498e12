//! Builds CUDA kernels that call into a vendor's static library, with NVRTC and the driver's linker.
//! No `nvcc` is needed, only the toolkit's headers.

use std::env;
use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{ptr, slice};

use cudarc::driver::sys::{self, CUjit_option, CUjitInputType};

use halobench_model::unavailable;

use super::compiler::Compiler;
use super::cuda_status::call;
use super::driver::{DeviceLibrary, DriverResult, text};
use super::libraries::file_of;

/// The folders with CUDA's and CCCL's headers. The toolkit that the compiler belongs to comes first.
pub(super) fn toolkit_headers(compiler: &Compiler) -> DriverResult<[PathBuf; 2]> {
    let own = file_of(compiler.create as *const c_void);
    let own = own.as_deref().and_then(|file| file.ancestors().nth(2)).map(Path::to_owned);
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let roots = own.into_iter().chain(named).chain(["/usr/local/cuda", "/usr"].map(PathBuf::from));
    let found =
        roots.map(|root| root.join("include")).find(|all| all.join("cuda_runtime.h").exists());
    let folder = found
        .ok_or_else(|| unavailable!("the CUDA toolkit's headers were not found; set CUDA_HOME"))?;
    Ok([folder.join("cccl"), folder])
}

impl DeviceLibrary {
    /// Compiles `source` into relocatable code. `architecture` is the compiler's option for the GPU.
    pub fn compile(
        &self,
        compiler: &Compiler,
        source: &str,
        architecture: &str,
    ) -> DriverResult<Vec<u8>> {
        let toolkit = toolkit_headers(compiler)?;
        let folders = [&self.headers].into_iter().chain(&toolkit);
        let includes = Vec::from_iter(folders.map(|folder| format!("-I{}", folder.display())));
        let fixed = [architecture, "-rdc=true", "-std=c++17", "-default-device"];
        let options = fixed.into_iter().chain(includes.iter().map(String::as_str));
        compiler.build(source, &Vec::from_iter(options))
    }

    /// Links the output of [`Self::compile`] with the archive, for the GPU of the current context.
    pub(super) fn link(&self, mut code: Vec<u8>) -> DriverResult<Vec<u8>> {
        let archive = CString::new(self.archive.as_os_str().as_bytes()).expect("no NUL in a path");
        let mut log = [0_u8; 2048];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (mut state, mut linked, mut bytes) = (ptr::null_mut(), ptr::null_mut(), 0);
        let (name, no_options, no_values) = (c"kernels".as_ptr(), ptr::null_mut(), ptr::null_mut());
        let [cubin, library] =
            [CUjitInputType::CU_JIT_INPUT_CUBIN, CUjitInputType::CU_JIT_INPUT_LIBRARY];
        // SAFETY: the options, the log, the code and the names all outlive the linker's state. The
        // linked code belongs to that state, and is copied before it is destroyed.
        let outcome = unsafe {
            call!(cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))?;
            let (data, length) = (code.as_mut_ptr().cast(), code.len());
            let outcome =
                call!(cuLinkAddData_v2(state, cubin, data, length, name, 0, no_options, no_values))
                    .and_then(|()| {
                        call!(cuLinkAddFile_v2(
                            state,
                            library,
                            archive.as_ptr(),
                            0,
                            no_options,
                            no_values
                        ))
                    })
                    .and_then(|()| call!(cuLinkComplete(state, &mut linked, &mut bytes)))
                    .map(|()| slice::from_raw_parts(linked.cast::<u8>(), bytes).to_vec());
            call!(cuLinkDestroy(state)).and(outcome)
        };
        outcome.map_err(|error| {
            unavailable!("cannot link {} ({error}) {}", self.archive.display(), text(&log))
        })
    }
}
