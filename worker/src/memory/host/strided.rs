//! Copies strided boxes on the host. Packing, unpacking, periodic wrapping and direct writes are
//! all lists of moves, and all run through this code.

use std::ptr;

use super::lines::{prefetch, prefetch_to_write};
use super::{CACHE_LINE, lines};
use crate::memory::view::paired;
use crate::memory::{CopyMode, Move, View};

/// How many rows ahead a thin face is prefetched. The hardware prefetcher does not follow strides
/// as long as those between its rows.
pub const PREFETCH_ROWS: usize = 16;
/// How many bytes ahead wide rows, and the packed side of a thin face, are prefetched. In a ring
/// buffer those bytes come from another core's cache.
pub const PREFETCH_BYTES: usize = 1024;
/// How many planes ahead the first and last cache lines of a y face are prefetched. The neighbour's
/// own rows share those lines, so they may be in its cache.
const PREFETCH_PLANES: usize = 4;

/// Rows of up to this many bytes are copied as thin ones, with prefetching and both faces in one pass.
/// An x face of eight interleaved doubles has rows of 64 bytes for each cell of its width.
const MAX_THIN_BYTES: usize = 256;

/// The start of a box and the bytes between its rows and between its planes.
#[derive(Clone, Copy)]
struct Rows {
    start: *mut u8,
    row: usize,
    plane: usize,
}

impl Rows {
    fn of(view: &View, array: usize) -> Self {
        let [row, plane] = view.strides().map(|cells| cells * view.cell_bytes());
        let offset = array * view.array_stride() * view.cell_bytes();
        Self { start: view.buffer().host_address().wrapping_add(offset), row, plane }
    }

    fn at(self, y: usize, z: usize) -> *mut u8 {
        self.start.wrapping_add(y * self.row + z * self.plane)
    }
}

/// A source and its destination.
type Ends = [Rows; 2];

/// A prepared list of moves, in which moves of the same shape are paired to run in one pass.
pub struct CopyList(Vec<(Move, Option<Move>)>);

impl CopyList {
    pub fn new(moves: Vec<Move>) -> Self {
        Self(paired(moves))
    }

    pub fn run(&self) {
        for (first, second) in &self.0 {
            for array in 0..first.from().arrays() {
                match second {
                    Some(second) => copy([first, second], array),
                    None => copy([first], array),
                }
            }
        }
    }
}

