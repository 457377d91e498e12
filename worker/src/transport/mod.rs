//! Wrappers around the libraries that move data between ranks: MPI, NCCL or RCCL, and NVSHMEM;
//! around the clock by which they are timed; and around the calls that show how they move it.
#![allow(unsafe_code)]

pub mod clock;
mod failure;
pub mod mpi;
pub mod nccl;
pub mod shmem;
pub mod sockets;
pub mod support;

use halobench_model::protocol::LibraryFile;
use halobench_model::{GpuLibrary, Unavailable};

/// Loads `library` without starting it, or says why it cannot be used.
pub fn find(library: GpuLibrary) -> Result<LibraryFile, Unavailable> {
    match library {
        GpuLibrary::Nvshmem => shmem::Installation::find().map(|found| found.file),
        _ => nccl::Installation::find(library).map(|found| found.file),
    }
}
