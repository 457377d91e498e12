//! RMA windows, and one-sided puts of packed buffers. Puts with subarray types are not offered,
//! because Open MPI takes a hundred milliseconds to put one x face that way.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use mpi::ffi;

use halobench_model::Unavailable;

use super::{Comm, Handle, Items, Message, Transport, attempt, call, constant, int};
use crate::memory::{Allocation, Buffer};

/// An allocated window's size is rounded up to a multiple of this many bytes, because MPICH 4.0
/// misplaces data in allocated windows of 8, 24 or 72 bytes.
const PADDING: usize = 64;

/// Owns an `MPI_Win`. Freeing a window is collective, so all ranks must drop their windows in the
/// same order.
struct WindowHandle {
    raw: ffi::MPI_Win,
    _exposed: Option<Buffer>,
}

impl Allocation for WindowHandle {}

impl Drop for WindowHandle {
    fn drop(&mut self) {
        // SAFETY: this value alone owns the window. It is dropped only after the `Window` and every
        // `Buffer` in memory that MPI allocated for it, so nothing uses either afterwards.
        unsafe { call!(MPI_Win_free(&mut self.raw)) };
    }
}

/// Memory that other ranks may put into, addressed in bytes.
pub struct Window {
    handle: Rc<WindowHandle>,
    pub memory: Buffer,
}

/// Owns a group of ranks.
pub(super) struct Group {
    pub raw: ffi::MPI_Group,
    is_empty: bool,
}

impl Group {
    /// The group of `ranks` of `comm`, in which a rank may occur several times.
    pub fn of(comm: &Comm, ranks: &[usize]) -> Self {
        let ranks = Vec::from_iter(BTreeSet::from_iter(ranks.iter().copied().map(int)));
        let (mut everyone, mut raw) = (Handle::blank(), constant!(RSMPI_GROUP_EMPTY));
        if !ranks.is_empty() {
            // SAFETY: `comm` is valid, and the output `everyone` is a live local.
            unsafe { call!(MPI_Comm_group(comm.raw, &mut everyone)) };
            // SAFETY: `everyone` was just created, `ranks` holds as many distinct ranks as the
            // count says, and the output `raw` is a live local.
            unsafe { call!(MPI_Group_incl(everyone, int(ranks.len()), ranks.as_ptr(), &mut raw)) };
            // SAFETY: `everyone` was created just above and is not used again. `raw` stays valid
            // without it.
            unsafe { call!(MPI_Group_free(&mut everyone)) };
        }
        Self { raw, is_empty: ranks.is_empty() }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.is_empty {
            // SAFETY: this is the group that `of` created, and not the predefined empty one.
            unsafe { call!(MPI_Group_free(&mut self.raw)) };
        }
    }
}

impl Window {
    pub(super) fn raw(&self) -> ffi::MPI_Win {
        self.handle.raw
    }

    /// Creates a window in memory that MPI allocates, which lets MPI use its quickest path within a
    /// node. All ranks must call this.
    pub fn allocate(comm: &Comm, bytes: usize) -> Result<Self, Unavailable> {
        let padded = bytes.max(1).next_multiple_of(PADDING) as ffi::MPI_Aint;
        let (mut start, mut raw) = (ptr::null_mut::<u8>(), Handle::blank());
        let (info, start_out) = (constant!(RSMPI_INFO_NULL), (&raw mut start).cast::<c_void>());
        comm.with_errors_returned(|| {
            // SAFETY: `comm` is valid, and `start_out` and `raw` point to live locals, which
            // receive the base address and the handle.
            unsafe { attempt!(MPI_Win_allocate(padded, 1, info, comm.raw, start_out, &mut raw)) }
        })?;
        let handle = Rc::new(WindowHandle { raw, _exposed: None });
        // SAFETY: MPI allocated at least `bytes` at `start`, and they stay valid until `handle`,
        // the buffer's owner, frees the window.
        let memory = unsafe { Buffer::new(Some(start), None, bytes, handle.clone()) };
        Ok(Self { handle, memory })
    }

    /// Creates a window over an existing buffer, for memory that a GPU must reach too. All ranks
    /// must call this.
    pub fn over(comm: &Comm, memory: &Buffer) -> Result<Self, Unavailable> {
        let (bytes, info) = (memory.bytes() as ffi::MPI_Aint, constant!(RSMPI_INFO_NULL));
        let mut raw = Handle::blank();
        comm.with_errors_returned(|| {
            // SAFETY: `memory` is `bytes` long, and the `WindowHandle` below keeps it alive until
            // the window is freed.
            unsafe {
                attempt!(MPI_Win_create(memory.address(), bytes, 1, info, comm.raw, &mut raw))
            }
        })?;
        let handle = Rc::new(WindowHandle { raw, _exposed: Some(memory.clone()) });
        Ok(Self { handle, memory: memory.clone() })
    }
}

/// Transfers messages with `MPI_Put` under post-start-complete-wait synchronisation, which involves
/// only the neighbours.
pub struct Puts {
    window: Window,
    /// `None` without peers, since Open MPI 4.1.0 and 4.1.1 abort in an epoch whose group is empty.
    peers: Option<Group>,
    /// For each put: the data, the target rank, and the byte offset in that rank's window.
    puts: Vec<(Items, usize, usize)>,
}

/// The byte range that `part` occupies in `window`. Panics if `part` does not lie inside it.
fn place_in(window: &Buffer, part: &Buffer) -> Range<usize> {
    let start = part.address().addr().checked_sub(window.address().addr());
    let place = start.map(|start| start..start + part.bytes());
    place.filter(|place| place.end <= window.bytes()).expect("a receive lies outside the window")
}

impl Puts {
    /// Prepares the puts. All peers must call this too. `sends[n]` and `receives[n]` must have the
    /// same peer, and every receive buffer must lie in the window. The peers tell each other where
    /// those buffers lie, so a put cannot write anywhere else.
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
        let ranks = Vec::from_iter(puts.iter().map(|put| put.1));
        let peers = (!ranks.is_empty()).then(|| Group::of(comm, &ranks));
        Self { window, peers, puts }
    }
}

impl Transport for Puts {
    fn expect(&mut self) {
        let Some(peers) = &self.peers else { return };
        // SAFETY: `self` owns the group and the window, and the window keeps the memory that it
        // exposes alive.
        unsafe { call!(MPI_Win_post(peers.raw, 0, self.window.handle.raw)) };
    }

    fn send(&mut self) {
        let Some(peers) = &self.peers else { return };
        let window = self.window.handle.raw;
        // SAFETY: `self` owns the group and the window, so both handles are valid.
        unsafe { call!(MPI_Win_start(peers.raw, 0, window)) };
        for (items, peer, offset) in &self.puts {
            let ((from, count, datatype), offset) = (items.raw(), *offset as ffi::MPI_Aint);
            // SAFETY: the target reported this offset in its window, and `new` checked that the
            // data fits there. The source buffer lives as long as `self`.
            unsafe {
                call!(MPI_Put(from, count, datatype, int(*peer), offset, count, datatype, window))
            };
        }
    }

    fn wait(&mut self) {
        if self.peers.is_none() {
            return;
        }
        // SAFETY: `self` owns the window, and `send` has opened the access epoch that this closes.
        unsafe { call!(MPI_Win_complete(self.window.handle.raw)) };
        // SAFETY: `self` owns the window, and `expect` has opened the exposure epoch that this
        // closes.
        unsafe { call!(MPI_Win_wait(self.window.handle.raw)) };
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
