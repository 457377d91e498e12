//! The five-point sweep on the host.

use std::ops::{Add, Mul};
use std::slice;

use crate::space::Sweep;

pub fn run(sweep: &Sweep) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has just said that it can.
        return unsafe { run_with_avx2(sweep) };
    }
    run_inlined(sweep);
}

/// Without FMA, which rounds differently and would make the result depend on the machine.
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
fn rows<T: Copy + Add<Output = T> + Mul<Output = T>>(sweep: &Sweep, [wx, wy]: [T; 2]) {
    let ([nx, ny, _], [stride, _]) = (sweep.to().cells(), sweep.to().strides());
    let from = sweep.from().buffer().host_address().cast::<T>();
    let to = sweep.to().buffer().host_address().cast::<T>();
    for y in 0..ny {
        // SAFETY: `from` is `to`'s box grown by one cell, in another array of the same shape.
        // Neighbours write only to ghosts, and a sweep that overlaps an exchange reads none.
        let (south, west, east, north, out) = unsafe {
            let row = |dx, dy| slice::from_raw_parts(from.add((y + dy) * stride + dx), nx);
            let out = slice::from_raw_parts_mut(to.add(y * stride), nx);
            (row(1, 0), row(0, 1), row(2, 1), row(1, 2), out)
        };
        for x in 0..nx {
            out[x] = wx * (west[x] + east[x]) + wy * (south[x] + north[x]);
        }
    }
}
