//! A case is one configuration to measure, such as a halo exchange of a given size on four ranks.
//! It has two forms.
//!
//! [`Parameters`] is an untyped map from keys to values, and is the only form that storage,
//! comparisons and plots use. [`Case`] holds the same values as typed fields, for the code that
//! runs a workload or works out its traffic and memory.

mod enqueue;
mod family;
mod functions;
mod gpu_library;
mod keys;
mod parameters;
mod placement;
mod resolve;
mod variables;
mod workloads;

pub use family::Family;
pub use gpu_library::GpuLibrary;
pub use keys::{Case, Key, Setting};
pub use parameters::{Keyed, Parameters};
pub use placement::Placement;
pub use variables::{
    THREAD_COUNT, THREADS_VARIABLE, UNSET, Variables, setting_number, thread_count,
};
pub use workloads::{Footprint, MemoryUse, Rules, Traffic, VERIFIED_CHUNK_BYTES, jacobi_checks};
