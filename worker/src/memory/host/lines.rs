//! Prefetches, and copies of one row that control the order of its cache lines or bypass the
//! caches. They are for cases where it matters which lines the processor touches.

use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

pub const CACHE_LINE: usize = 64;

/// Prefetches a cache line that is about to be read.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint and never faults, wherever it points.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint and never faults, wherever it points.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
}

/// Prefetches a cache line for writing, so that another core that holds it gives it up early.
#[inline(always)]
pub fn prefetch_to_write(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint and never faults, wherever it points. Processors without this
    // instruction treat it as a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint and never faults, wherever it points.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
}

/// Copies in ascending order of address, or in descending order if `falling` is set. `memcpy`
/// promises neither. `before_line` is called with the offset of each line.
///
/// # Safety
/// `from` and `to` must each be valid for `bytes` bytes, and the two ranges must not overlap.
#[inline(always)]
pub unsafe fn copy_in_order(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    falling: bool,
    before_line: impl Fn(usize),
) {
    // SAFETY: every offset used below is at most `bytes - CACHE_LINE`, so the line lies inside the
    // two disjoint ranges that the caller guarantees.
    let line = |offset: usize| unsafe {
        before_line(offset);
        ptr::copy_nonoverlapping(from.add(offset), to.add(offset), CACHE_LINE);
        // Keeps the compiler from turning the loop back into a `memcpy`.
        compiler_fence(Ordering::SeqCst);
    };
    let Some(last) = bytes.checked_sub(CACHE_LINE) else {
        // SAFETY: the caller guarantees that both ranges are valid for `bytes` and do not overlap.
        return unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
    };
    // The first and last 64 bytes are copied separately, since they may be unaligned. They may
    // overlap the aligned lines between them, which only copies some bytes twice.
    let first = to.align_offset(CACHE_LINE);
    let aligned = (0..(bytes - first) / CACHE_LINE).map(|index| first + index * CACHE_LINE);
    line(if falling { last } else { 0 });
    if falling {
        aligned.rev().for_each(line)
    } else {
        aligned.for_each(line)
    }
    line(if falling { 0 } else { last });
}

/// Copies with non-temporal stores, which write whole cache lines to memory and bypass the caches.
/// `before_line` is called with the offset of each. The caller must call [`finish_streaming`] afterwards.
///
/// # Safety
/// `from` and `to` must each be valid for `bytes` bytes, and the two ranges must not overlap.
#[inline(always)]
pub unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize, before_line: impl Fn(usize)) {
    let head = to.align_offset(CACHE_LINE).min(bytes);
    let tail = bytes - (bytes - head) % CACHE_LINE;
    // SAFETY: `0..head`, `head..tail` and `tail..bytes` make up the ranges that the caller
    // guarantees. The middle part is whole, aligned cache lines of `to`.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        for offset in (head..tail).step_by(CACHE_LINE) {
            before_line(offset);
            stream_line(from.add(offset), to.add(offset));
        }
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), bytes - tail);
    }
}

/// # Safety
/// `from` and `to` must each be valid for a cache line, and not overlap. `to` must be aligned to one.
#[inline(always)]
unsafe fn stream_line(from: *const u8, to: *mut u8) {
    // SAFETY: every access lies within the two lines, and has the alignment that its store requires.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for offset in (0..CACHE_LINE).step_by(16) {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
            _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
        }
        #[cfg(target_arch = "aarch64")]
        for offset in (0..CACHE_LINE).step_by(32) {
            std::arch::asm!(
                "ldp {low:q}, {high:q}, [{from}]",
                "stnp {low:q}, {high:q}, [{to}]",
                from = in(reg) from.add(offset),
                to = in(reg) to.add(offset),
                low = out(vreg) _,
                high = out(vreg) _,
                options(nostack, preserves_flags),
            );
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        ptr::copy_nonoverlapping(from, to, CACHE_LINE);
    }
}

/// Orders earlier non-temporal stores before later stores. Without this fence, a neighbour could
/// see the step counter advance before the data has arrived. On AArch64 the counter's own release
/// ordering covers them.
pub fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: `sfence` takes no operands, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_alignment_copies_exactly_its_bytes() {
        let source: Vec<u8> = (0..400).map(|n| (n % 251 + 1) as u8).collect();
        for (offset, bytes, way) in (0..70).flat_map(|offset| {
            (0..300).flat_map(move |bytes| (0..3).map(move |way| (offset, bytes, way)))
        }) {
            let (mut target, mut expected) = (vec![0; 400], vec![0; 400]);
            let (from, to) = (source[3..].as_ptr(), target[offset..].as_mut_ptr());
            // SAFETY: both vectors are longer than any offset plus length here.
            unsafe {
                if way == 2 {
                    stream(from, to, bytes, |_| ())
                } else {
                    copy_in_order(from, to, bytes, way == 1, |_| ())
                }
            };
            finish_streaming();
            expected[offset..offset + bytes].copy_from_slice(&source[3..3 + bytes]);
            assert_eq!(target, expected);
        }
    }
}
