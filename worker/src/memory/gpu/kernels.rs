//! The host side of `kernels.cu`: the structs that its kernels take as arguments, and the division
//! of their work into thread blocks.

use crate::memory::view::paired;
use crate::memory::{Buffer, Move, Pattern, Sweep, View};

pub const SOURCE: &str = include_str!("kernels.cu");

// These repeat the source's #defines; a test compares them.
pub const THREADS: u32 = 256;
const MAX_CELLS_PER_THREAD: u32 = 2;
const MAX_PAIRS: usize = 13;
const SWEEP_ROWS: u32 = 8;
const MAX_TILE: usize = 32;

/// HIP refuses a launch of 2³² threads or more.
const MAX_BLOCKS: u32 = u32::MAX / THREADS;

const KINDS: [&str; 4] = ["copy", "fill", "sweep", "sweep_tiled"];

/// The name of every kernel, in the order of [`Launch::kernel`].
pub fn names() -> impl Iterator<Item = String> {
    KINDS.iter().flat_map(|kind| [4, 8].map(|bytes| format!("{kind}_{bytes}")))
}

/// A prepared kernel launch. It keeps alive the buffers of the views that `job`, the kernel's
/// argument, points into.
pub struct Launch<Job> {
    /// The kernel's index in [`names`].
    pub kernel: usize,
    pub blocks: u32,
    pub job: Job,
    _buffers: Vec<Buffer>,
}

impl<Job> Launch<Job> {
    fn new(kind: &str, views: &[&View], blocks: u32, job: Job) -> Self {
        let kind = KINDS.iter().position(|&known| known == kind).expect("a known kernel");
        let cell_bytes = views[0].cell_bytes();
        assert!(views.iter().all(|view| view.cell_bytes() == cell_bytes));
        Self {
            kernel: 2 * kind + usize::from(cell_bytes == 8),
            blocks,
            job,
            _buffers: views.iter().map(|view| view.buffer().clone()).collect(),
        }
    }
}

/// Mirrors `Box` in `kernels.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Strided {
    address: u64,
    row: u64,
    plane: u64,
    array: u64,
}

impl Strided {
    pub fn of(view: &View) -> Self {
        let [row, plane] = view.strides().map(|cells| cells as u64);
        Self {
            address: view.buffer().device_address(),
            row,
            plane,
            array: view.array_stride() as u64,
        }
    }
}

/// Mirrors `Divisor` in `kernels.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// Exact for dividends below 2³¹, since rounding the multiplier up adds less than 1 / `value`.
    fn new(value: u32) -> Self {
        let shift = 31 + value.next_power_of_two().ilog2();
        Self { value, multiplier: (1_u64 << shift).div_ceil(value.into()) as u32, shift }
    }
}

/// One move, or two of the same shape. Mirrors `Pair` in `kernels.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Pair {
    volume: u32,
    twins: u32,
    cells_per_thread: u32,
    nx: Divisor,
    ny: Divisor,
    array_blocks: Divisor,
    from: [Strided; 2],
    to: [Strided; 2],
}

/// Mirrors `Copies` in `kernels.cu`.
#[derive(Default)]
#[repr(C)]
pub struct Copies {
    end_blocks: [u32; MAX_PAIRS],
    pairs: [Pair; MAX_PAIRS],
}

/// A small face is done soonest with a thread for each cell, and so is one with short rows. A large
/// face with long rows would then be limited by the rate at which the GPU starts thread blocks.
fn cells_per_thread(face: &View) -> u32 {
    let is_large = face.volume() * face.arrays() >= 1 << 17;
    let has_long_rows = face.cells()[0] * face.cell_bytes() >= 32;
    if is_large && has_long_rows { MAX_CELLS_PER_THREAD } else { 1 }
}

/// Prepares the launches that make `moves`. A halo plan has at most 26 faces, edges and corners.
/// They form 13 pairs of opposites, which is what one launch holds, however many fields there are.
pub fn copies(moves: Vec<Move>) -> Vec<Launch<Copies>> {
    let launch = |pairs: &[(Move, Option<Move>)]| {
        let (mut job, mut views, mut blocks) = (Copies::default(), Vec::new(), 0);
        for (index, (first, second)) in pairs.iter().enumerate() {
            let pair = &mut job.pairs[index];
            for (side, one) in [first].into_iter().chain(second).enumerate() {
                (pair.from[side], pair.to[side]) = (Strided::of(one.from()), Strided::of(one.to()));
                views.extend([one.from(), one.to()]);
            }
            let face = first.from();
            pair.volume = i32::try_from(face.volume()).expect("a legal face") as u32;
            [pair.nx, pair.ny, _] = face.cells().map(|cells| Divisor::new(cells as u32));
            (pair.twins, pair.cells_per_thread) = (second.is_some().into(), cells_per_thread(face));
            let block_cells = (THREADS >> pair.twins) * pair.cells_per_thread;
            pair.array_blocks = Divisor::new(pair.volume.div_ceil(block_cells));
            blocks += pair.array_blocks.value * face.arrays() as u32;
            job.end_blocks[index] = blocks;
        }
        Launch::new("copy", &views, blocks, job)
    };
    paired(moves).chunks(MAX_PAIRS).map(launch).collect()
}

