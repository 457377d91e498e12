//! The host as a memory space: its allocations, and its loops that copy, fill and sweep.

mod cells;
mod lines;
mod pages;
mod space;
mod stencil;
mod strided;

pub use lines::CACHE_LINE;
pub use pages::{LEAST_HUGE_BYTES, map_only};
pub use space::Host;
