//! The host's one copy: packing, unpacking, wrapping and direct puts are all lists of moves.

use std::ptr;

use super::{Move, View, paired};

/// Rows of a thin face that are asked for ahead of their use. The hardware prefetcher does not
/// follow strides this long.
const PREFETCH_ROWS: usize = 16;

/// The start of a box and the bytes between its rows and between its planes.
#[derive(Clone, Copy)]
struct Rows {
    start: *mut u8,
    row: usize,
    plane: usize,
}

impl Rows {
    fn of(view: &View) -> Self {
        let [row, plane] = view.strides().map(|cells| cells * view.cell_bytes());
        Self { start: view.buffer().host_address(), row, plane }
    }

    fn at(self, y: usize, z: usize) -> *mut u8 {
        self.start.wrapping_add(y * self.row + z * self.plane)
    }
}

/// A source and its destination.
type Ends = [Rows; 2];

pub struct CopyList(Vec<(Move, Option<Move>)>);

impl CopyList {
    pub fn new(moves: Vec<Move>) -> Self {
        Self(paired(moves))
    }

    pub fn run(&self) {
        let ends = |one: &Move| [Rows::of(one.from()), Rows::of(one.to())];
        for (first, second) in &self.0 {
            let [nx, ny, nz] = first.from().cells();
            let row_bytes = nx * first.from().cell_bytes();
            // SAFETY: the views are alive, lie inside their buffers and all have this shape.
            unsafe {
                match second {
                    Some(second) => copy([ends(first), ends(second)], row_bytes, ny, nz),
                    None => copy([ends(first)], row_bytes, ny, nz),
                }
            }
        }
    }
}

/// # Safety
/// Every end must be valid for `nz` planes of `ny` rows of `row_bytes`.
unsafe fn copy<const N: usize>(moves: [Ends; N], row_bytes: usize, ny: usize, nz: usize) {
    // SAFETY: the caller's promise, with the row's length made a constant.
    unsafe {
        match row_bytes {
            4 => copy_thin::<N, 4>(moves, ny, nz),
            8 => copy_thin::<N, 8>(moves, ny, nz),
            12 => copy_thin::<N, 12>(moves, ny, nz),
            16 => copy_thin::<N, 16>(moves, ny, nz),
            24 => copy_thin::<N, 24>(moves, ny, nz),
            32 => copy_thin::<N, 32>(moves, ny, nz),
            _ => moves.into_iter().for_each(|ends| copy_wide(ends, row_bytes, ny, nz)),
        }
    }
}

/// Rows of a few cells, as in an x face: a call to `memcpy` would cost more than the row.
///
/// # Safety
/// As for [`copy`].
unsafe fn copy_thin<const N: usize, const BYTES: usize>(moves: [Ends; N], ny: usize, nz: usize) {
    for z in 0..nz {
        let mut rows = moves.map(|ends| ends.map(|end| end.at(0, z)));
        for _ in 0..ny {
            for (row, [from, to]) in rows.iter_mut().zip(&moves) {
                prefetch(row[0].wrapping_add(PREFETCH_ROWS * from.row));
                prefetch(row[1].wrapping_add(PREFETCH_ROWS * to.row));
                // SAFETY: both rows are among those that the caller vouches for.
                unsafe { ptr::copy_nonoverlapping(row[0], row[1], BYTES) };
                *row = [row[0].wrapping_add(from.row), row[1].wrapping_add(to.row)];
            }
        }
    }
}

/// # Safety
/// As for [`copy`].
unsafe fn copy_wide([from, to]: Ends, row_bytes: usize, ny: usize, nz: usize) {
    for z in 0..nz {
        for y in 0..ny {
            // SAFETY: both rows are among those that the caller vouches for.
            unsafe { ptr::copy_nonoverlapping(from.at(y, z), to.at(y, z), row_bytes) };
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint and never faults, wherever it points.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
