//! Host and GPU memory behind one interface, [`MemorySpace`].
//!
//! Invariant: MPI, GPUs and other processes may write to the memory behind a [`Buffer`], so no Rust
//! slice of it outlives a call in this module. A [`View`] is bounds-checked against its buffer when
//! it is made, and keeps the allocation alive. The raw-pointer loops rely on both of these.
#![allow(unsafe_code)]

mod buffer;
mod field;
mod gpu;
mod host;
mod pattern;
mod space;
mod staging;
mod view;

pub use buffer::{Allocation, Buffer};
pub use field::{Field, Storage};
pub(crate) use gpu::api;
#[cfg(test)]
pub use gpu::{Compiler, THREADS, headers};
pub use gpu::{
    DeviceLibrary, Gpu, GpuChoice, PROFILER, Processors, Profiler, RawHandle, Strided, VisibleGpus,
    file_of, function, load,
};
pub use host::{
    CACHE_LINE, Host, MIN_HUGE_BYTES, MallocState, PREFETCH_BYTES, free_spare_memory,
    limit_mapping_to,
};
pub use pattern::{Pattern, Patterns};
pub use space::{Memory, MemorySpace, Stream, Sweep, Task};
pub use staging::{StagingBuffer, route_of};
pub use view::{CopyMode, Move, View};
