//! Which MPI library this process really loaded; a launcher can swap it.

use std::ffi::{CStr, c_int, c_void};
use std::{fs, mem};

use halobench_model::Backend;
use halobench_model::protocol::Library;

use super::{call, constant, text};

fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: only looks the name up.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}

/// The file that defines `PMPI_Init`, a name that profiling layers leave to the library.
fn path() -> Option<String> {
    let address = symbol(c"PMPI_Init")?;
    // SAFETY: `dladdr` fills the struct, and on success its file name is a C string.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    let path = fs::canonicalize(name.to_str().ok()?).ok()?;
    Some(path.to_string_lossy().into_owned())
}

pub fn loaded_library() -> Library {
    // A library of the same ABI may allow itself more than the headers did.
    let longest = (constant!(RSMPI_MAX_LIBRARY_VERSION_STRING) as usize).max(8192);
    let (mut buffer, mut length) = (vec![0_u8; longest + 1], 0);
    call!(MPI_Get_library_version(buffer.as_mut_ptr().cast(), &mut length));
    let banner = text(&buffer);
    let headline = banner.split(['\n', ',']).next().unwrap_or_default();
    let words: Vec<&str> = headline.split_whitespace().collect();
    let path = path().unwrap_or_default();
    let checksum = fs::read(&path).map(|bytes| format!("{:08x}", crc32fast::hash(&bytes)));
    Library {
        version: words.join(" ").replace(" Version:", ""),
        checksum: checksum.unwrap_or_default(),
        path,
    }
}

/// What the library claims about device pointers, if it has a way of being asked.
pub fn gpu_query(backend: Backend) -> Option<bool> {
    let names: &[&CStr] = match backend {
        Backend::Cuda => &[c"MPIX_Query_cuda_support"],
        Backend::Hip => &[c"MPIX_Query_rocm_support", c"MPIX_Query_hip_support"],
        Backend::Host => &[],
    };
    let address = names.iter().find_map(|name| symbol(name))?;
    // SAFETY: each of these takes nothing and returns an int.
    let query = unsafe { mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(address) };
    Some(query() != 0)
}
