//! Host memory straight from the kernel, on huge pages where it grants them. Every row of an x
//! face lies on another small page, so small pages would mostly measure the TLB.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr;
use std::rc::Rc;

use super::{Allocation, Buffer, Handle, View};

const HUGE_PAGE: usize = 2 << 20;
/// Linux 6.1 and later; not every libc has the name.
const MADV_COLLAPSE: libc::c_int = 25;

struct Pages {
    reserved: *mut libc::c_void,
    reserved_bytes: usize,
    file: Option<File>,
}

impl Allocation for Pages {
    fn export(&self) -> Result<Vec<u8>, String> {
        let file = self.file.as_ref().ok_or("this memory is private")?;
        let inode = file.metadata().map_err(|error| error.to_string())?.ino();
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        Ok([&inode.to_le_bytes(), path.as_bytes()].concat())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` reserved, and the last buffer in it is gone.
        unsafe { libc::munmap(self.reserved, self.reserved_bytes) };
    }
}

/// `bytes` rounded up to huge pages, unless that would waste most of one.
fn mapped_bytes(bytes: usize) -> usize {
    match bytes < HUGE_PAGE / 8 {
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
    // mapping lies inside it. `Pages` unmaps both after the last buffer.
    unsafe {
        let reserved =
            libc::mmap(ptr::null_mut(), reserved_bytes, libc::PROT_NONE, anonymous, -1, 0);
        let pages = Pages { reserved: checked(reserved)?, reserved_bytes, file };
        let start = reserved.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        let access = libc::PROT_READ | libc::PROT_WRITE;
        checked(libc::mmap(start, length, access, flags | libc::MAP_FIXED, descriptor, 0))?;
        Ok(Buffer::new(Some(start.cast()), None, bytes, Rc::new(pages)))
    }
}

/// Advice is a wish: a kernel that refuses it gives small pages, which are as correct.
fn advise(buffer: &Buffer, advice: libc::c_int) {
    // SAFETY: the range is mapped, and the advice used here leaves its contents alone.
    unsafe { libc::madvise(buffer.address(), mapped_bytes(buffer.bytes()), advice) };
}

pub fn private(bytes: usize) -> io::Result<Buffer> {
    let buffer = map(bytes, None)?;
    advise(&buffer, libc::MADV_HUGEPAGE);
    Ok(buffer)
}

/// Memory that other processes can map. It is a file with no name: it takes no room in
/// `/dev/shm`, which containers keep small, and nothing is left behind by a rank that is killed.
pub fn shared(bytes: usize) -> io::Result<Buffer> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    let file = match unsafe { libc::memfd_create(c"halobench".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    file.set_len(mapped_bytes(bytes) as u64)?;
    let buffer = map(bytes, Some(file))?;
    advise(&buffer, libc::MADV_HUGEPAGE);
    // Most systems give shared memory huge pages only by a collapse, which skips empty ranges.
    for offset in (0..bytes).step_by(HUGE_PAGE) {
        // SAFETY: in bounds, and nobody else has the memory yet.
        unsafe { buffer.host_address().add(offset).write_volatile(0) };
    }
    advise(&buffer, MADV_COLLAPSE);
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
pub fn confine(view: &View) {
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
