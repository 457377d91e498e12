//! The [`MemorySpace`] trait, which the host and the GPUs implement. Methods and workloads
//! allocate, copy and compute only through it.

use std::rc::Rc;

use halobench_model::{Pages, Region, Unavailable};

use super::buffer::Handle;
use super::{Buffer, Move, Pattern, View};

/// Prepared work that can be run many times. On the host, a call does the work. On a GPU, a call
/// only queues it, and it is complete after [`MemorySpace::sync`].
pub type Task = Rc<dyn Fn()>;

/// The kind of memory to allocate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// Only this rank uses it.
    Private,
    /// Other ranks of the node may map it.
    Shared,
    /// Page-locked host memory, which a GPU's kernels can read and write.
    Pinned,
}

/// The two streams of a GPU. A sweep can run on either, and all other work runs on `Data`. The host
/// ignores the stream.
#[derive(Clone, Copy)]
pub enum Stream {
    Data,
    Compute,
}

/// Host or GPU memory, with the operations that run on it.
pub trait MemorySpace {
    fn is_gpu(&self) -> bool;
    /// Allocates `bytes` on normal or huge pages. `pages` has no effect on device memory.
    fn allocate_on(
        &self,
        bytes: usize,
        memory: Memory,
        pages: Pages,
    ) -> Result<Buffer, Unavailable>;
    /// Allocates an internal buffer of a method or a route. The case's `pages` key covers only the
    /// application's memory, so this always asks for huge pages, which are the quickest.
    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Buffer, Unavailable> {
        self.allocate_on(bytes, memory, Pages::Huge)
    }
    /// Maps what another rank of the node exported.
    fn import(&self, handle: &Handle) -> Result<Buffer, Unavailable>;
    /// Prepares a task that makes all the `moves`. A GPU batches them into a single kernel launch,
    /// unless there are more than one launch holds.
    fn copies(&self, moves: Vec<Move>) -> Task;
    fn sweep(&self, sweep: Sweep, stream: Stream) -> Task;
    /// Queues a contiguous copy; either side may be host memory.
    fn transfer(&self, from: &Buffer, to: &Buffer);
    /// Copies `bytes` from the host into `to`. The copy is complete when this returns.
    fn upload(&self, bytes: &[u8], to: &Buffer);
    /// Copies `from` to the host. The copy is complete when this returns.
    fn download(&self, from: &Buffer) -> Vec<u8>;
    /// Queues the writing of `pattern` into every cell of `view`, which lies in one array.
    fn fill(&self, view: &View, pattern: Pattern);
    /// The position in such a `view` of the first cell that differs from `pattern`, if there is one.
    fn first_mismatch(&self, view: &View, pattern: Pattern) -> Option<[usize; 3]>;
    /// Whether each such view holds its pattern. A GPU waits once for all of them.
    fn all_match(&self, views: &[(View, Pattern)]) -> bool {
        views.iter().all(|(view, pattern)| self.first_mismatch(view, *pattern).is_none())
    }
    /// Makes work queued on `stream` from now on wait for the work already queued on the other stream. The
    /// host does not block.
    fn wait_for_other(&self, _stream: Stream) {}
    /// Captures the work that `work` queues as a GPU graph, and returns a task that launches the graph.
    /// `work` must begin and end on `Stream::Data`, and must never block the host. The host backend returns
    /// `work` unchanged.
    fn graph(&self, work: Task) -> Result<Task, Unavailable> {
        Ok(work)
    }
    /// Waits until all work queued on `stream` is complete.
    fn sync(&self, stream: Stream);
    /// Waits for the work that is queued on `Stream::Data` now, and meanwhile keeps calling `poll`.
    /// It does not wait for the work that `poll` queues.
    fn sync_polling(&self, poll: &mut dyn FnMut());
}

/// One five-point update of a 2D region: `wx·(west + east) + wy·(south + north)`.
pub struct Sweep {
    /// The region grown by one cell along x and y, in the array that is read.
    from: View,
    to: View,
    pub weights: [f64; 2],
    /// The edge of the tile that a GPU kernel stages in shared memory. With `None`, the kernel
    /// keeps rows in registers instead.
    pub tile: Option<usize>,
}

impl Sweep {
    /// Updates `region` of the array `to` from `from`. Both have the given edges.
    pub fn new(
        [from, to]: [&Buffer; 2],
        cell_bytes: usize,
        edges: [usize; 3],
        region: Region,
        weights: [f64; 2],
    ) -> Self {
        let ends_before =
            |a: &Buffer, b: &Buffer| a.address().addr() + a.bytes() <= b.address().addr();
        assert!((ends_before(from, to) || ends_before(to, from)) && region.cells[2] == 1);
        let grown = Region {
            start: [region.start[0] - 1, region.start[1] - 1, 0],
            cells: [region.cells[0] + 2, region.cells[1] + 2, 1],
        };
        Self {
            from: View::new(from, cell_bytes, edges, grown),
            to: View::new(to, cell_bytes, edges, region),
            weights,
            tile: None,
        }
    }

    pub fn from(&self) -> &View {
        &self.from
    }

    pub fn to(&self) -> &View {
        &self.to
    }
}
