//! The host's one copy: packing, unpacking, wrapping and direct puts are all lists of moves.

use std::ptr;

use super::lines::{prefetch, prefetch_to_write};
use super::{CACHE_LINE, lines};
use crate::memory::view::paired;
use crate::memory::{CopyMode, Move, View};

/// Rows of a thin face that are asked for ahead of their use. The hardware prefetcher does not
/// follow strides this long.
const PREFETCH_ROWS: usize = 16;
/// The same for its packed side, which in a ring comes from another core's cache.
const PREFETCH_BYTES: usize = 1024;
/// Planes of a y face whose ends are asked for ahead: a neighbour's own rows share those lines.
const PREFETCH_PLANES: usize = 4;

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

fn ends(one: &Move) -> Ends {
    [Rows::of(one.from()), Rows::of(one.to())]
}

impl CopyList {
    pub fn new(moves: Vec<Move>) -> Self {
        Self(paired(moves))
    }

    pub fn run(&self) {
        for (first, second) in &self.0 {
            match second {
                Some(second) => copy([first, second]),
                None => copy([first]),
            }
        }
    }
}

/// The moves have one shape.
fn copy<const N: usize>(moves: [&Move; N]) {
    let [nx, ny, nz] = moves[0].from().cells();
    let (row_bytes, all) = (nx * moves[0].from().cell_bytes(), moves.map(ends));
    // SAFETY: the views are alive, lie inside their buffers and all have this shape.
    unsafe {
        match row_bytes {
            4 => copy_thin::<N, 4>(all, ny, nz),
            8 => copy_thin::<N, 8>(all, ny, nz),
            12 => copy_thin::<N, 12>(all, ny, nz),
            16 => copy_thin::<N, 16>(all, ny, nz),
            24 => copy_thin::<N, 24>(all, ny, nz),
            32 => copy_thin::<N, 32>(all, ny, nz),
            #[cfg(target_arch = "x86_64")]
            _ if is_x86_feature_detected!("avx2") => {
                moves
                    .iter()
                    .for_each(|one| copy_wide_with_avx2(ends(one), row_bytes, [ny, nz], one.mode));
            }
            _ => moves.iter().for_each(|one| copy_wide(ends(one), row_bytes, [ny, nz], one.mode)),
        }
    }
}

/// Rows of a few cells, as in an x face: a call to `memcpy` would cost more than the row.
///
/// # Safety
/// Every end must be valid for `nz` planes of `ny` rows of `BYTES`.
unsafe fn copy_thin<const N: usize, const BYTES: usize>(moves: [Ends; N], ny: usize, nz: usize) {
    let ahead = moves.map(|ends| ends.map(|end| (PREFETCH_ROWS * end.row).max(PREFETCH_BYTES)));
    for ([from, to], offset) in moves
        .into_iter()
        .flat_map(|ends| (0..PREFETCH_BYTES).step_by(CACHE_LINE).map(move |offset| (ends, offset)))
    {
        if from.row == BYTES {
            prefetch(from.start.wrapping_add(offset));
        }
        if to.row == BYTES {
            prefetch_to_write(to.start.wrapping_add(offset));
        }
    }
    for z in 0..nz {
        let mut rows = moves.map(|ends| ends.map(|end| end.at(0, z)));
        for _ in 0..ny {
            for ((row, [from, to]), ahead) in rows.iter_mut().zip(&moves).zip(&ahead) {
                prefetch(row[0].wrapping_add(ahead[0]));
                prefetch_to_write(row[1].wrapping_add(ahead[1]));
                // SAFETY: both rows are among those that the caller vouches for.
                unsafe { ptr::copy_nonoverlapping(row[0], row[1], BYTES) };
                *row = [row[0].wrapping_add(from.row), row[1].wrapping_add(to.row)];
            }
        }
    }
}

/// # Safety
/// As for [`copy_wide`], on a processor with AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn copy_wide_with_avx2(ends: Ends, row_bytes: usize, rows: [usize; 2], mode: CopyMode) {
    // SAFETY: the caller's promise.
    unsafe { copy_wide(ends, row_bytes, rows, mode) }
}

/// # Safety
/// Both ends must be valid for `nz` planes of `ny` rows of `row_bytes`.
#[inline(always)]
unsafe fn copy_wide([from, to]: Ends, row_bytes: usize, [ny, nz]: [usize; 2], mode: CopyMode) {
    for z in 0..nz {
        if mode != CopyMode::Plain && z + PREFETCH_PLANES < nz {
            for (y, x) in [(0, 0), (ny - 1, row_bytes - 1)] {
                prefetch(from.at(y, z + PREFETCH_PLANES).wrapping_add(x));
                prefetch_to_write(to.at(y, z + PREFETCH_PLANES).wrapping_add(x));
            }
        }
        for y in 0..ny {
            let y = if mode == CopyMode::Falling { ny - 1 - y } else { y };
            let (from, to) = (from.at(y, z), to.at(y, z));
            // SAFETY: both rows are among those that the caller vouches for.
            unsafe {
                match mode {
                    CopyMode::Plain => ptr::copy_nonoverlapping(from, to, row_bytes),
                    CopyMode::Rising => lines::copy_in_order(from, to, row_bytes, false),
                    CopyMode::Falling => lines::copy_in_order(from, to, row_bytes, true),
                    CopyMode::Streaming => lines::stream(from, to, row_bytes),
                }
            }
        }
    }
    if mode == CopyMode::Streaming {
        lines::finish_streaming();
    }
}
