//! Finds NVSHMEM, and declares the part of its host interface that the worker uses.

use std::ffi::{c_int, c_uint, c_void};
use std::path::{Path, PathBuf};

use halobench_model::protocol::LibraryFile;

use halobench_model::{Unavailable, unavailable};

use crate::memory::{DeviceLibrary, api, file_of, function, load};

const PACKAGE: &str = "the packages nvshmem-cuda-N, or PyPI's nvidia-nvshmem-cuN";
/// The supported versions. The structs below keep their layout throughout this major version, and
/// `LEAST_MINOR` is the first minor version whose headers NVRTC can compile.
const MAJOR: c_int = 3;
const LEAST_MINOR: c_int = 3;
pub const INIT_WITH_UNIQUE_ID: c_uint = 1 << 3;
/// The least of `nvshmemx_init_status` with which the library can be used.
pub const IS_INITIALIZED: c_int = 2;

/// The first field of each struct tells the library its layout.
const fn first_layout<T>() -> c_int {
    (1 << 16) + size_of::<T>() as c_int
}

#[repr(C)]
pub struct UniqueId {
    version: c_int,
    pub internal: [u8; 124],
}

impl UniqueId {
    pub fn new(internal: [u8; 124]) -> Self {
        Self { version: first_layout::<Self>(), internal }
    }
}

#[repr(C)]
struct UniqueIdArguments {
    version: c_int,
    id: *const UniqueId,
    rank: c_int,
    ranks: c_int,
}

#[repr(C)]
struct InitArguments {
    version: c_int,
    by_unique_id: UniqueIdArguments,
    content: [u8; 96],
}

#[repr(C)]
pub struct InitAttributes {
    version: c_int,
    mpi_comm: *mut c_void,
    arguments: InitArguments,
}

impl InitAttributes {
    pub fn blank() -> Self {
        let version = first_layout::<UniqueIdArguments>();
        let by_unique_id = UniqueIdArguments { version, id: std::ptr::null(), rank: -1, ranks: -1 };
        let arguments = InitArguments {
            version: first_layout::<InitArguments>(),
            by_unique_id,
            content: [0; 96],
        };
        Self { version: first_layout::<Self>(), mpi_comm: std::ptr::null_mut(), arguments }
    }
}

#[repr(transparent)]
pub struct RawModule(pub *mut c_void);

#[repr(transparent)]
pub struct RawStream(pub *mut c_void);

api! { Api {
    unique_id = "nvshmemx_get_uniqueid"(*mut UniqueId);
    set_unique_id = "nvshmemx_set_attr_uniqueid_args"(c_int, c_int, *const UniqueId, *mut InitAttributes);
    init = "nvshmemx_hostlib_init_attr"(c_uint, *mut InitAttributes);
    init_status = "nvshmemx_init_status"();
    finalize = "nvshmemx_hostlib_finalize"() -> ();
    init_module = "nvshmemx_cumodule_init"(RawModule);
    finalize_module = "nvshmemx_cumodule_finalize"(RawModule);
    malloc = "nvshmem_malloc"(usize) -> *mut c_void;
    free = "nvshmem_free"(*mut c_void) -> ();
    barrier = "nvshmemx_barrier_all_on_stream"(RawStream) -> ();
} }

/// NVSHMEM, loaded but not started.
pub struct Installation {
    pub file: LibraryFile,
    pub(super) api: Api,
    pub(super) device_library: DeviceLibrary,
}

/// The headers and the archive that belong to the host library `file`. NVIDIA's packages for Debian
/// and Red Hat keep it in `nvshmem/13` below the system's libraries, and its headers in `nvshmem_13`.
pub(super) fn device_library_beside(file: &Path) -> Option<DeviceLibrary> {
    let folder = file.parent()?;
    let packaged = PathBuf::from(format!("/usr/include/nvshmem_{}", folder.file_name()?.display()));
    let mut headers = [packaged, folder.with_file_name("include")].into_iter();
    let headers = headers.find(|headers| headers.join("device/nvshmemx_defines.h").exists())?;
    let archive = folder.join("libnvshmem_device.a");
    archive.exists().then_some(DeviceLibrary { headers, archive })
}

