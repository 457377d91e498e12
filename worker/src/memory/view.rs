//! Strided boxes of cells, and copies between them.

use halobench_model::Region;

use super::Buffer;

/// A box of cells in a buffer, x fastest, or the same box in several arrays that follow each other.
/// All its cells lie inside the buffer.
#[derive(Clone)]
pub struct View {
    /// The bytes from the box's first cell to its last.
    buffer: Buffer,
    cell_bytes: usize,
    cells: [usize; 3],
    /// The distance, in cells, from one row to the next and from one plane to the next.
    strides: [usize; 2],
    /// The address and the edges of the array that contains the box. With `start`, the box's
    /// position in that array, it lets `is_apart_from` compare boxes that interleave in memory.
    array: (usize, [usize; 3]),
    start: [usize; 3],
    arrays: usize,
}

impl View {
    /// A view of `region` in the array that `buffer` holds, which has the given `edges`.
    pub fn new(buffer: &Buffer, cell_bytes: usize, edges: [usize; 3], region: Region) -> Self {
        Self::of_arrays(buffer, cell_bytes, edges, region, 1)
    }

    /// The same for each of several such arrays.
    pub fn of_arrays(
        buffer: &Buffer,
        cell_bytes: usize,
        edges: [usize; 3],
        region: Region,
        arrays: usize,
    ) -> Self {
        let Region { start, cells } = region;
        assert!(matches!(cell_bytes, 4 | 8) && buffer.address().addr().is_multiple_of(cell_bytes));
        assert!((0..3).all(|axis| start[axis] + cells[axis] <= edges[axis]));
        let (array, strides) = ((buffer.address().addr(), edges), [edges[0], edges[0] * edges[1]]);
        let offset = |[x, y, z]: [usize; 3]| (x + y * strides[0] + z * strides[1]) * cell_bytes;
        let buffer = match region.volume() {
            0 => buffer.slice(0, 0),
            _ => {
                let last = [cells[0] - 1, cells[1] - 1, cells[2] - 1 + (arrays - 1) * edges[2]];
                buffer.slice(offset(start), offset(last) + cell_bytes)
            }
        };
        Self { buffer, cell_bytes, cells, strides, array, start, arrays }
    }

    pub fn arrays(&self) -> usize {
        self.arrays
    }

    /// The distance from one array to the next, in cells.
    pub fn array_stride(&self) -> usize {
        self.array.1.iter().product()
    }

    /// The box in each array by itself.
    pub fn each_array(&self) -> impl Iterator<Item = Self> {
        let stride = self.array_stride() * self.cell_bytes;
        (0..self.arrays).filter(|_| self.volume() > 0).map(move |index| Self {
            buffer: self
                .buffer
                .slice(index * stride, self.buffer.bytes() - (self.arrays - 1) * stride),
            array: (self.array.0 + index * stride, self.array.1),
            arrays: 1,
            ..*self
        })
    }

    /// Whether the two boxes certainly share no cell. That holds if their address ranges are
    /// disjoint, or if they are disjoint regions of the same array.
    fn is_apart_from(&self, other: &Self) -> bool {
        let ends_before = |a: &Self, b: &Self| {
            let before = |axis: usize| a.start[axis] + a.cells[axis] <= b.start[axis];
            a.buffer.address().addr() + a.buffer.bytes() <= b.buffer.address().addr()
                || (a.array == b.array && (0..3).any(before))
        };
        self.volume() == 0 || ends_before(self, other) || ends_before(other, self)
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn cell_bytes(&self) -> usize {
        self.cell_bytes
    }

    pub fn cells(&self) -> [usize; 3] {
        self.cells
    }

    pub fn strides(&self) -> [usize; 2] {
        self.strides
    }

    /// The number of cells in one array.
    pub fn volume(&self) -> usize {
        self.cells.iter().product()
    }

    /// The one cell at `[x, y, z]` of the first array.
    pub fn cell(&self, [x, y, z]: [usize; 3]) -> Buffer {
        let index = x + y * self.strides[0] + z * self.strides[1];
        self.buffer.slice(index * self.cell_bytes, self.cell_bytes)
    }
}

/// How the host copies rows. The mode changes the speed but never the result, and a GPU
/// ignores it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyMode {
    /// One cache line at a time, from low addresses to high, while a later row is prefetched. That
    /// hides the wait for lines that another core holds, as in a buffer that the neighbour has read.
    Rising,
    /// The same from high addresses to low within each plane.
    Falling,
    /// With non-temporal stores, which bypass the caches.
    Streaming,
    /// As `Rising`, but a thin face's source is fetched for writing, because this core overwrites it next.
    Claiming,
}

/// A copy between two boxes of one shape that do not overlap.
#[derive(Clone)]
pub struct Move {
    from: View,
    to: View,
    pub mode: CopyMode,
}

impl Move {
    pub fn new(from: View, to: View) -> Self {
        assert_eq!(
            (from.cells, from.cell_bytes, from.arrays),
            (to.cells, to.cell_bytes, to.arrays)
        );
        assert!(from.is_apart_from(&to), "the two boxes of a move overlap");
        Self { from, to, mode: CopyMode::Rising }
    }

    pub fn with_mode(self, mode: CopyMode) -> Self {
        Self { mode, ..self }
    }

    pub fn from(&self) -> &View {
        &self.from
    }

    pub fn to(&self) -> &View {
        &self.to
    }
}

/// Groups moves of the same shape into pairs, and drops empty moves. The two x faces of a block
/// share their cache lines, because one row ends where the next begins, so it is quickest to move
/// both in one pass.
pub fn paired(moves: Vec<Move>) -> Vec<(Move, Option<Move>)> {
    let shape = |one: &Move| (one.from.cells, one.from.cell_bytes, one.from.arrays);
    let mut pairs: Vec<(Move, Option<Move>)> = Vec::new();
    for next in moves.into_iter().filter(|one| one.from.volume() > 0) {
        let mut lone = pairs.iter_mut().filter(|pair| pair.1.is_none());
        match lone.find(|pair| shape(&pair.0) == shape(&next)) {
            Some(pair) => pair.1 = Some(next),
            None => pairs.push((next, None)),
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Host, Memory, MemorySpace};

    fn move_columns(from: usize, to: usize) -> Move {
        let buffer = Host.allocate(8 * 6 * 4, Memory::Private).unwrap();
        let columns =
            |x| View::new(&buffer, 8, [6, 4, 1], Region { start: [x, 0, 0], cells: [2, 4, 1] });
        Move::new(columns(from), columns(to))
    }

    #[test]
    fn the_boxes_of_a_move_may_interleave() {
        assert_eq!(move_columns(1, 3).to().volume(), 8);
    }

    #[test]
    #[should_panic = "overlap"]
    fn the_boxes_of_a_move_may_not_overlap() {
        move_columns(1, 2);
    }
}
