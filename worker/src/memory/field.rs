//! One rank's padded array.

use std::rc::Rc;

use halobench_model::{Dtype, HaloPlan, Region};

use super::{Buffer, MemorySpace, View};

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

    /// Whole rows of the array, ghosts included, counted through all planes.
    pub fn rows(&self, first: usize, count: usize) -> Buffer {
        let row_bytes = self.plan.padded()[0] * self.dtype.bytes();
        self.buffer.slice(first * row_bytes, count * row_bytes)
    }
}
