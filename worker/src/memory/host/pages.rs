//! Host memory on normal or on huge pages. The difference is large: every row of an x face lies
//! on another normal page, and MPI copies between processes page by page.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::{io, ptr};

use halobench_model::Pages;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::memory::buffer::Handle;
use crate::memory::{Allocation, Buffer, View};

const HUGE_PAGE: usize = 2 << 20;
/// A smaller buffer would waste most of a huge page, and never gets one.
pub const LEAST_HUGE_BYTES: usize = HUGE_PAGE / 8;
/// Linux 6.1 and later; not every libc has the name.
const MADV_COLLAPSE: libc::c_int = 25;

struct Mapping {
    reserved: *mut libc::c_void,
    reserved_bytes: usize,
    file: Option<File>,
}

impl Allocation for Mapping {
    fn export(&self) -> Result<Vec<u8>, String> {
        let file = self.file.as_ref().ok_or("this memory is private")?;
        let inode = file.metadata().map_err(|error| error.to_string())?.ino();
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
fn mapped_bytes(bytes: usize) -> usize {
    match bytes < LEAST_HUGE_BYTES {
        true => bytes.max(1),
        false => bytes.next_multiple_of(HUGE_PAGE),
    }
}

/// Maps `file`, or anonymous memory, at a huge page's boundary.
fn map(bytes: usize, file: Option<File>) -> io::Result<Buffer> {
    let checked = |address| match address {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address),
    };
    let length = mapped_bytes(bytes);
    let reserved_bytes = length + HUGE_PAGE;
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
        let start = reserved.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        let access = libc::PROT_READ | libc::PROT_WRITE;
        checked(libc::mmap(start, length, access, flags | libc::MAP_FIXED, descriptor, 0))?;
        Ok(Buffer::new(Some(start.cast()), None, bytes, Rc::new(mapping)))
    }
}

/// Advice is a wish: a kernel that refuses it gives small pages, which are as correct.
fn advise(buffer: &Buffer, advice: libc::c_int) {
    // SAFETY: the range is mapped, and the advice used here leaves its contents alone.
    unsafe { libc::madvise(buffer.address(), mapped_bytes(buffer.bytes()), advice) };
}

/// Touches every huge page of a new buffer, so that the kernel hands it out now. Most systems give
/// shared memory huge pages only by a collapse, which also makes up for a fault that found none.
fn make_huge(buffer: &Buffer) {
    advise(buffer, libc::MADV_HUGEPAGE);
    for offset in (0..buffer.bytes()).step_by(HUGE_PAGE) {
        // SAFETY: in bounds, and nobody else has the memory yet.
        unsafe { buffer.host_address().add(offset).write_volatile(0) };
    }
    advise(buffer, MADV_COLLAPSE);
}

struct HeapBlock(*mut libc::c_void);

impl Allocation for HeapBlock {}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: the block came from `calloc`, and the last buffer in it is gone.
        unsafe { libc::free(self.0) };
    }
}

/// Normal pages come from the C library itself, so that they have an application's alignment and
/// follow the site's settings as its memory does.
pub fn private(bytes: usize, pages: Pages) -> io::Result<Buffer> {
    if pages == Pages::Huge {
        return map(bytes, None).inspect(make_huge);
    }
    // SAFETY: `calloc` takes any size.
    let block = HeapBlock(unsafe { libc::calloc(bytes.max(1), 1) });
    if block.0.is_null() {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    // SAFETY: the block is this long, and only its owner frees it.
    Ok(unsafe { Buffer::new(Some(block.0.cast()), None, bytes, Rc::new(block)) })
}

/// Memory that other processes can map. It is a file with no name: it takes no room in
/// `/dev/shm`, which containers keep small, and nothing is left behind by a rank that is killed.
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
    // In another PID namespace the path is some other process's file.
    if found.ino().to_le_bytes() != inode || found.len() != mapped_bytes(handle.bytes) as u64 {
        return Err(io::Error::other(format!("{path} is not the neighbour's memory")));
    }
    map(handle.bytes, Some(file))
}

/// Has only the pages of `view` mapped when it is touched, not the huge pages around them. A y face
/// meets every huge page of a neighbour's field, all of which would then count as this rank's
/// resident memory too; Slurm adds those figures up, and may end a job for memory it does not use.
pub fn map_only(view: &View) {
    const LEAST_PLANE_BYTES: usize = 128 << 10;
    let ([nx, ny, nz], [_, plane]) = (view.cells(), view.strides());
    if plane * view.cell_bytes() < LEAST_PLANE_BYTES {
        return;
    }
    let page = rustix::param::page_size();
    for z in 0..nz {
        let [first, last] = [[0, 0, z], [nx - 1, ny - 1, z]].map(|cell| view.cell(cell).address());
        let start = first.map_addr(|address| address / page * page);
        // SAFETY: the range is mapped, and this advice only makes it a mapping of its own.
        unsafe { libc::madvise(start, last.addr() + 1 - start.addr(), libc::MADV_RANDOM) };
    }
}