/// Mirrors `Fill` in `kernels.cu`.
#[repr(C)]
pub struct Fill {
    cells: Strided,
    pattern: Pattern,
    nx: u64,
    ny: u64,
    volume: u64,
    mismatch: u64,
}

/// Prepares a launch that fills `view` with `pattern`. If `mismatch` is given, the launch only
/// compares, and lowers the `u64` in that buffer to the index of the first cell that differs.
pub fn fill_or_check(view: &View, pattern: Pattern, mismatch: Option<&Buffer>) -> Launch<Fill> {
    assert_eq!(view.arrays(), 1);
    let [nx, ny, _] = view.cells().map(|cells| cells as u64);
    let volume = view.volume() as u64;
    let blocks = volume.div_ceil(u64::from(THREADS) * 4).min(8192) as u32;
    let address = mismatch.map_or(0, Buffer::device_address);
    let job = Fill { cells: Strided::of(view), pattern, nx, ny, volume, mismatch: address };
    let mut launch = Launch::new("fill", &[view], blocks, job);
    launch._buffers.extend(mismatch.cloned());
    launch
}

/// Mirrors `Sweep` in `kernels.cu`.
#[repr(C)]
pub struct SweepJob {
    from: u64,
    to: u64,
    stride: u64,
    weights: [f64; 2],
    nx: u32,
    ny: u32,
    blocks_across: u32,
    tile: u32,
}

/// Prepares the launches of a sweep, each for as many rows as one launch may have blocks for.
pub fn sweep(sweep: &Sweep) -> Vec<Launch<SweepJob>> {
    let [nx, ny, _] = sweep.to().cells().map(|cells| cells as u32);
    assert!(sweep.tile.is_none_or(|tile| tile <= MAX_TILE));
    let (kind, width, height) = match sweep.tile {
        Some(tile) => ("sweep_tiled", tile as u32, tile as u32),
        None => ("sweep", THREADS, SWEEP_ROWS),
    };
    let (stride, blocks_across) = (sweep.to().strides()[0] as u64, nx.div_ceil(width));
    let most_rows = (MAX_BLOCKS / blocks_across.max(1)).max(1) * height;
    let launch = |first_row: u32| {
        let offset = u64::from(first_row) * stride * sweep.to().cell_bytes() as u64;
        let job = SweepJob {
            from: sweep.from().buffer().device_address() + offset,
            to: sweep.to().buffer().device_address() + offset,
            stride,
            weights: sweep.weights,
            nx,
            ny: most_rows.min(ny - first_row),
            blocks_across,
            tile: sweep.tile.unwrap_or(0) as u32,
        };
        Launch::new(kind, &[sweep.from(), sweep.to()], blocks_across * job.ny.div_ceil(height), job)
    };
    (0..ny).step_by(most_rows as usize).map(launch).collect()
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use halobench_model::Region;

    use super::*;
    use crate::memory::Allocation;

    #[test]
    fn a_sweep_of_billions_of_cells_is_split_into_launches_that_hip_takes() {
        struct Unused;
        impl Allocation for Unused {}
        let (edge, bytes) = (70_002, 70_002 * 70_002 * 4);
        // SAFETY: nothing is launched, so the addresses are never used.
        let arrays =
            [1, 2].map(|n| unsafe { Buffer::new(None, Some(n << 40), bytes, Rc::new(Unused)) });
        let region = Region { start: [1, 1, 0], cells: [edge - 2, edge - 2, 1] };
        let mut large = Sweep::new(arrays.each_ref(), 4, [edge, edge, 1], region, [0.25; 2]);
        large.tile = Some(16);
        let [first, second] = &sweep(&large)[..] else { panic!("two launches are enough") };
        assert!([first, second].iter().all(|own| own.blocks.checked_mul(THREADS).is_some()));
        assert_eq!((first.job.ny % 16, first.job.ny + second.job.ny), (0, 70_000));
        let rows = u64::from(first.job.ny) * edge as u64 * 4;
        assert_eq!([second.job.from - first.job.from, second.job.to - first.job.to], [rows; 2]);
    }

    #[test]
    fn a_divisor_gives_the_exact_quotient_where_it_is_closest_to_failing() {
        let largest = i32::MAX as u32;
        let near_powers = (2..31).flat_map(|power| [-1, 0, 1].map(|step| (1 << power) + step));
        for value in (1..5000).chain(near_powers).chain([i32::MAX]).map(|value| value as u32) {
            let (divisor, last_multiple) = (Divisor::new(value), largest / value * value);
            for number in [0, value - 1, value, last_multiple - 1, last_multiple, largest] {
                let quotient = (u64::from(number) * u64::from(divisor.multiplier)) >> divisor.shift;
                assert_eq!(quotient, u64::from(number / value), "{number} / {value}");
            }
        }
    }

    #[test]
    fn constants_match_the_kernel_source() {
        for (name, value) in [
            ("THREADS", THREADS),
            ("MAX_CELLS_PER_THREAD", MAX_CELLS_PER_THREAD),
            ("MAX_PAIRS", MAX_PAIRS as u32),
            ("SWEEP_ROWS", SWEEP_ROWS),
            ("MAX_TILE", MAX_TILE as u32),
        ] {
            assert!(SOURCE.contains(&format!("#define {name} {value}\n")), "{name}");
        }
    }
}
