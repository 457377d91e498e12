//! Finds NCCL or RCCL, and declares the part of their common C interface that the worker uses.

use std::ffi::{c_char, c_int, c_void};

use halobench_model::protocol::LibraryFile;
use halobench_model::{Dtype, GpuLibrary, Reduce, Unavailable, unavailable};

use crate::memory::{api, file_of, function, load};

/// The versions, as `ncclGetVersion` counts them, whose interface is the one below. 2.13 added
/// `ncclGetLastError`.
const VERSIONS: std::ops::Range<c_int> = 21300..30000;
pub const IN_PROGRESS: c_int = 7;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawComm(pub *mut c_void);

// SAFETY: the only call that another thread makes, `ncclCommGetAsyncError`, is meant for that use.
unsafe impl Send for RawComm {}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawStream(pub *mut c_void);

#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

#[repr(transparent)]
pub struct Status(pub c_int);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DataType(pub c_int);

impl DataType {
    pub fn of(dtype: Dtype) -> Self {
        Self(match dtype {
            Dtype::I8 => 0,
            Dtype::U8 | Dtype::Bool => 1,
            Dtype::I32 => 2,
            Dtype::U32 => 3,
            Dtype::I64 => 4,
            Dtype::U64 => 5,
            Dtype::F32 => 7,
            Dtype::F64 => 8,
        })
    }
}

#[repr(transparent)]
pub struct Reduction(pub c_int);

impl Reduction {
    pub fn of(reduce: Reduce) -> Self {
        Self(match reduce {
            Reduce::Sum => 0,
            Reduce::Prod => 1,
            Reduce::Max => 2,
            Reduce::Min => 3,
        })
    }
}

api! { Api {
    unique_id = "ncclGetUniqueId"(*mut UniqueId);
    init = "ncclCommInitRank"(*mut RawComm, c_int, UniqueId, c_int);
    destroy = "ncclCommDestroy"(RawComm);
    async_error = "ncclCommGetAsyncError"(RawComm, *mut Status);
    error_string = "ncclGetErrorString"(Status) -> *const c_char;
    last_error = "ncclGetLastError"(RawComm) -> *const c_char;
    group_start = "ncclGroupStart"();
    group_end = "ncclGroupEnd"();
    send = "ncclSend"(*const c_void, usize, DataType, c_int, RawComm, RawStream);
    receive = "ncclRecv"(*mut c_void, usize, DataType, c_int, RawComm, RawStream);
    broadcast = "ncclBroadcast"(*const c_void, *mut c_void, usize, DataType, c_int, RawComm, RawStream);
    allreduce = "ncclAllReduce"(*const c_void, *mut c_void, usize, DataType, Reduction, RawComm, RawStream);
} }

/// NCCL or RCCL, loaded but not started.
pub struct Installation {
    pub library: GpuLibrary,
    pub file: LibraryFile,
    pub(super) api: Api,
}

impl Installation {
    pub fn find(library: GpuLibrary) -> Result<Self, Unavailable> {
        let (package, loaded) = match library {
            GpuLibrary::Rccl => ("rccl", load(&["librccl.so.1"], &["ROCM_PATH"], "/opt/rocm")),
            _ => ("libnccl2", load(&["libnccl.so.2"], &["NCCL_HOME"], "/usr/local")),
        };
        let loaded = loaded
            .map_err(|error| unavailable!("no {library} (the package {package}): {error}"))?;
        let mut code = 0;
        // SAFETY: this is the function's type in every version's header, and `code` is a live local.
        let get_version = unsafe {
            let get_version: unsafe extern "C" fn(*mut c_int) -> c_int =
                function(&loaded, "ncclGetVersion")?;
            get_version(&mut code);
            get_version
        };
        // Before 2.9 the minor version had only one digit.
        let base = if code < 10000 { 1000 } else { 10000 };
        let version = format!("{}.{}.{}", code / base, code % base / 100, code % 100);
        if !VERSIONS.contains(&code) {
            std::mem::forget(loaded);
            return Err(unavailable!(
                "{library} {version} is not supported; use 2.13 or a later 2.x"
            ));
        }
        let path = file_of(get_version as *const c_void).unwrap_or_default().display().to_string();
        Ok(Self {
            library,
            file: LibraryFile { version, path },
            api: Api::bind(loaded, str::to_owned)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::headers::{self, declared, nvidia_folder, spellings, valued};

    spellings!(
        RawComm = "ncclComm_t",
        RawStream = "cudaStream_t",
        UniqueId = "ncclUniqueId",
        Status = "ncclResult_t",
        DataType = "ncclDataType_t",
        Reduction = "ncclRedOp_t"
    );

    #[test]
    fn signatures_and_constants_match_the_header() {
        let options =
            ["nccl", "cu13"].map(|name| format!("-I{}/include", nvidia_folder(name).display()));
        let holds = |body: &str| headers::holds(&options, &["nccl.h"], body);
        let of_type = |dtype| DataType::of(dtype).0 as usize;
        let of_reduction = |reduce| Reduction::of(reduce).0 as usize;
        let values = valued(&[
            ("ncclSuccess", 0),
            ("ncclInProgress", IN_PROGRESS as usize),
            ("NCCL_VERSION(2, 13, 0)", VERSIONS.start as usize),
            ("NCCL_VERSION(3, 0, 0)", VERSIONS.end as usize),
            ("sizeof(ncclUniqueId)", size_of::<UniqueId>()),
            ("sizeof(ncclResult_t)", size_of::<Status>()),
            ("sizeof(ncclDataType_t)", size_of::<DataType>()),
            ("sizeof(ncclRedOp_t)", size_of::<Reduction>()),
            ("ncclInt8", of_type(Dtype::I8)),
            ("ncclUint8", of_type(Dtype::U8)),
            ("ncclInt32", of_type(Dtype::I32)),
            ("ncclUint32", of_type(Dtype::U32)),
            ("ncclInt64", of_type(Dtype::I64)),
            ("ncclUint64", of_type(Dtype::U64)),
            ("ncclFloat32", of_type(Dtype::F32)),
            ("ncclFloat64", of_type(Dtype::F64)),
            ("ncclSum", of_reduction(Reduce::Sum)),
            ("ncclProd", of_reduction(Reduce::Prod)),
            ("ncclMax", of_reduction(Reduce::Max)),
            ("ncclMin", of_reduction(Reduce::Min)),
        ]);
        let version =
            |argument: &str| declared("ncclResult_t", "ncclGetVersion", &[argument.into()]);
        assert_eq!(
            holds(&(Api::declarations("ncclResult_t") + &version("int*") + &values)),
            Ok(())
        );
        assert!(holds(&version("long*")).is_err());
    }
}
