//! Implements [`MemorySpace`] for host memory. Nothing is queued: every operation is complete when
//! its call returns.

use std::ptr;
use std::rc::Rc;

use halobench_model::{Pages, Unavailable, unavailable};

use super::strided::CopyList;
use super::{cells, pages, stencil};
use crate::memory::buffer::Handle;
use crate::memory::{Buffer, Memory, MemorySpace, Move, Pattern, Stream, Sweep, Task, View};

pub struct Host;

impl MemorySpace for Host {
    fn is_gpu(&self) -> bool {
        false
    }

    fn allocate_on(
        &self,
        bytes: usize,
        memory: Memory,
        pages: Pages,
    ) -> Result<Buffer, Unavailable> {
        let buffer = match memory {
            Memory::Shared => pages::shared(bytes, pages),
            Memory::Private | Memory::Pinned => pages::private(bytes, pages),
        };
        buffer.map_err(|error| unavailable!("cannot allocate {bytes} bytes: {error}"))
    }

    fn import(&self, handle: &Handle) -> Result<Buffer, Unavailable> {
        pages::import(handle).map_err(|error| {
            unavailable!(
                "cannot map a neighbour's memory ({error}); \
                 ranks on a node must share their PID and user namespaces"
            )
        })
    }

    fn copies(&self, moves: Vec<Move>) -> Task {
        let list = CopyList::new(moves);
        Rc::new(move || list.run())
    }

    fn sweep(&self, sweep: Sweep, _: Stream) -> Task {
        Rc::new(move || stencil::run(&sweep))
    }

    fn transfer(&self, from: &Buffer, to: &Buffer) {
        assert_eq!(from.bytes(), to.bytes());
        // SAFETY: both buffers are borrowed and have the same length (asserted above), and
        // `ptr::copy` allows them to overlap.
        unsafe { ptr::copy(from.host_address(), to.host_address(), to.bytes()) };
    }

    fn upload(&self, bytes: &[u8], to: &Buffer) {
        assert_eq!(bytes.len(), to.bytes());
        // SAFETY: the lengths are equal (asserted above). The ranges cannot overlap, because
        // callers never hold a Rust slice of a `Buffer`'s memory.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to.host_address(), bytes.len()) };
    }

    fn download(&self, from: &Buffer) -> Vec<u8> {
        let mut bytes = vec![0; from.bytes()];
        // SAFETY: the vector has the buffer's length, and is new, so the two cannot overlap.
        unsafe { ptr::copy_nonoverlapping(from.host_address(), bytes.as_mut_ptr(), bytes.len()) };
        bytes
    }

    fn fill(&self, view: &View, pattern: Pattern) {
        cells::fill(view, pattern);
    }

    fn first_mismatch(&self, view: &View, pattern: Pattern) -> Option<[usize; 3]> {
        cells::first_mismatch(view, pattern)
    }

    fn sync(&self, _: Stream) {}

    fn sync_polling(&self, _: &mut dyn FnMut()) {}
}
