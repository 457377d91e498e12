//! Loads a GPU vendor's shared library at run time, and binds its functions by name.

use std::env;
use std::path::PathBuf;

use libloading::Library;
use libloading::os::unix;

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
        format!("{} was not found; add its folder to LD_LIBRARY_PATH or set {hint}", names[0])
    })
}

/// # Safety
/// `F` must be the function's true type, and `library` must outlive every call of it.
pub unsafe fn function<F: Copy>(library: &Library, name: &str) -> DriverResult<F> {
    // SAFETY: the caller guarantees that `F` is the function's true type, and that the library
    // outlives the pointer's use.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.map(|symbol| *symbol).map_err(|_| format!("the GPU library has no function {name}"))
}

/// Declares a struct of functions that are looked up by name, each returning a status.
macro_rules! api {
    ($api:ident { $($field:ident = $name:literal($($argument:ty),*);)+ }) => {
        pub struct $api {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)+
        }

        impl $api {
            /// Looks up each function under the name that `spell` makes of its declared name, such
            /// as `nvrtc...` for `hiprtc...`. The library is never unloaded, because vendors'
            /// libraries do not survive being closed.
            pub fn bind(
                library: libloading::Library,
                spell: impl Fn(&str) -> String,
            ) -> super::driver::DriverResult<Self> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the library is never closed, and each `api!` declaration must repeat the
                // types in the vendor's header. A test checks that for HIP and hipRTC.
                Ok(unsafe {
                    Self { $($field: super::libraries::function(&library, &spell($name))?,)+ }
                })
            }

            /// Each function's name and its arguments' C types.
            #[cfg(test)]
            #[allow(dead_code, reason = "not every library's headers are at hand")]
            pub fn signatures() -> Vec<(&'static str, Vec<String>)> {
                use super::hip_api::tests::CType;
                vec![$(($name, vec![$(<$argument>::spelling()),*])),+]
            }
        }
    };
}
pub(super) use api;
