//! Memory on normal pages. It comes from `calloc`, so that it has the same alignment, and follows
//! the same site settings, as an application's memory.
//!
//! Faulting in a large field takes longer than timing its exchange. So the last large block is kept
//! for the next case, and a buffer from here may hold that case's data rather than zeros.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use crate::memory::{Allocation, Buffer};

/// Smaller blocks are not kept. They are cheap, and as part of a larger block they could get huge
/// pages that they would not get alone.
const MIN_KEPT_BYTES: usize = 4 << 20;

struct Block {
    start: *mut libc::c_void,
    bytes: usize,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block came from `calloc`, and the last buffer in it is gone.
        unsafe { libc::free(self.start) };
    }
}

thread_local! {
    static SPARE: Cell<Option<Block>> = const { Cell::new(None) };
}

/// A block that buffers refer to. It is `None` only while it is dropped.
struct BlockInUse(Option<Block>);

impl Allocation for BlockInUse {}

impl Drop for BlockInUse {
    fn drop(&mut self) {
        if let Some(block) = self.0.take().filter(|block| block.bytes >= MIN_KEPT_BYTES) {
            SPARE.set(Some(block));
        }
    }
}

pub fn free_spare_memory() {
    SPARE.set(None);
}

/// Frees the kept block before a large allocation of another kind, so that the two never add up.
pub fn make_room_for(bytes: usize) {
    if bytes >= MIN_KEPT_BYTES {
        free_spare_memory();
    }
}

pub fn allocate(bytes: usize) -> io::Result<Buffer> {
    let spare = (bytes >= MIN_KEPT_BYTES).then(|| SPARE.take()).flatten();
    let spare = spare.filter(|block| block.bytes >= bytes);
    // SAFETY: `calloc` accepts any size, and the null that it returns on failure is checked below.
    let new = || Block { start: unsafe { libc::calloc(bytes.max(1), 1) }, bytes };
    let block = spare.unwrap_or_else(new);
    let start = block.start.cast::<u8>();
    if start.is_null() {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    // SAFETY: the block has at least `bytes` bytes, and is neither freed nor used again until the
    // buffer's owner is dropped.
    Ok(unsafe { Buffer::new(Some(start), None, bytes, Rc::new(BlockInUse(Some(block)))) })
}
