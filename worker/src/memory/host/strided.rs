//! Copies strided boxes on the host. Packing, unpacking, periodic wrapping and direct writes are
//! all lists of moves, and all run through this code.

use std::ptr;

use super::lines::{prefetch, prefetch_to_write};
use super::{CACHE_LINE, lines};
use crate::memory::view::paired;
use crate::memory::{CopyMode, Move, View};

/// How many rows ahead a thin face is prefetched. The hardware prefetcher does not follow strides
/// as long as those between its rows.
const PREFETCH_ROWS: usize = 16;
/// How many bytes ahead the packed, contiguous side of such a copy is prefetched. In a ring buffer
/// those bytes come from another core's cache.
const PREFETCH_BYTES: usize = 1024;
/// How many planes ahead the first and last cache lines of a y face are prefetched. The neighbour's
/// own rows share those lines, so they may be in its cache.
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

/// A prepared list of moves, in which moves of the same shape are paired to run in one pass.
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

/// Makes `moves`, which must all have the same shape.
fn copy<const N: usize>(moves: [&Move; N]) {
    let [nx, ny, nz] = moves[0].from().cells();
    let (row_bytes, all) = (nx * moves[0].from().cell_bytes(), moves.map(ends));
    // SAFETY: each view keeps its buffer alive and lies inside it. `Move::new` checked that a
    // source and its destination have one shape and do not overlap, and `paired` groups only moves
    // of the same shape. The AVX2 version runs only if the processor has AVX2.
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

/// Copies rows of only a few cells, as in an x face. The row's size is a constant, because a call
/// to `memcpy` would cost more than the copy.
///
/// # Safety
/// Every source and destination must be valid for `nz` planes of `ny` rows of `BYTES` bytes, and a
/// source must not overlap its destination.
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
                // SAFETY: both rows lie within the `nz` planes of `ny` rows that the caller
                // guarantees to be valid and not to overlap.
                unsafe { ptr::copy_nonoverlapping(row[0], row[1], BYTES) };
                *row = [row[0].wrapping_add(from.row), row[1].wrapping_add(to.row)];
            }
        }
    }
}

/// # Safety
/// The caller must meet the requirements of [`copy_wide`], and the processor must support AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn copy_wide_with_avx2(ends: Ends, row_bytes: usize, rows: [usize; 2], mode: CopyMode) {
    // SAFETY: this function's contract includes that of `copy_wide`.
    unsafe { copy_wide(ends, row_bytes, rows, mode) }
}

/// # Safety
/// The source and the destination must be valid for `nz` planes of `ny` rows of `row_bytes` bytes,
/// and must not overlap.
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
            // SAFETY: both rows lie within the `nz` planes of `ny` rows that the caller guarantees
            // to be valid and not to overlap.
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
