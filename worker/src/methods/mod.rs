//! The halo exchange methods: the ways to move a rank's faces into its neighbours' ghosts. A method
//! works with a halo plan and a memory space, and has no code for a particular GPU backend.

mod auto;
mod datatype;
mod direct_write;
mod exchange;
mod local;
mod mapped;
mod nccl;
mod on_stream;
mod packed;
mod packed_faces;
mod partitioned;
mod pipeline;
mod ring;
mod selection;
mod shift;
mod shmem;
mod techniques;

pub use exchange::{Exchange, Setup, in_sequence};
pub use selection::field_memory;
pub use techniques::TechniquePlan;
