//! The ways in which a face can travel. A method knows a halo plan and a memory space, but nothing
//! about backends.

mod auto;
mod datatype;
mod direct_write;
mod exchange;
mod local;
mod mapped;
mod packed;
mod ring;
mod selection;
mod techniques;

pub use exchange::{Exchange, Setup};
pub use selection::field_memory;
pub use techniques::TechniquePlan;
