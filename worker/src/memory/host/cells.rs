//! Fills a box of host memory with a verification pattern, and checks a box against one.

use std::slice;

use super::lines::prefetch;
use super::strided::PREFETCH_ROWS;
use crate::memory::{Pattern, View};

trait Cell: Copy + PartialEq {
    fn truncate(bits: u64) -> Self;
}

impl Cell for u64 {
    fn truncate(bits: u64) -> Self {
        bits
    }
}

impl Cell for u32 {
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

/// Calls `visit` with each row and its y and z, and stops at the first `Some` that it returns.
fn find_in_rows<C: Cell, T>(
    view: &View,
    mut visit: impl FnMut(&mut [C], usize, usize) -> Option<T>,
) -> Option<T> {
    assert_eq!((view.cell_bytes(), view.arrays()), (size_of::<C>(), 1));
    let ([nx, ny, nz], [row, plane]) = (view.cells(), view.strides());
    let start = view.buffer().host_address().cast::<C>();
    (0..nz).find_map(|z| {
        (0..ny).find_map(|y| {
            // Without prefetching, every row of an x face would miss the cache, and checking would use up the
            // time that the case has for its samples.
            if y + PREFETCH_ROWS < ny {
                prefetch(start.wrapping_add((y + PREFETCH_ROWS) * row + z * plane).cast());
            }
            // SAFETY: the row lies inside the view, which is aligned for `C`. Nothing else writes
            // to it meanwhile: neighbours write to a field only during an exchange, and none is
            // under way.
            let cells = unsafe { slice::from_raw_parts_mut(start.add(y * row + z * plane), nx) };
            visit(cells, y, z)
        })
    })
}

pub fn fill(view: &View, pattern: Pattern) {
    fn typed<C: Cell>(view: &View, pattern: Pattern) {
        find_in_rows::<C, ()>(view, |cells, y, z| {
            for (x, cell) in cells.iter_mut().enumerate() {
                *cell = C::truncate(pattern.at([x, y, z]));
            }
            None
        });
    }
    match view.cell_bytes() {
        4 => typed::<u32>(view, pattern),
        _ => typed::<u64>(view, pattern),
    }
}

pub fn first_mismatch(view: &View, pattern: Pattern) -> Option<[usize; 3]> {
    fn typed<C: Cell>(view: &View, pattern: Pattern) -> Option<[usize; 3]> {
        find_in_rows::<C, _>(view, |cells, y, z| {
            let differs = |x: usize| cells[x] != C::truncate(pattern.at([x, y, z]));
            // A loop with no early exit can be vectorised, so the whole row is tested first. The
            // slower search for the cell runs only on a row that has a mismatch.
            let bad = (0..cells.len()).fold(false, |bad, x| bad | differs(x));
            bad.then(|| [(0..cells.len()).position(differs).unwrap_or(0), y, z])
        })
    }
    match view.cell_bytes() {
        4 => typed::<u32>(view, pattern),
        _ => typed::<u64>(view, pattern),
    }
}
