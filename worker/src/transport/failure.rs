//! What a rank does when a GPU library reports an error.

use halobench_model::GpuLibrary;

/// Ends this rank after an error in `library`, and so makes the launcher end the others, which may
/// be waiting for it inside the library. Any thread may call this.
pub fn fail(library: GpuLibrary, error: &str) -> ! {
    eprintln!("halobench-worker: {library} failed: {error}");
    // SAFETY: `_exit` has no preconditions. Exit handlers are left out, because those of a GPU's
    // runtime wait for kernels that will never finish.
    unsafe { libc::_exit(1) }
}
