//! The field: one rank's array of cells, padded with ghost layers.

use std::rc::Rc;

use halobench_model::{Dtype, HaloPlan, Region};

use super::{Buffer, MemorySpace, View};

/// One rank's block of the domain with its ghosts, stored with x as the fastest index. `plan` gives
/// its shape and its links to the neighbours.
pub struct Field {
    pub space: Rc<dyn MemorySpace>,
    pub plan: HaloPlan,
    pub dtype: Dtype,
    pub buffer: Buffer,
}

impl Field {
    /// The bytes of a rank's array, ghosts included.
    pub fn bytes(plan: &HaloPlan, dtype: Dtype) -> usize {
        plan.padded().iter().product::<usize>() * dtype.bytes()
    }

    pub fn view(&self, region: Region) -> View {
        View::new(&self.buffer, self.dtype.bytes(), self.plan.padded(), region)
    }

    /// Returns `count` whole rows, ghosts included. Rows are numbered through all planes: row `y`
    /// of plane `z` is number `y + ny * z`, where `ny` is the padded edge.
    pub fn rows(&self, first: usize, count: usize) -> Buffer {
        let row_bytes = self.plan.padded()[0] * self.dtype.bytes();
        self.buffer.slice(first * row_bytes, count * row_bytes)
    }
}