impl Installation {
    pub fn find() -> Result<Self, Unavailable> {
        let loaded = load(&["libnvshmem_host.so.3"], &["NVSHMEM_HOME"], "/usr/local/nvshmem")
            .map_err(|error| unavailable!("no NVSHMEM ({PACKAGE}): {error}"))?;
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: this is the function's type in every version's header, and the outputs are live locals.
        let get_version = unsafe {
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int, *mut c_int) =
                function(&loaded, "nvshmemx_vendor_get_version_info")?;
            get_version(&mut major, &mut minor, &mut patch);
            get_version
        };
        let version = format!("{major}.{minor}.{patch}");
        if major != MAJOR || minor < LEAST_MINOR {
            std::mem::forget(loaded);
            return Err(unavailable!(
                "NVSHMEM {version} is not supported; use {MAJOR}.{LEAST_MINOR} or a later {MAJOR}.x"
            ));
        }
        let (api, path) =
            (Api::bind(loaded, str::to_owned)?, file_of(get_version as *const c_void));
        let path = path.unwrap_or_default();
        let device_library = device_library_beside(&path).ok_or_else(|| {
            unavailable!("NVSHMEM {version} has no headers or no libnvshmem_device.a ({PACKAGE})")
        })?;
        Ok(Self {
            file: LibraryFile { version, path: path.display().to_string() },
            api,
            device_library,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::memory::headers::{self, declared, nvidia_folder, spellings, valued};

    spellings!(
        UniqueId = "nvshmemx_uniqueid_t",
        InitAttributes = "nvshmemx_init_attr_t",
        RawModule = "CUmodule",
        RawStream = "cudaStream_t"
    );

    #[test]
    fn signatures_and_layouts_match_the_headers() {
        let folders = ["nvshmem/include", "cu13/include", "cu13/include/cccl"];
        let options = folders.map(|name| format!("-I{}", nvidia_folder(name).display()));
        let holds = |body: &str| headers::holds(&options, &["cuda.h", "nvshmem_host.h"], body);
        let blank = InitAttributes::blank();
        let values = valued(&[
            ("NVSHMEM_VENDOR_MAJOR_VERSION", MAJOR as usize),
            ("NVSHMEMX_INIT_WITH_UNIQUEID", INIT_WITH_UNIQUE_ID as usize),
            ("NVSHMEM_STATUS_IS_INITIALIZED", IS_INITIALIZED as usize),
            ("id.version", UniqueId::new([0; 124]).version as usize),
            ("blank.version", blank.version as usize),
            ("blank.args.version", blank.arguments.version as usize),
            ("blank.args.uid_args.version", blank.arguments.by_unique_id.version as usize),
            ("offsetof(nvshmemx_uniqueid_t, internal)", offset_of!(UniqueId, internal)),
            ("offsetof(nvshmemx_init_attr_t, args)", offset_of!(InitAttributes, arguments)),
            ("offsetof(nvshmemx_init_args_t, uid_args)", offset_of!(InitArguments, by_unique_id)),
            ("offsetof(nvshmemx_init_args_t, content)", offset_of!(InitArguments, content)),
            ("offsetof(nvshmemx_uniqueid_args_t, id)", offset_of!(UniqueIdArguments, id)),
        ]);
        let blanks = "nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
                      nvshmemx_init_attr_t blank = NVSHMEMX_INIT_ATTR_INITIALIZER;\n";
        let version = |count| {
            declared("void", "nvshmemx_vendor_get_version_info", &vec!["int*".into(); count])
        };
        assert_eq!(holds(&(Api::declarations("int") + &version(3) + blanks + &values)), Ok(()));
        assert!(holds(&version(2)).is_err());
    }
}
