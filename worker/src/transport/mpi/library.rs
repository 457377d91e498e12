//! Identifies the MPI library that this process really loaded, and asks it about its GPU support
//! and its parameter files. A launcher can substitute another library than the one linked against.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{fs, mem, ptr};

use halobench_model::Backend;
use halobench_model::protocol::Library;

use super::{Comm, call, constant, text};
use crate::memory::file_of;

pub(super) fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string, and `dlsym` only looks it up.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}

/// The path of the MPI library, found as the file that defines `PMPI_Init`. A profiling layer may
/// define `MPI_Init` itself, but leaves the `PMPI_` name to the library.
fn path() -> Option<String> {
    let path = file_of(symbol(c"PMPI_Init")?)?;
    Some(path.to_string_lossy().into_owned())
}

pub fn loaded_library() -> Library {
    // Another library with the same ABI may write a longer string than the headers that we compiled
    // against allow.
    let longest = (constant!(RSMPI_MAX_LIBRARY_VERSION_STRING) as usize).max(8192);
    let (mut buffer, mut length) = (vec![0_u8; longest + 1], 0);
    // SAFETY: the buffer has room for at least `MPI_MAX_LIBRARY_VERSION_STRING` bytes, as the
    // standard requires.
    unsafe { call!(MPI_Get_library_version(buffer.as_mut_ptr().cast(), &mut length)) };
    let banner = text(&buffer);
    let headline = banner.split(['\n', ',']).next().unwrap_or_default();
    let words: Vec<&str> = headline.split_whitespace().collect();
    let path = path().unwrap_or_default();
    let checksum = fs::read(&path).map(|bytes| format!("{:08x}", crc32fast::hash(&bytes)));
    Library {
        version: words.join(" ").replace(" Version:", ""),
        checksum: checksum.unwrap_or_default(),
        path,
        device: banner
            .lines()
            .find_map(|line| Some(line.strip_prefix("MPICH Device:")?.trim().into())),
    }
}

/// Whether the library claims to accept the device pointers of `backend`, or `None` if it has no
/// function for asking.
pub fn gpu_query(world: &Comm, backend: Backend) -> Option<bool> {
    let (kind, names): (c_int, &[&CStr]) = match backend {
        Backend::Cuda => (0, &[c"MPIX_Query_cuda_support"]),
        Backend::Hip => (2, &[c"MPIX_Query_rocm_support", c"MPIX_Query_hip_support"]),
        Backend::Host => return None,
    };
    // Cray MPICH 8 has only this function. MPICH 3.4 may abort in the others, and takes HIP for an error.
    if let Some(address) = symbol(c"MPIX_GPU_query_support") {
        type Query = extern "C" fn(c_int, &mut c_int) -> c_int;
        // SAFETY: this is the function's type in MPICH's header.
        let (query, mut answer) = (unsafe { mem::transmute::<*mut c_void, Query>(address) }, 0);
        return Some(world.with_errors_returned(|| query(kind, &mut answer)) == 0 && answer != 0);
    }
    let address = names.iter().find_map(|name| symbol(name))?;
    // SAFETY: each function in `names` takes no arguments and returns an `int`.
    let query = unsafe { mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(address) };
    Some(query() != 0)
}

/// The MCA parameter files that Open MPI looks for, highest precedence first, or `None` for any
/// other library. The MPI_T interface could tell this too, but it opens every component to do so.
pub fn mca_file_paths() -> Option<Vec<String>> {
    type Find = unsafe extern "C" fn(*const c_char, *mut c_int) -> c_int;
    type Get =
        unsafe extern "C" fn(c_int, *mut *const *const c_char, *mut c_void, *mut c_void) -> c_int;
    let (find, get) = (symbol(c"mca_base_var_find_by_name")?, symbol(c"mca_base_var_get_value")?);
    // SAFETY: Open MPI 2 to 5 export both with these types. Each name below is that of a string
    // parameter, whose storage is a pointer to a C string or a null pointer.
    let value = |name: &CStr| unsafe {
        let (find, get) =
            (mem::transmute::<*mut c_void, Find>(find), mem::transmute::<*mut c_void, Get>(get));
        let (mut index, mut storage) = (0, ptr::null());
        let found = find(name.as_ptr(), &mut index) == 0
            && get(index, &mut storage, ptr::null_mut(), ptr::null_mut()) == 0;
        let text = storage.as_ref().filter(|text| found && !text.is_null())?;
        Some(CStr::from_ptr(*text).to_string_lossy().into_owned())
    };
    let names =
        [c"mca_base_override_param_file", c"mca_base_envar_file_prefix", c"mca_base_param_files"];
    let lists = Vec::from_iter(names.into_iter().filter_map(value));
    Some(lists.iter().flat_map(|list| list.split([',', ':'])).map(str::to_owned).collect())
}
