//! Loads a GPU vendor's shared library at run time, and binds its functions by name.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::{env, fs, mem};

use libloading::Library;
use libloading::os::unix;

use halobench_model::unavailable;

use super::driver::DriverResult;

/// Loads the first of `names` that can be found. It searches the dynamic loader's own path, then
/// `lib64` and `lib` under the folders named by the environment variables `root_variables`, and
/// last those under `usual_root`. One that is loaded already, as by Cray's GTL library, comes before
/// all of these, because two copies of a runtime do not know each other's memory.
pub fn load(names: &[&str], root_variables: &[&str], usual_root: &str) -> DriverResult<Library> {
    let named_roots = root_variables.iter().filter_map(env::var_os).map(PathBuf::from);
    let roots = named_roots.chain([usual_root.into()]);
    let folders = roots.flat_map(|root| [root.join("lib64"), root.join("lib")]);
    let mut folders = [PathBuf::new()].into_iter().chain(folders);
    // SAFETY: loading runs the library's initialisers. These are the GPU vendors' libraries, which
    // are designed to be loaded into any process.
    let open = |path: PathBuf| unsafe { Library::new(path.as_os_str()) }.ok();
    let loaded = |name: &&str| {
        // SAFETY: with this flag nothing is loaded, and so no initialiser runs.
        unsafe { unix::Library::open(Some(*name), libc::RTLD_NOLOAD | libc::RTLD_LAZY) }.ok()
    };
    let search =
        || folders.find_map(|folder| names.iter().find_map(|name| open(folder.join(name))));
    let found = names.iter().find_map(loaded).map(Library::from).or_else(search);
    found.ok_or_else(|| {
        let hint = root_variables.join(" or ");
        unavailable!("{} was not found; add its folder to LD_LIBRARY_PATH or set {hint}", names[0])
    })
}

/// # Safety
/// `F` must be the function's true type, and `library` must outlive every call of it.
pub unsafe fn function<F: Copy>(library: &Library, name: &str) -> DriverResult<F> {
    // SAFETY: the caller guarantees that `F` is the function's true type, and that the library
    // outlives the pointer's use.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.map(|symbol| *symbol).map_err(|_| unavailable!("the GPU library has no function {name}"))
}

/// The file of the loaded library that holds `address`.
pub fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: all-zero bits are a valid `Dl_info`. The file name is read only if `dladdr` succeeds,
    // and is then a C string.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    fs::canonicalize(name.to_str().ok()?).ok()
}

/// Declares a struct of functions that are looked up by name. Each returns a status, unless it is
/// declared with another result.
macro_rules! api {
    (@result) => { std::ffi::c_int };
    (@result $result:ty) => { $result };
    ($api:ident { $($field:ident = $name:literal($($argument:ty),*) $(-> $result:ty)?;)+ }) => {
        pub struct $api {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> $crate::memory::api!(@result $($result)?),)+
        }

        impl $api {
            /// Looks up each function under the name that `spell` makes of its declared name, such
            /// as `nvrtc...` for `hiprtc...`. The library is never unloaded, because vendors'
            /// libraries do not survive being closed.
            pub fn bind(
                library: libloading::Library,
                spell: impl Fn(&str) -> String,
            ) -> Result<Self, halobench_model::Unavailable> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the library is never closed, and each `api!` declaration must repeat the
                // types in the vendor's header. Tests check that for all but NVML and the profilers.
                Ok(unsafe {
                    Self { $($field: $crate::memory::function(&library, &spell($name))?,)+ }
                })
            }

            /// C++ that compiles only if the header declares each function as it is declared here.
            /// `status` is the header's type for a status.
            #[cfg(test)]
            #[allow(dead_code, reason = "not every library's headers are at hand")]
            pub fn declarations(status: &str) -> String {
                use $crate::memory::headers::{CType, declared};
                [$(declared(
                    &[$(<$result>::spelling(),)? status.to_owned()][0],
                    $name,
                    &[$(<$argument>::spelling()),*],
                )),+].concat()
            }
        }
    };
}
pub(crate) use api;
