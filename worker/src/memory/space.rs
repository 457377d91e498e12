//! A memory space: the host or a GPU. Methods and workloads know no more of either than this.

use halobench_model::{Pages, Region};

use super::buffer::Handle;
use super::{Buffer, Move, Pattern, View};

/// Prepared work. A GPU only queues it: it is done after [`MemorySpace::sync`].
pub type Task = Box<dyn Fn()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Private,
    /// Other ranks of the node may map it.
    Shared,
    /// Host memory that a GPU's kernels reach.
    Pinned,
}

/// A GPU's two streams. Everything but a sweep runs on `Data`.
#[derive(Clone, Copy)]
pub enum Stream {
    Data,
    Compute,
}

pub trait MemorySpace {
    fn is_gpu(&self) -> bool;
    /// `pages` applies to host memory only.
    fn allocate_on(&self, bytes: usize, memory: Memory, pages: Pages) -> Result<Buffer, String>;
    /// A buffer that is private to a method or a route, and so may lie on the quickest pages.
    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Buffer, String> {
        self.allocate_on(bytes, memory, Pages::Huge)
    }
    /// Maps what another rank of the node exported.
    fn import(&self, handle: &Handle) -> Result<Buffer, String>;
    /// On a GPU, one kernel makes all the moves.
    fn copies(&self, moves: Vec<Move>) -> Task;
    fn sweep(&self, sweep: Sweep, stream: Stream) -> Task;
    /// Queues a contiguous copy; either side may be host memory.
    fn transfer(&self, from: &Buffer, to: &Buffer);
    /// Done on return.
    fn upload(&self, bytes: &[u8], to: &Buffer);
    /// Done on return.
    fn download(&self, from: &Buffer) -> Vec<u8>;
    /// Queues the writing of `pattern`.
    fn fill(&self, view: &View, pattern: Pattern);
    /// The first cell that does not hold `pattern`.
    fn first_mismatch(&self, view: &View, pattern: Pattern) -> Option<[usize; 3]>;
    fn sync(&self, stream: Stream);
}

/// One five-point update of a 2D region: `wx·(west + east) + wy·(south + north)`.
pub struct Sweep {
    /// The region grown by one cell along x and y, in the array that is read.
    from: View,
    to: View,
    pub weights: [f64; 2],
    /// The edge of a GPU's shared-memory tile; without one, rows are kept in registers.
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
        assert!(from.address() != to.address() && region.cells[2] == 1);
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
