//! Wrappers around the libraries that move data between ranks: MPI, NCCL or RCCL, and NVSHMEM.
#![allow(unsafe_code)]

pub mod mpi;
pub mod nccl;
pub mod shmem;

use halobench_model::GpuLibrary;
use halobench_model::protocol::LibraryFile;

/// Loads `library` without starting it, or says why it cannot be used.
pub fn find(library: GpuLibrary) -> Result<LibraryFile, String> {
    match library {
        GpuLibrary::Nvshmem => shmem::Installation::find().map(|found| found.file),
        _ => nccl::Installation::find(library).map(|found| found.file),
    }
}

/// Ends this rank after an error in `library`, and so makes the launcher end the others, which may
/// be waiting for it inside the library. Any thread may call this.
fn fail(library: GpuLibrary, error: &str) -> ! {
    eprintln!("halobench-worker: {library} failed: {error}");
    // SAFETY: `_exit` has no preconditions. Exit handlers are left out, because those of a GPU's
    // runtime wait for kernels that will never finish.
    unsafe { libc::_exit(1) }
}
