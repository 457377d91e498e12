//! One-sided puts of packed buffers. A put with a subarray type is no option: Open MPI takes a
//! hundred milliseconds over an x face.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use mpi::ffi;

use super::{Comm, Handle, Items, Message, Transport, attempt, call, constant, int};
use crate::memory::{Allocation, Buffer};

/// MPICH 4.0 misplaces data in allocated windows of 8, 24 or 72 bytes.
const PADDING: usize = 64;

/// Freeing is collective, so all ranks drop their windows in one order.
struct WindowHandle {
    raw: ffi::MPI_Win,
    _exposed: Option<Buffer>,
}

impl Allocation for WindowHandle {}

impl Drop for WindowHandle {
    fn drop(&mut self) {
        // SAFETY: this is the one owner of the handle, and it is not used again.
        unsafe { call!(MPI_Win_free(&mut self.raw)) };
    }
}

/// Memory that other ranks may put into, addressed in bytes.
pub struct Window {
    handle: Rc<WindowHandle>,
    pub memory: Buffer,
}

impl Window {
    /// Collective. MPI chooses the memory, which lets it use its quickest path within a node.
    pub fn allocate(comm: &Comm, bytes: usize) -> Result<Self, String> {
        let padded = bytes.max(1).next_multiple_of(PADDING) as ffi::MPI_Aint;
        let (mut start, mut raw) = (ptr::null_mut::<u8>(), Handle::blank());
        let (info, start_out) = (constant!(RSMPI_INFO_NULL), (&raw mut start).cast::<c_void>());
        comm.with_errors_returned(|| {
            // SAFETY: the outputs are live locals.
            unsafe { attempt!(MPI_Win_allocate(padded, 1, info, comm.raw, start_out, &mut raw)) }
        })?;
        let handle = Rc::new(WindowHandle { raw, _exposed: None });
        // SAFETY: the memory is the window's until `WindowHandle` frees it.
        let memory = unsafe { Buffer::new(Some(start), None, bytes, handle.clone()) };
        Ok(Self { handle, memory })
    }

    /// Collective. For memory that a GPU must reach too.
    pub fn over(comm: &Comm, memory: &Buffer) -> Result<Self, String> {
        let (bytes, info) = (memory.bytes() as ffi::MPI_Aint, constant!(RSMPI_INFO_NULL));
        let mut raw = Handle::blank();
        comm.with_errors_returned(|| {
            // SAFETY: the window keeps the memory alive until it is freed.
            unsafe {
                attempt!(MPI_Win_create(memory.address(), bytes, 1, info, comm.raw, &mut raw))
            }
        })?;
        let handle = Rc::new(WindowHandle { raw, _exposed: Some(memory.clone()) });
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

/// The bytes of `window` that are `part`.
fn place_in(window: &Buffer, part: &Buffer) -> Range<usize> {
    let start = part.address().addr().checked_sub(window.address().addr());
    let place = start.map(|start| start..start + part.bytes());
    place.filter(|place| place.end <= window.bytes()).expect("a receive lies outside the window")
}

impl Puts {
    /// Collective among the peers. `sends[n]` and `receives[n]` are with the same peer, and every
    /// receive lies in the window. The peers tell each other where, so no put can miss its place.
    pub fn new(comm: &Comm, window: Window, sends: Vec<Message>, receives: &[Message]) -> Self {
        assert!(sends.iter().map(|send| send.peer).eq(receives.iter().map(|receive| receive.peer)));
        let offer = |(send, receive): (&Message, &Message)| {
            let place = place_in(&window.memory, receive.items.buffer());
            (send.peer, send.tag, receive.tag, place)
        };
        let places = comm.swap_with_peers(&Vec::from_iter(sends.iter().zip(receives).map(offer)));
        let put = |(send, place): (Message, Range<usize>)| {
            assert_eq!(send.items.buffer().bytes(), place.len(), "a put does not fit its target");
            (send.items, send.peer, place.start)
        };
        let puts = Vec::from_iter(sends.into_iter().zip(places).map(put));
        let mut ranks: Vec<c_int> = puts.iter().map(|put| int(put.1)).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (mut everyone, mut peers) = (Handle::blank(), constant!(RSMPI_GROUP_EMPTY));
        if !ranks.is_empty() {
            // SAFETY: the communicator is alive, and the output is a live local.
            unsafe { call!(MPI_Comm_group(comm.raw, &mut everyone)) };
            // SAFETY: each list is as long as its count, and the output is a live local.
            unsafe {
                call!(MPI_Group_incl(everyone, int(ranks.len()), ranks.as_ptr(), &mut peers))
            };
            // SAFETY: this is the one owner of the handle, and it is not used again.
            unsafe { call!(MPI_Group_free(&mut everyone)) };
        }
        Self { window, peers, puts }
    }
}

impl Transport for Puts {
    fn expect(&mut self) {
        // SAFETY: the window and the group are alive.
        unsafe { call!(MPI_Win_post(self.peers, 0, self.window.handle.raw)) };
    }

    fn send(&mut self) {
        let window = self.window.handle.raw;
        // SAFETY: the window and the group are alive.
        unsafe { call!(MPI_Win_start(self.peers, 0, window)) };
        for (items, peer, offset) in &self.puts {
            let ((from, count, datatype), offset) = (items.raw(), *offset as ffi::MPI_Aint);
            // SAFETY: the target has confirmed the place, and the source lives as long as `self`.
            unsafe {
                call!(MPI_Put(from, count, datatype, int(*peer), offset, count, datatype, window))
            };
        }
    }

    fn wait(&mut self) {
        // SAFETY: the window and the group are alive.
        unsafe { call!(MPI_Win_complete(self.window.handle.raw)) };
        // SAFETY: the window and the group are alive.
        unsafe { call!(MPI_Win_wait(self.window.handle.raw)) };
    }
}

impl Drop for Puts {
    fn drop(&mut self) {
        if !self.puts.is_empty() {
            // SAFETY: this is the one owner of the handle, and it is not used again.
            unsafe { call!(MPI_Group_free(&mut self.peers)) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::place_in;
    use crate::memory::{Host, Memory, MemorySpace};

    #[test]
    #[should_panic = "outside the window"]
    fn a_put_cannot_be_aimed_past_its_window() {
        let memory = Host.allocate(128, Memory::Private).unwrap();
        assert_eq!(place_in(&memory.slice(8, 64), &memory.slice(16, 56)), 8..64);
        place_in(&memory.slice(8, 64), &memory.slice(16, 57));
    }
}
