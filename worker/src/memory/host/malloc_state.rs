//! Keeps a collective's time from depending on the cases before it.
//!
//! MPI takes its temporary buffers from `malloc`. glibc returns freed memory to the kernel above a
//! threshold, which it raises for good whenever a larger block is freed. So a library that pays for
//! fresh pages in every call stops paying once any larger case has run, and MPICH's `reduce` of
//! 512 KiB takes either 95 or 550 µs. Each collective therefore gets the thresholds of a program whose
//! largest freed block is that collective's largest buffer.

use std::hint::black_box;
use std::mem;
use std::sync::LazyLock;

/// The range within which glibc moves its threshold.
const THRESHOLDS: [usize; 2] = [128 << 10, 32 << 20];
/// A library's buffer is a little larger than the data in it.
const SLACK: usize = 8 << 10;
const FILLER_BYTES: usize = 32 << 10;

/// Whether glibc moves its thresholds. It does not once the user or the MPI library has set them, and
/// their choice must then stay.
static IS_ADAPTIVE: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: the block is only allocated and freed, and `mallinfo` only reads counters.
    let is_mapped = || unsafe {
        let before = libc::mallinfo().hblks;
        let block = black_box(libc::malloc(THRESHOLDS[1] - (1 << 20)));
        let is_mapped = libc::mallinfo().hblks > before;
        libc::free(block);
        is_mapped
    };
    is_mapped() && !is_mapped()
});

fn set_threshold(bytes: usize) {
    let bytes = bytes.clamp(THRESHOLDS[0], THRESHOLDS[1]) as libc::c_int;
    if *IS_ADAPTIVE {
        // SAFETY: these calls change only when `malloc` asks the kernel for memory, and gives it back.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, bytes);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * bytes);
            libc::malloc_trim(0);
        }
    }
}

/// Controls `malloc` during one case. Dropping it sets the thresholds to their maximum, as in a program that
/// has freed large blocks.
pub struct MallocState {
    /// Blocks that fill the gaps which earlier cases left in the heap. A temporary buffer in such a gap
    /// would keep its pages.
    fillers: Vec<Vec<u8>>,
}

impl MallocState {
    /// The state of a new program, in which large buffers lie outside the heap.
    pub fn initial() -> Self {
        set_threshold(0);
        Self { fillers: Vec::with_capacity(THRESHOLDS[1] / FILLER_BYTES) }
    }

    /// Fills the free gaps in the heap. Call this after the library's first calls, because those may allocate
    /// a long-lived block above their temporary buffers, and so leave a new gap.
    pub fn fill_gaps(&mut self) {
        // SAFETY: `mallinfo` only reads counters.
        let heap = || unsafe { libc::mallinfo() };
        let in_gaps = |heap: libc::mallinfo| heap.fordblks - heap.keepcost;
        let mut left = in_gaps(heap());
        while *IS_ADAPTIVE && self.fillers.len() < self.fillers.capacity() {
            self.fillers.push(black_box(Vec::with_capacity(FILLER_BYTES)));
            if mem::replace(&mut left, in_gaps(heap())) - left < FILLER_BYTES as libc::c_int {
                break;
            }
        }
    }

    pub fn as_after_freeing(&self, bytes: usize) {
        set_threshold(bytes.saturating_add(SLACK));
    }
}

impl Drop for MallocState {
    fn drop(&mut self) {
        self.fillers.clear();
        set_threshold(usize::MAX);
    }
}
