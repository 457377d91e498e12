//! Named ranges on a profiler's time line: NVTX for NVIDIA's tools, ROCTx for AMD's.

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

/// The profiler that started this process, told by the variables it injects itself with.
pub static PROFILER: LazyLock<Option<Profiler>> = LazyLock::new(|| {
    let set = |name: &str| env::var_os(name).is_some();
    if set("NVTX_INJECTION64_PATH") {
        return Some(Profiler::Nvtx);
    }
    // rocprofv3 listens to the library of its own SDK, and the older tools to roctracer's.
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
            // SAFETY: takes any C string.
            Self::Roctx(roctx) => unsafe { (roctx.push)(name.as_ptr()) },
        };
    }

    pub fn pop(&self) {
        match self {
            Self::Nvtx => nvtx::sys::range_pop(),
            // SAFETY: takes nothing, and tolerates an empty stack.
            Self::Roctx(roctx) => unsafe { (roctx.pop)() },
        };
    }
}
