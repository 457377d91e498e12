//! Allocates host memory on normal or huge pages, private or shared between ranks.
//!
//! The page size has a large effect on speed: with normal pages every row of an x face lies on a
//! different page, and MPI copies between processes page by page.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::sync::LazyLock;
use std::{io, ptr};

use halobench_model::{Pages, Unavailable, unavailable};
use rustix::fs::{MemfdFlags, memfd_create};

use super::heap;
use crate::memory::buffer::Handle;
use crate::memory::{Allocation, Buffer, View};

/// The bytes of a huge page: 2 MiB where normal pages have 4 KiB, and 512 MiB where they have 64 KiB.
static HUGE_PAGE: LazyLock<usize> = LazyLock::new(|| huge_page_bytes(rustix::param::page_size()));
/// A buffer of this size or more is expected on huge pages if its case asks for them.
pub const MIN_HUGE_BYTES: usize = 256 << 10;
/// The `madvise` advice that converts a range to huge pages at once. It needs Linux 6.1 or later,
/// and is defined here because not every libc has the constant.
const MADV_COLLAPSE: libc::c_int = 25;

struct Mapping {
    reserved: *mut libc::c_void,
    reserved_bytes: usize,
    file: Option<File>,
}

impl Allocation for Mapping {
    fn export(&self) -> Result<Vec<u8>, Unavailable> {
        let file = self.file.as_ref().ok_or_else(|| unavailable!("this memory is private"))?;
        let inode = file.metadata().map_err(|error| unavailable!("{error}"))?.ino();
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        Ok([&inode.to_le_bytes(), path.as_bytes()].concat())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` reserved, and the last buffer in it is gone.
        unsafe { libc::munmap(self.reserved, self.reserved_bytes) };
    }
}

/// `bytes` rounded up to huge pages, unless that would waste most of one.
fn rounded(bytes: usize, huge_page: usize) -> usize {
    if bytes < huge_page / 8 { bytes.max(1) } else { bytes.next_multiple_of(huge_page) }
}

fn mapped_bytes(bytes: usize) -> usize {
    rounded(bytes, *HUGE_PAGE)
}

/// A huge page spans what one page of eight-byte page-table entries maps.
fn huge_page_bytes(page: usize) -> usize {
    page / 8 * page
}

/// Maps `file`, or anonymous memory, at a huge page's boundary.
fn map(bytes: usize, file: Option<File>) -> io::Result<Buffer> {
    let checked = |address| match address {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address),
    };
    heap::make_room_for(bytes);
    let length = mapped_bytes(bytes);
    let reserved_bytes = length + *HUGE_PAGE;
    let anonymous = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let (flags, descriptor) = match &file {
        Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
        None => (anonymous, -1),
    };
    // SAFETY: the kernel chooses the reserved range, so nothing else is in it, and the fixed
    // mapping lies inside it. `Mapping` unmaps both after the last buffer.
    unsafe {
        let reserved =
            libc::mmap(ptr::null_mut(), reserved_bytes, libc::PROT_NONE, anonymous, -1, 0);
        let mapping = Mapping { reserved: checked(reserved)?, reserved_bytes, file };
        let start = reserved.map_addr(|address| address.next_multiple_of(*HUGE_PAGE));
        let access = libc::PROT_READ | libc::PROT_WRITE;
        checked(libc::mmap(start, length, access, flags | libc::MAP_FIXED, descriptor, 0))?;
        Ok(Buffer::new(Some(start.cast()), None, bytes, Rc::new(mapping)))
    }
}

/// Calls `madvise` and ignores failure. If the kernel refuses, the buffer stays on normal pages,
/// which are just as correct.
fn advise(buffer: &Buffer, advice: libc::c_int) {
    // SAFETY: the buffer comes from `map`, which mapped exactly this range, and neither
    // `MADV_HUGEPAGE` nor `MADV_COLLAPSE` changes its contents.
    unsafe { libc::madvise(buffer.address(), mapped_bytes(buffer.bytes()), advice) };
}

/// Asks for huge pages for a new buffer, and touches each so that the kernel allocates it now.
/// `MADV_COLLAPSE` follows for two reasons: most systems give shared memory huge pages in no other
/// way, and it repairs ranges whose page fault found no free huge page.
fn make_huge(buffer: &Buffer) {
    advise(buffer, libc::MADV_HUGEPAGE);
    for offset in (0..buffer.bytes()).step_by(*HUGE_PAGE) {
        // SAFETY: `offset` is inside the buffer, which is new, so nothing else uses it yet.
        unsafe { buffer.host_address().add(offset).write_volatile(0) };
    }
    advise(buffer, MADV_COLLAPSE);
}

/// Allocates memory that only this process uses.
pub fn private(bytes: usize, pages: Pages) -> io::Result<Buffer> {
    match pages {
        Pages::Huge => map(bytes, None).inspect(make_huge),
        Pages::Normal => heap::allocate(bytes),
    }
}

/// Allocates memory that other processes can map. It is an anonymous file (`memfd`), so it takes no
/// room in `/dev/shm`, which containers keep small, and a killed rank leaves nothing behind.
pub fn shared(bytes: usize, pages: Pages) -> io::Result<Buffer> {
    let file = File::from(memfd_create(c"halobench", MemfdFlags::CLOEXEC)?);
    file.set_len(mapped_bytes(bytes) as u64)?;
    let buffer = map(bytes, Some(file))?;
    if pages == Pages::Huge {
        make_huge(&buffer);
    }
    Ok(buffer)
}

pub fn import(handle: &Handle) -> io::Result<Buffer> {
    let (inode, path) = handle.token.split_at(8);
    let path = String::from_utf8_lossy(path);
    let file = File::options().read(true).write(true).open(&*path)?;
    let found = file.metadata()?;
    // If the neighbour is in another PID namespace, the path names some other process's file.
    if found.ino().to_le_bytes() != inode || found.len() != mapped_bytes(handle.bytes) as u64 {
        return Err(io::Error::other(format!("{path} is not the neighbour's memory")));
    }
    map(handle.bytes, Some(file))
}

/// Arranges that touching `view` maps only its own pages into this process, and not the whole huge
/// pages around them.
///
/// A y face crosses every huge page of a neighbour's field, so that whole field would otherwise
/// count as this rank's resident memory too. Slurm adds up the ranks' figures, and may kill a job
/// for memory that it does not really use.
pub fn limit_mapping_to(view: &View) {
    const MIN_PLANE_BYTES: usize = 128 << 10;
    /// Each plane adds two mappings, of which Linux allows a process about 65,000.
    const MAX_PLANES: usize = 4096;
    let ([nx, ny, nz], [_, plane]) = (view.cells(), view.strides());
    if plane * view.cell_bytes() < MIN_PLANE_BYTES || nz * view.arrays() > MAX_PLANES {
        return;
    }
    let page = rustix::param::page_size();
    for (array, z) in view.each_array().flat_map(|array| (0..nz).map(move |z| (array.clone(), z))) {
        let [first, last] = [[0, 0, z], [nx - 1, ny - 1, z]].map(|cell| array.cell(cell).address());
        let start = first.map_addr(|address| address / page * page);
        // SAFETY: the range covers only pages that hold cells of `view` or lie between them, so it
        // is mapped. This advice splits it off as a separate mapping and leaves its contents alone.
        unsafe { libc::madvise(start, last.addr() + 1 - start.addr(), libc::MADV_RANDOM) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_rounded_to_the_kernels_own_huge_pages() {
        let megabytes = |page, bytes: usize| rounded(bytes << 20, huge_page_bytes(page)) >> 20;
        assert_eq!(
            [3, 100].map(|bytes| [4 << 10, 64 << 10].map(|page| megabytes(page, bytes))),
            [[4, 3], [100, 512]]
        );
    }
}
