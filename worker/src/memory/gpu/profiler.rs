//! Marks named ranges on a profiler's timeline: NVTX for NVIDIA's tools, ROCTx for AMD's.

use std::env;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use super::libraries::{api, load};

api! { Roctx {
    push = "roctxRangePushA"(*const c_char);
    pop = "roctxRangePop"();
} }

pub enum Profiler {
    Nvtx,
    Roctx(Roctx),
}

/// The profiler that this process runs under, if any. It is recognised by the environment variables
/// through which it injects itself.
pub static PROFILER: LazyLock<Option<Profiler>> = LazyLock::new(|| {
    let set = |name: &str| env::var_os(name).is_some();
    if set("NVTX_INJECTION64_PATH") {
        return Some(Profiler::Nvtx);
    }
    // rocprofv3 records ranges from the ROCTx library of its own SDK, and the older tools record
    // them from roctracer's.
    let names: &[&str] = match (set("ROCP_TOOL_LIBRARIES"), set("HSA_TOOLS_LIB")) {
        (true, _) => &["librocprofiler-sdk-roctx.so", "libroctx64.so"],
        (false, true) => &["libroctx64.so", "libroctx64.so.4"],
        (false, false) => return None,
    };
    let library = load(names, &["ROCM_PATH"], "/opt/rocm").ok()?;
    Roctx::bind(library, str::to_owned).ok().map(Profiler::Roctx)
});

impl Profiler {
    pub fn push(&self, name: &CStr) {
        match self {
            Self::Nvtx => nvtx::sys::range_push_ascii(name),
            // SAFETY: the function accepts any C string, and `name` is one.
            Self::Roctx(roctx) => unsafe { (roctx.push)(name.as_ptr()) },
        };
    }

    pub fn pop(&self) {
        match self {
            Self::Nvtx => nvtx::sys::range_pop(),
            // SAFETY: the function takes no arguments, and tolerates being called with no range
            // open.
            Self::Roctx(roctx) => unsafe { (roctx.pop)() },
        };
    }
}
