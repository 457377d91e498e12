//! Raw memory, and the host's loops over it.
//!
//! Invariant: memory behind a [`Buffer`] is shared with MPI, GPUs and other processes, so no Rust
//! reference into it outlives a call in this module. A [`View`] is checked against its buffer when
//! it is made and keeps the allocation alive, which is what makes the loops sound.
#![allow(unsafe_code)]

mod buffer;
mod cells;
mod host;
mod lines;
mod pages;
mod stencil;
mod strided;
mod view;

pub use buffer::{Allocation, Buffer, Handle};
pub use host::Host;
pub use lines::LINE as CACHE_LINE;
pub use pages::{LEAST_HUGE_BYTES, confine};
pub use view::{Manner, Move, View, paired};
