//! One-sided calls between two ranks, and the epochs around them.

use halobench_model::{Access, Dtype, Synchronization};
use mpi::ffi;

use super::datatype::basic;
use super::window::Group;
use super::{Comm, Window, call, constant, int};
use crate::memory::Buffer;

/// One end of a pair, each of which has a window of the same size.
pub struct OneSided {
    window: Window,
    /// The other end's rank in `comm`, and the group that has only that.
    peer: i32,
    group: Group,
    comm: Comm,
    synchronization: Synchronization,
    holds_lock: bool,
}

/// The memory of one call. The calls of an access share `offset` and the length of these buffers.
pub struct Transfer {
    /// Where in the target's window it works.
    pub offset: usize,
    pub operand: Buffer,
    pub fetched: Buffer,
    /// What `MPI_Compare_and_swap` compares with.
    pub expected: Buffer,
}

impl OneSided {
    /// `comm` has the two ranks of `window`, and both must call this. The flushes need a lock, which
    /// an origin holds from here on.
    pub fn new(
        comm: Comm,
        window: Window,
        synchronization: Synchronization,
        is_origin: bool,
    ) -> Self {
        let bytes = window.memory.bytes() as f64;
        assert!(comm.size() == 2 && comm.maxima([bytes, -bytes]) == [bytes, -bytes]);
        let peer = 1 - comm.rank();
        let holds_lock = is_origin
            && matches!(synchronization, Synchronization::Flush | Synchronization::FlushLocal);
        let end = Self {
            window,
            peer: int(peer),
            group: Group::of(&comm, &[peer]),
            comm,
            synchronization,
            holds_lock,
        };
        if holds_lock {
            end.lock(end.peer);
        }
        end
    }

    pub fn memory(&self) -> &Buffer {
        &self.window.memory
    }

    fn lock(&self, rank: i32) {
        // SAFETY: `self` owns the window.
        unsafe { call!(MPI_Win_lock(ffi::MPI_LOCK_SHARED as i32, rank, 0, self.window.raw())) };
    }

    fn unlock(&self, rank: i32) {
        // SAFETY: `self` owns the window.
        unsafe { call!(MPI_Win_unlock(rank, self.window.raw())) };
    }

    /// Both ends call this around each epoch. It does nothing under other synchronisations.
    pub fn fence(&self) {
        if self.synchronization == Synchronization::Fence {
            // SAFETY: `self` owns the window.
            unsafe { call!(MPI_Win_fence(0, self.window.raw())) };
        }
    }

    /// Lets the peer access this rank's window while `meanwhile` runs, and waits until the peer is done.
    /// Under any synchronisation but post-start-complete-wait, this only runs `meanwhile`.
    pub fn expose(&self, meanwhile: impl FnOnce()) {
        if self.synchronization != Synchronization::Pscw {
            return meanwhile();
        }
        // SAFETY: `self` owns the group and the window.
        unsafe { call!(MPI_Win_post(self.group.raw, 0, self.window.raw())) };
        meanwhile();
        // SAFETY: this closes the epoch that was opened above.
        unsafe { call!(MPI_Win_wait(self.window.raw())) };
    }

    /// Makes one call for each of `transfers`, in one epoch. Under fences they end with the next fence.
    ///
    /// The caller must keep the transfers until then.
    pub fn access(&self, access: Access, transfers: &[Transfer]) {
        let (window, peer) = (self.window.raw(), self.peer);
        // SAFETY: `self` owns the window and the group, and each epoch that is opened here is closed below.
        unsafe {
            match self.synchronization {
                Synchronization::Lock => self.lock(peer),
                Synchronization::LockAll => call!(MPI_Win_lock_all(0, window)),
                Synchronization::Pscw => call!(MPI_Win_start(self.group.raw, 0, window)),
                Synchronization::Flush | Synchronization::FlushLocal | Synchronization::Fence => {}
            }
        }
        transfers.iter().for_each(|transfer| self.issue(access, transfer));
        // SAFETY: as above.
        unsafe {
            match self.synchronization {
                Synchronization::Flush => call!(MPI_Win_flush(peer, window)),
                Synchronization::FlushLocal => call!(MPI_Win_flush_local(peer, window)),
                Synchronization::Lock => self.unlock(peer),
                Synchronization::LockAll => call!(MPI_Win_unlock_all(window)),
                Synchronization::Pscw => call!(MPI_Win_complete(window)),
                Synchronization::Fence => {}
            }
        }
    }

    fn issue(&self, access: Access, transfer: &Transfer) {
        let Transfer { offset, operand, fetched, expected } = transfer;
        let bytes = operand.bytes();
        assert!(
            offset + bytes <= self.memory().bytes()
                && [fetched.bytes(), expected.bytes()] == [bytes; 2]
        );
        let (count, datatype) = match bytes {
            8 if access.is_on_one_element() => (1, basic(Dtype::U64)),
            4 if access.is_on_one_element() => (1, basic(Dtype::U32)),
            _ => (int(bytes), basic(Dtype::U8)),
        };
        let (from, to, at) = (operand.address(), fetched.address(), *offset as ffi::MPI_Aint);
        let (peer, sum, window) = (self.peer, constant!(RSMPI_SUM), self.window.raw());
        // SAFETY: each buffer holds the `count` items, and so does the peer's window from `at` on, as
        // it has the size of this end's.
        unsafe {
            match access {
                Access::Put => {
                    call!(MPI_Put(from, count, datatype, peer, at, count, datatype, window))
                }
                Access::Get => {
                    call!(MPI_Get(to, count, datatype, peer, at, count, datatype, window))
                }
                Access::Accumulate => call!(MPI_Accumulate(
                    from, count, datatype, peer, at, count, datatype, sum, window
                )),
                Access::GetAccumulate => call!(MPI_Get_accumulate(
                    from, count, datatype, to, count, datatype, peer, at, count, datatype, sum,
                    window
                )),
                Access::FetchAndOp => {
                    call!(MPI_Fetch_and_op(from, to, datatype, peer, at, sum, window))
                }
                Access::CompareAndSwap => call!(MPI_Compare_and_swap(
                    from,
                    expected.address(),
                    to,
                    datatype,
                    peer,
                    at,
                    window
                )),
            }
        }
    }

    /// Makes the peer's RMA calls and this rank's own stores visible in both windows. Active-target
    /// synchronisation already does that, so this acts only under passive target. Both ranks must call this.
    pub fn publish(&self) {
        if self.synchronization.is_active() {
            return;
        }
        if self.holds_lock {
            // SAFETY: `self` owns the window, and holds the lock that a flush needs.
            unsafe { call!(MPI_Win_flush(self.peer, self.window.raw())) };
        }
        // A lock on one's own window reconciles its public and its private copy.
        let reconcile = || {
            self.lock(1 - self.peer);
            self.unlock(1 - self.peer);
        };
        reconcile();
        self.comm.barrier();
        reconcile();
    }
}

impl Drop for OneSided {
    fn drop(&mut self) {
        if self.holds_lock {
            self.unlock(self.peer);
        }
    }
}
