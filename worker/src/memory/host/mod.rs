//! The host as a memory space: its allocations, and its loops that copy, fill and sweep.

mod cells;
mod heap;
mod lines;
mod malloc_state;
mod pages;
mod space;
mod stencil;
mod strided;

pub use heap::free_spare_memory;
pub use lines::CACHE_LINE;
pub use malloc_state::MallocState;
pub use pages::{MIN_HUGE_BYTES, limit_mapping_to};
pub use space::Host;
pub use strided::PREFETCH_BYTES;
