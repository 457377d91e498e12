//! A rank's fields: arrays of cells, padded with ghost layers.

use std::rc::Rc;

use halobench_model::{Case, Dtype, HaloPlan, Layout, Region};

use super::{Buffer, CACHE_LINE, MemorySpace, View};

/// Where the fields of a cell lie in memory. All fields together make one 3D array: interleaved
/// fields lengthen its rows, and separate fields follow each other along z.
#[derive(Clone, Copy)]
pub struct Storage {
    pub dtype: Dtype,
    /// The number of fields that lie side by side in one array.
    pub interleaved: usize,
    pub arrays: usize,
}

impl Storage {
    pub fn of(case: &Case) -> Self {
        let (interleaved, arrays) = match case.layout {
            Layout::Separate => (1, case.fields.get()),
            Layout::Interleaved => (case.fields.get(), 1),
        };
        Self { dtype: case.dtype, interleaved, arrays }
    }

    /// The bytes of a box with these edges, in all fields.
    pub fn bytes(self, cells: [usize; 3]) -> usize {
        cells.iter().product::<usize>() * self.interleaved * self.arrays * self.dtype.bytes()
    }

    /// The fewest cache lines that such a box touches, if its rows lie apart.
    pub fn cache_lines(self, [nx, ny, nz]: [usize; 3]) -> usize {
        (nx * self.interleaved * self.dtype.bytes()).div_ceil(CACHE_LINE) * ny * nz * self.arrays
    }

    /// A position or an extent in cells, as one in the elements of one array.
    pub fn in_elements(self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        [x * self.interleaved, y, z]
    }

    pub fn region_in_elements(self, Region { start, cells }: Region) -> Region {
        Region { start: self.in_elements(start), cells: self.in_elements(cells) }
    }

    /// `region` of all the fields in `buffer`, each of which has the given `edges`.
    pub fn view(self, buffer: &Buffer, edges: [usize; 3], region: Region) -> View {
        let (edges, region) = (self.in_elements(edges), self.region_in_elements(region));
        View::of_arrays(buffer, self.dtype.bytes(), edges, region, self.arrays)
    }

    /// A packed box with no gaps, at the start of `buffer`.
    pub fn dense(self, buffer: &Buffer, cells: [usize; 3]) -> View {
        self.view(buffer, cells, Region { start: [0; 3], cells })
    }

    /// The position among all elements at which `cell` begins in `array`.
    pub fn element_of(self, cell: [usize; 3], array: usize, edges: [usize; 3]) -> [usize; 3] {
        let [x, y, z] = self.in_elements(cell);
        [x, y, z + array * edges[2]]
    }

    /// The cell and the field of an element. It is the inverse of [`Self::element_of`].
    pub fn cell_of(self, [x, y, z]: [usize; 3], edges: [usize; 3]) -> ([usize; 3], usize) {
        ([x / self.interleaved, y, z % edges[2]], x % self.interleaved + z / edges[2])
    }
}

/// One rank's block of the domain with its ghosts, in all its fields, stored with x as the fastest
/// index. `plan` gives its shape and its links to the neighbours.
pub struct Field {
    pub space: Rc<dyn MemorySpace>,
    pub plan: HaloPlan,
    pub storage: Storage,
    pub buffer: Buffer,
}

impl Field {
    pub fn view(&self, region: Region) -> View {
        self.storage.view(&self.buffer, self.plan.padded(), region)
    }

    /// Returns `count` whole rows, ghosts included. Rows are numbered through all planes and arrays:
    /// row `y` of plane `z` is number `y + ny * z`, where `ny` is the padded edge.
    pub fn rows(&self, first: usize, count: usize) -> Buffer {
        let row_bytes =
            self.storage.in_elements(self.plan.padded())[0] * self.storage.dtype.bytes();
        self.buffer.slice(first * row_bytes, count * row_bytes)
    }
}
