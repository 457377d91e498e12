//! The types that the runner and the worker share: benchmark cases and their keys, measurements,
//! the geometry of a halo exchange, and the messages that the two programs exchange. This crate
//! does no I/O.
#![forbid(unsafe_code)]

mod case;
mod disturbance;
mod error;
mod geometry;
pub mod links;
mod measurement;
mod pattern;
mod processors;
pub mod protocol;
mod secret_names;
mod values;

pub use case::*;
pub use disturbance::Disturbance;
pub use error::{InvalidInput, Unavailable, nearest, unknown};
pub use geometry::*;
pub use measurement::{
    ALONE_US, BUSBW_GBPS, Better, DUPLEX_GBPS, FIRST_US, MEAN_US, MEMORY_MIB, Measurement,
    NCCL_CHOICE, P99_US, Scope, TIME_UNITS, TIME_US, TRANSPORT, UNI_GBPS, is_same_state, median,
    microseconds_in,
};
pub use pattern::{MESSAGES_CHECKSUM, Pattern, Patterns, Transfer};
pub use processors::processors;
pub use secret_names::{MASK, is_secret};
pub use values::*;
