//! The five-point sweep on the host.

use std::ops::{Add, Mul};
use std::slice;

use super::CACHE_LINE;
use super::lines::{prefetch, prefetch_to_write};
use crate::memory::Sweep;

/// A region of at least this size is assumed to come from main memory, where prefetching pays. For
/// a region that fits in cache, prefetching only costs time.
const UNCACHED_BYTES: usize = 8 << 20;
const BYTES_AHEAD: usize = 4096;
/// The number of cells updated between two rounds of prefetches. It is a constant so that the
/// update of a piece compiles to vector code without a loop.
const CELLS_A_PIECE: usize = 32;

pub fn run(sweep: &Sweep) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the check above found that this processor supports AVX2.
        return unsafe { run_with_avx2(sweep) };
    }
    run_inlined(sweep);
}

/// The sweep compiled for AVX2. FMA is left off, because it rounds differently and would make the
/// result depend on the machine.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn run_with_avx2(sweep: &Sweep) {
    run_inlined(sweep);
}

#[inline(always)]
fn run_inlined(sweep: &Sweep) {
    match sweep.to().cell_bytes() {
        4 => rows(sweep, sweep.weights.map(|weight| weight as f32)),
        _ => rows(sweep, sweep.weights),
    }
}

#[inline(always)]
fn rows<T: Copy + Add<Output = T> + Mul<Output = T>>(sweep: &Sweep, weights: [T; 2]) {
    let ([nx, ny, _], [stride, _]) = (sweep.to().cells(), sweep.to().strides());
    let from = sweep.from().buffer().host_address().cast::<T>();
    let to = sweep.to().buffer().host_address().cast::<T>();
    for y in 0..ny {
        // SAFETY: `Sweep::new` made `from` the box of `to` grown by one cell, in another array of
        // the same shape, so all five rows are in bounds and `out` overlaps none of the others.
        // Neighbours write only to ghosts, and a sweep that overlaps an exchange reads none.
        let (around, out) = unsafe {
            let row = |dx, dy| slice::from_raw_parts(from.add((y + dy) * stride + dx), nx);
            let out = slice::from_raw_parts_mut(to.add(y * stride), nx);
            ([row(1, 0), row(0, 1), row(2, 1), row(1, 2)], out)
        };
        let uncached = nx * ny * size_of::<T>() >= UNCACHED_BYTES;
        let prefetched = if uncached { nx - nx % CELLS_A_PIECE } else { 0 };
        let (pieces, rest) = out.split_at_mut(prefetched);
        for (index, piece) in pieces.as_chunks_mut::<CELLS_A_PIECE>().0.iter_mut().enumerate() {
            let around @ [.., north] = part(around, index * CELLS_A_PIECE, CELLS_A_PIECE);
            for ahead in (BYTES_AHEAD..BYTES_AHEAD + size_of_val(piece)).step_by(CACHE_LINE) {
                prefetch(north.as_ptr().wrapping_byte_add(ahead).cast());
                prefetch_to_write(piece.as_ptr().wrapping_byte_add(ahead).cast());
            }
            update(piece, around, weights);
        }
        update(rest, part(around, prefetched, nx - prefetched), weights);
    }
}

#[inline(always)]
fn part<T>([a, b, c, d]: [&[T]; 4], first: usize, count: usize) -> [&[T]; 4] {
    [&a[first..][..count], &b[first..][..count], &c[first..][..count], &d[first..][..count]]
}

#[inline(always)]
fn update<T>(out: &mut [T], [south, west, east, north]: [&[T]; 4], [wx, wy]: [T; 2])
where
    T: Copy + Add<Output = T> + Mul<Output = T>,
{
    for x in 0..out.len() {
        out[x] = wx * (west[x] + east[x]) + wy * (south[x] + north[x]);
    }
}
