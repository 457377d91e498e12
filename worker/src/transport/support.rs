//! Identifies the communication libraries that MPI has really loaded, and tries whether one rank may
//! copy from another's memory.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use halobench_model::protocol::LibraryFile;
use libloading::os::unix::Library;
use procfs::process::{MMapPath, Process};

/// How a library tells its version.
#[derive(Clone, Copy)]
enum Version {
    Text(&'static str),
    /// The major number in the upper 16 bits, and the minor in the lower.
    Packed(&'static str),
    Untold,
}

/// Each with the name of its provenance entry, and that of its file up to the first `.` or `-`.
const LIBRARIES: [(&str, &str, Version); 12] = [
    ("ucx", "libucp", Version::Text("ucp_get_version_string")),
    ("ucx_cuda", "libuct_cuda", Version::Untold),
    ("ucx_hip", "libuct_rocm", Version::Untold),
    ("libfabric", "libfabric", Version::Packed("fi_version")),
    ("pmix", "libpmix", Version::Text("PMIx_Get_version")),
    ("ucc", "libucc", Version::Text("ucc_get_version_string")),
    ("hcoll", "libhcoll", Version::Untold),
    ("verbs", "libibverbs", Version::Untold),
    ("psm2", "libpsm2", Version::Untold),
    ("cxi", "libcxi", Version::Untold),
    ("xpmem", "libxpmem", Version::Untold),
    ("gdrcopy", "libgdrapi", Version::Untold),
];

fn told_version(path: &Path, version: Version) -> Option<String> {
    // SAFETY: with this flag nothing is loaded, and so no initialiser runs.
    let library = unsafe { Library::open(Some(path), libc::RTLD_NOLOAD | libc::RTLD_LAZY) }.ok()?;
    match version {
        Version::Text(name) => {
            // SAFETY: each such function of the table takes nothing, and returns a constant C string.
            let text = unsafe {
                CStr::from_ptr(library.get::<extern "C" fn() -> *const c_char>(name).ok()?())
            };
            // PMIx puts its name before the number, and the standard's version after it.
            let mut words = text.to_str().ok()?.split_whitespace();
            words
                .find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
                .map(str::to_owned)
        }
        Version::Packed(name) => {
            // SAFETY: each such function of the table takes nothing, and returns a `uint32_t`.
            let number = unsafe { library.get::<extern "C" fn() -> u32>(name) }.ok()?();
            Some(format!("{}.{}", number >> 16, number & 0xffff))
        }
        Version::Untold => None,
    }
}

/// The version ends with a checksum of the file, which tells apart two builds of one release.
pub fn loaded_libraries() -> BTreeMap<String, LibraryFile> {
    let maps = Process::myself().and_then(|own| own.maps()).map_or(Vec::new(), |maps| maps.0);
    let files = Vec::from_iter(maps.into_iter().filter_map(|map| match map.pathname {
        MMapPath::Path(path) => Some(path),
        _ => None,
    }));
    let describe = |(name, stem, version): (&str, &str, Version)| {
        let is_it = |path: &&PathBuf| {
            path.file_name().and_then(|own| own.to_str()?.split(['.', '-']).next()) == Some(stem)
        };
        let path = files.iter().find(is_it)?;
        let told = told_version(path, version).or(path.file_name()?.to_str().map(str::to_owned))?;
        let build = fs::read(path).map(|bytes| format!(" (build {:08x})", crc32fast::hash(&bytes)));
        let version = told + &build.unwrap_or_default();
        Some((name.to_owned(), LibraryFile { version, path: path.display().to_string() }))
    };
    LIBRARIES.into_iter().filter_map(describe).collect()
}

/// Reads a word of another process with `process_vm_readv`, which MPIs know as CMA.
pub fn read_from_process(process: u32, address: usize) -> io::Result<u64> {
    let mut word = 0_u64;
    let local = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: 8 };
    let remote = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len: 8 };
    // SAFETY: the kernel writes only to `word`, and checks the other address itself.
    let read = unsafe { libc::process_vm_readv(process as libc::pid_t, &local, 1, &remote, 1, 0) };
    if read < 0 { Err(io::Error::last_os_error()) } else { Ok(word) }
}