/// Makes `moves`, which must all have the same shape, in the array numbered `array`.
fn copy<const N: usize>(moves: [&Move; N], array: usize) {
    assert!(array < moves[0].from().arrays());
    let ends = |one: &Move| [one.from(), one.to()].map(|view| Rows::of(view, array));
    let [nx, ny, nz] = moves[0].from().cells();
    let (row_bytes, all) = (nx * moves[0].from().cell_bytes(), moves.map(ends));
    let claims = moves.iter().all(|one| one.mode == CopyMode::Claiming);
    // SAFETY: each view keeps its buffer alive and lies inside it. `Move::new` checked that a
    // source and its destination have one shape and do not overlap, and `paired` groups only moves
    // of the same shape. The AVX2 version runs only if the processor has AVX2.
    unsafe {
        match row_bytes {
            4 => copy_thin_of::<N, 4>(all, [ny, nz], claims),
            8 => copy_thin_of::<N, 8>(all, [ny, nz], claims),
            12 => copy_thin_of::<N, 12>(all, [ny, nz], claims),
            16 => copy_thin_of::<N, 16>(all, [ny, nz], claims),
            24 => copy_thin_of::<N, 24>(all, [ny, nz], claims),
            32 => copy_thin_of::<N, 32>(all, [ny, nz], claims),
            ..=MAX_THIN_BYTES if is_scattered(moves[0]) => {
                copy_thin(all, row_bytes, [ny, nz], claims)
            }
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

/// Whether the gaps between a move's rows are much longer than the rows, as in an x face.
fn is_scattered(one: &Move) -> bool {
    [one.from(), one.to()].iter().any(|view| view.strides()[0] > 4 * view.cells()[0])
}

/// [`copy_thin`] for a constant size of a row, because a call to `memcpy` would cost more than the
/// copy. As a function of its own, its loop has all the registers to itself.
///
/// # Safety
/// As for [`copy_thin`].
#[inline(never)]
unsafe fn copy_thin_of<const N: usize, const BYTES: usize>(
    moves: [Ends; N],
    rows: [usize; 2],
    claims: bool,
) {
    // SAFETY: this function's contract is that of `copy_thin`.
    unsafe {
        // Each branch gets a loop of its own, with no test inside it.
        if claims {
            copy_thin(moves, BYTES, rows, true)
        } else {
            copy_thin(moves, BYTES, rows, false)
        }
    }
}

/// Copies rows of only a few cells, as in an x face. `claims` stands for [`CopyMode::Claiming`].
///
/// # Safety
/// Every source and destination must be valid for `nz` planes of `ny` rows of `bytes` bytes, and a
/// source must not overlap its destination.
#[inline(always)]
unsafe fn copy_thin<const N: usize>(
    moves: [Ends; N],
    bytes: usize,
    [ny, nz]: [usize; 2],
    claims: bool,
) {
    let fetch = |source| if claims { prefetch_to_write(source) } else { prefetch(source) };
    let ahead = moves.map(|ends| ends.map(|end| (PREFETCH_ROWS * end.row).max(PREFETCH_BYTES)));
    for ([from, to], offset) in moves
        .into_iter()
        .flat_map(|ends| (0..PREFETCH_BYTES).step_by(CACHE_LINE).map(move |offset| (ends, offset)))
    {
        if from.row == bytes {
            fetch(from.start.wrapping_add(offset));
        }
        if to.row == bytes {
            prefetch_to_write(to.start.wrapping_add(offset));
        }
    }
    for z in 0..nz {
        let mut rows = moves.map(|ends| ends.map(|end| end.at(0, z)));
        for _ in 0..ny {
            for ((row, [from, to]), ahead) in rows.iter_mut().zip(&moves).zip(&ahead) {
                for offset in (0..bytes).step_by(CACHE_LINE) {
                    fetch(row[0].wrapping_add(ahead[0] + offset));
                    prefetch_to_write(row[1].wrapping_add(ahead[1] + offset));
                }
                // SAFETY: both rows lie within the `nz` planes of `ny` rows that the caller
                // guarantees to be valid and not to overlap.
                unsafe { ptr::copy_nonoverlapping(row[0], row[1], bytes) };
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
    let is_falling = mode == CopyMode::Falling;
    let row = |y: usize, z: usize| {
        [from, to].map(|end| end.at(if is_falling { ny - 1 - y } else { y }, z))
    };
    let rows_ahead = PREFETCH_BYTES.div_ceil(row_bytes);
    let (mut later_y, mut later_z) = (rows_ahead % ny, rows_ahead / ny);
    for z in 0..nz {
        if z + PREFETCH_PLANES < nz {
            for (y, x) in [(0, 0), (ny - 1, row_bytes - 1)] {
                prefetch(from.at(y, z + PREFETCH_PLANES).wrapping_add(x));
                prefetch_to_write(to.at(y, z + PREFETCH_PLANES).wrapping_add(x));
            }
        }
        for y in 0..ny {
            // Prefetching stops at the end of the box, because the lines beyond may be another core's.
            let [from, to] = row(y, z);
            let later = if later_z < nz { row(later_y, later_z) } else { [from, to] };
            (later_y, later_z) =
                if later_y + 1 < ny { (later_y + 1, later_z) } else { (0, later_z + 1) };
            let prefetch_later = |offset| {
                prefetch(later[0].wrapping_add(offset));
                prefetch_to_write(later[1].wrapping_add(offset));
            };
            // SAFETY: both rows lie within the `nz` planes of `ny` rows that the caller guarantees
            // to be valid and not to overlap.
            unsafe {
                match mode {
                    CopyMode::Rising | CopyMode::Claiming => {
                        lines::copy_in_order(from, to, row_bytes, false, prefetch_later)
                    }
                    CopyMode::Falling => {
                        lines::copy_in_order(from, to, row_bytes, true, prefetch_later)
                    }
                    CopyMode::Streaming => lines::stream(from, to, row_bytes, |offset| {
                        prefetch(later[0].wrapping_add(offset))
                    }),
                }
            }
        }
    }
    if mode == CopyMode::Streaming {
        lines::finish_streaming();
    }
}
