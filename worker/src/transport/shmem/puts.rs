//! The host side of `put.cu`: how faces are cut into tiles, each of which is one put.

use std::ffi::CStr;

use crate::memory::{Buffer, Strided, View};

pub const SOURCE: &str = include_str!("put.cu");
/// The kernels for cells of 4 and of 8 bytes.
pub const KERNELS: [&CStr; 2] = [c"put_4", c"put_8"];
const MAX_FACES: usize = 26;

/// How the faces for one neighbour are cut.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// Shorter rows are gathered into tiles, because a put for each would cost more than the copy.
    least_row_bytes: usize,
    tile_bytes: usize,
}

impl Tiling {
    /// Within a node a put is the thread block's own stores, so many small tiles fill the GPU best.
    const ON_NODE: Self = Self { least_row_bytes: 256, tile_bytes: 8 << 10 };
    /// Between nodes each put is a request to the network, which takes about a million a second.
    const OFF_NODE: Self = Self { least_row_bytes: 16 << 10, tile_bytes: 64 << 10 };

    pub fn of(is_on_node: bool) -> Self {
        if is_on_node { Self::ON_NODE } else { Self::OFF_NODE }
    }

    /// Whether the rows of `face` are too short to be put one by one.
    pub fn gathers(self, face: &View) -> bool {
        face.cells()[0] * face.cell_bytes() < self.least_row_bytes
    }
}

/// One face to put. All its memory must be in the symmetric heap.
pub struct Put {
    pub from: View,
    /// The destination on `peer`, given as the symmetric address in this rank's own heap.
    pub to: View,
    /// Where the face is gathered first, if it is. `to` must then have no gaps.
    pub outbox: Option<Buffer>,
    pub peer: usize,
    pub tiling: Tiling,
}

/// Mirrors `Face` in `put.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Face {
    from: Strided,
    to: Strided,
    outbox: u64,
    cells: [u32; 3],
    volume: u32,
    tile: u32,
    end_block: u32,
    peer: i32,
}

/// The number of puts for `rows` rows of `nx` cells, with `tile` cells to a tile.
fn tile_count(nx: usize, rows: usize, tile: usize, is_gathered: bool) -> usize {
    if is_gathered { (nx * rows).div_ceil(tile) } else { nx.div_ceil(tile) * rows }
}

/// A prepared launch of the kernel. It keeps alive the memory that `job` points into.
pub struct Puts {
    /// The kernel's index in [`KERNELS`].
    pub(super) kernel: usize,
    pub(super) blocks: u32,
    pub(super) job: [Face; MAX_FACES],
    _puts: Vec<Put>,
}

impl Puts {
    pub fn new(puts: Vec<Put>) -> Self {
        assert!(puts.len() <= MAX_FACES);
        let cell_bytes = puts.first().map_or(8, |put| put.from.cell_bytes());
        let (mut job, mut blocks) = ([Face::default(); MAX_FACES], 0);
        for (face, Put { from, to, outbox, peer, tiling }) in job.iter_mut().zip(&puts) {
            let shape = |view: &View| (view.cells(), view.arrays(), view.cell_bytes());
            assert!(shape(from) == shape(to) && from.cell_bytes() == cell_bytes);
            let (nx, volume) = (from.cells()[0], from.volume() * from.arrays());
            let holds_face = |buffer: &Buffer| buffer.bytes() == volume * cell_bytes;
            assert!(outbox.iter().all(|outbox| holds_face(outbox) && holds_face(to.buffer())));
            let tile = tiling.tile_bytes / cell_bytes;
            blocks += tile_count(nx, volume / nx, tile, outbox.is_some()) as u32;
            *face = Face {
                from: Strided::of(from),
                to: Strided::of(to),
                outbox: outbox.as_ref().map_or(0, Buffer::device_address),
                cells: from.cells().map(|cells| cells as u32),
                volume: i32::try_from(volume).expect("a legal face") as u32,
                tile: tile as u32,
                end_block: blocks,
                peer: *peer as i32,
            };
        }
        Self { kernel: usize::from(cell_bytes == 8), blocks, job, _puts: puts }
    }
}

#[cfg(test)]
mod tests {
    use super::super::api::device_library_beside;
    use super::*;
    use crate::memory::headers::nvidia_folder;
    use crate::memory::{Compiler, THREADS};

    #[test]
    fn no_shape_of_a_face_takes_many_small_puts() {
        for Tiling { least_row_bytes, tile_bytes } in [Tiling::ON_NODE, Tiling::OFF_NODE] {
            for (nx, rows) in (1..5000).flat_map(|nx| [1, 7, 4096].map(|rows| (nx, rows))) {
                let puts = tile_count(nx, rows, tile_bytes / 8, nx * 8 < least_row_bytes);
                assert!(puts <= (nx * rows * 8).div_ceil(least_row_bytes), "{rows} rows of {nx}");
            }
        }
        assert_eq!(tile_count(1, 1024 * 1024, Tiling::OFF_NODE.tile_bytes / 8, true), 128);
    }

    #[test]
    fn nvrtc_compiles_the_kernels_with_the_layout_that_the_host_gives_them() {
        let compiler = Compiler::nvrtc(13, nvidia_folder("cu13").to_str().unwrap()).unwrap();
        let library = device_library_beside(&nvidia_folder("nvshmem/lib").join("any.so")).unwrap();
        let compile = |bytes: usize| {
            let check = format!("static_assert(sizeof(Faces) == {bytes} && THREADS == {THREADS});");
            library.compile(&compiler, &format!("{SOURCE}{check}"), "--gpu-architecture=sm_90")
        };
        let code = compile(size_of::<[Face; MAX_FACES]>()).unwrap();
        let code = String::from_utf8_lossy(&code);
        assert!(
            KERNELS.iter().all(|name| code.contains(&format!(".text.{}", name.to_string_lossy())))
        );
        assert!(compile(1).unwrap_err().0.contains("static assertion failed"));
    }
}
