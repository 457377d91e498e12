//! One-sided puts of packed buffers. A put with a subarray type is no option: Open MPI takes a
//! hundred milliseconds over an x face.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;

use mpi::ffi;

use super::{Comm, Handle, Items, Transport, attempt, call, constant, int};
use crate::copy::{Allocation, Buffer};

/// MPICH 4.0 misplaces data in allocated windows of 8, 24 or 72 bytes.
const PADDING: usize = 64;

/// Freeing is collective, so all ranks drop their windows in one order.
struct Freed {
    raw: ffi::MPI_Win,
    _exposed: Option<Buffer>,
}

impl Allocation for Freed {}

impl Drop for Freed {
    fn drop(&mut self) {
        call!(MPI_Win_free(&mut self.raw));
    }
}

/// Memory that other ranks may put into, addressed in bytes.
pub struct Window {
    handle: Rc<Freed>,
    pub memory: Buffer,
}

impl Window {
    /// Collective. MPI chooses the memory, which lets it use its quickest path within a node.
    pub fn allocate(comm: &Comm, bytes: usize) -> Result<Self, String> {
        let padded = bytes.max(1).next_multiple_of(PADDING) as ffi::MPI_Aint;
        let (mut start, mut raw) = (ptr::null_mut::<u8>(), Handle::blank());
        let (info, start_out) = (constant!(RSMPI_INFO_NULL), (&raw mut start).cast::<c_void>());
        comm.forgiving(|| {
            attempt!(MPI_Win_allocate(padded, 1, info, comm.raw, start_out, &mut raw))
        })?;
        let handle = Rc::new(Freed { raw, _exposed: None });
        // SAFETY: the memory is the window's until `Freed` frees it.
        let memory = unsafe { Buffer::new(Some(start), None, bytes, handle.clone()) };
        Ok(Self { handle, memory })
    }

    /// Collective. For memory that a GPU must reach too.
    pub fn over(comm: &Comm, memory: &Buffer) -> Result<Self, String> {
        let (bytes, info) = (memory.bytes() as ffi::MPI_Aint, constant!(RSMPI_INFO_NULL));
        let mut raw = Handle::blank();
        comm.forgiving(|| {
            attempt!(MPI_Win_create(memory.address(), bytes, 1, info, comm.raw, &mut raw))
        })?;
        let handle = Rc::new(Freed { raw, _exposed: Some(memory.clone()) });
        Ok(Self { handle, memory: memory.clone() })
    }
}

/// Puts between post-start-complete-wait calls, which involve only the neighbours.
pub struct Puts {
    window: Window,
    peers: ffi::MPI_Group,
    /// What is put, at which rank, and at which byte of its window.
    puts: Vec<(Items, usize, usize)>,
}

impl Puts {
    /// Every target must also put to this rank.
    pub fn new(comm: &Comm, window: Window, puts: Vec<(Items, usize, usize)>) -> Self {
        let mut ranks: Vec<c_int> = puts.iter().map(|put| int(put.1)).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (mut everyone, mut peers) = (Handle::blank(), constant!(RSMPI_GROUP_EMPTY));
        if !ranks.is_empty() {
            call!(MPI_Comm_group(comm.raw, &mut everyone));
            call!(MPI_Group_incl(everyone, int(ranks.len()), ranks.as_ptr(), &mut peers));
            call!(MPI_Group_free(&mut everyone));
        }
        Self { window, peers, puts }
    }
}

impl Transport for Puts {
    fn expect(&mut self) {
        call!(MPI_Win_post(self.peers, 0, self.window.handle.raw));
    }

    fn send(&mut self) {
        let window = self.window.handle.raw;
        call!(MPI_Win_start(self.peers, 0, window));
        for (items, peer, offset) in &self.puts {
            let (count, datatype, offset) = (items.count, items.datatype, *offset as ffi::MPI_Aint);
            call!(MPI_Put(
                items.address(),
                count,
                datatype,
                int(*peer),
                offset,
                count,
                datatype,
                window
            ));
        }
    }

    fn wait(&mut self) {
        call!(MPI_Win_complete(self.window.handle.raw));
        call!(MPI_Win_wait(self.window.handle.raw));
    }
}

impl Drop for Puts {
    fn drop(&mut self) {
        if !self.puts.is_empty() {
            call!(MPI_Group_free(&mut self.peers));
        }
    }
}
