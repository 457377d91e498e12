//! The collectives that are measured, on host or device buffers. Rank 0 is the root.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use halobench_model::{Dtype, Reduce, Unavailable, unavailable};
use mpi::ffi;

use super::comm::wait_all;
use super::datatype::basic;
use super::{Comm, Handle, Items, call, constant, int};
use crate::memory::Buffer;

/// A buffer divided into one run of elements for each peer: the counts and displacements of a call
/// such as `MPI_Alltoallv`. `new` checks that every run lies inside the buffer.
pub struct Parts {
    buffer: Buffer,
    datatype: ffi::MPI_Datatype,
    counts: Vec<c_int>,
    starts: Vec<c_int>,
}

impl Parts {
    pub fn new(buffer: &Buffer, dtype: Dtype, runs: &[Range<usize>]) -> Result<Self, Unavailable> {
        assert!(runs.iter().all(|run| run.end * dtype.bytes() <= buffer.bytes()));
        if runs.iter().any(|run| c_int::try_from(run.end).is_err()) {
            return Err(unavailable!(
                "the messages together have more elements than MPI can count"
            ));
        }
        Ok(Self {
            buffer: buffer.clone(),
            datatype: basic(dtype),
            counts: runs.iter().map(|run| int(run.len())).collect(),
            starts: runs.iter().map(|run| int(run.start)).collect(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn raw(&self) -> (*mut c_void, *const c_int, *const c_int, ffi::MPI_Datatype) {
        (self.buffer.address(), self.counts.as_ptr(), self.starts.as_ptr(), self.datatype)
    }
}

/// The value of `MPI_IN_PLACE`, which the bindings lack because C defines it as a macro with a
/// cast. It is -1 in the libraries whose handles are integers (the MPICH family), and 1 in Open MPI
/// and the standard ABI.
fn in_place() -> *mut c_void {
    let integer_handles = size_of::<ffi::MPI_Comm>() == size_of::<c_int>();
    ptr::without_provenance_mut(if integer_handles { usize::MAX } else { 1 })
}

impl Comm {
    pub fn bcast(&self, items: &Items) {
        let (data, count, datatype) = items.raw();
        // SAFETY: `Items` guarantees that the buffer holds `count` items of `datatype`, and it
        // stays borrowed throughout this blocking call.
        unsafe { call!(MPI_Bcast(data, count, datatype, 0, self.raw)) };
    }

    pub fn allreduce_in_place(&self, items: &Items, reduce: Reduce) {
        let op = match reduce {
            Reduce::Sum => constant!(RSMPI_SUM),
            Reduce::Min => constant!(RSMPI_MIN),
            Reduce::Max => constant!(RSMPI_MAX),
            Reduce::Prod => constant!(RSMPI_PROD),
        };
        let (data, count, datatype) = items.raw();
        // SAFETY: the call blocks and uses a single buffer, in place. `Items` guarantees that it
        // holds `count` items of `datatype`.
        unsafe { call!(MPI_Allreduce(in_place(), data, count, datatype, op, self.raw)) };
    }

    pub fn alltoall(&self, send: &Buffer, receive: &Buffer, dtype: Dtype) {
        assert_eq!(send.bytes(), receive.bytes());
        let (count, datatype) = (int(send.bytes() / dtype.bytes() / self.size()), basic(dtype));
        let (from, to) = (send.address(), receive.address());
        // SAFETY: both buffers hold `count` items for every rank.
        unsafe { call!(MPI_Alltoall(from, count, datatype, to, count, datatype, self.raw)) };
    }

    pub fn ialltoallv_and_wait(&self, send: &Parts, receive: &Parts) {
        assert!(send.len() == self.size() && receive.len() == self.size());
        let (from, from_counts, from_starts, datatype) = send.raw();
        let (to, to_counts, to_starts, _) = receive.raw();
        let mut request = [Handle::blank()];
        // SAFETY: both `Parts` have a run for every rank (asserted above) inside their buffers, and
        // they stay borrowed until `wait_all` below has completed the request.
        unsafe {
            call!(MPI_Ialltoallv(
                from,
                from_counts,
                from_starts,
                datatype,
                to,
                to_counts,
                to_starts,
                datatype,
                self.raw,
                &mut request[0]
            ))
        };
        // SAFETY: the request was made above, and its buffers are still borrowed.
        unsafe { wait_all(&mut request) };
    }

    /// The root's side of `MPI_Gatherv`. The root's own contribution must already be in `all`.
    pub fn gatherv_in_place(&self, all: &Parts) {
        assert!(self.rank() == 0 && all.len() == self.size());
        let (to, counts, starts, datatype) = all.raw();
        // SAFETY: `all` has a run for every rank (asserted above) inside its buffer. This rank is
        // the root, which may pass `MPI_IN_PLACE`.
        unsafe {
            call!(MPI_Gatherv(in_place(), 0, datatype, to, counts, starts, datatype, 0, self.raw))
        };
    }

    /// The side of `MPI_Gatherv` that every rank except the root calls.
    pub fn gatherv_contribute(&self, own: &Items) {
        assert!(self.rank() != 0);
        let (nothing, none) = (ptr::null_mut(), ptr::null());
        let (from, count, datatype) = own.raw();
        // SAFETY: the buffer of `own` holds `count` items. This rank is not the root (asserted
        // above), so MPI ignores the null receive arguments.
        unsafe {
            call!(MPI_Gatherv(from, count, datatype, nothing, none, none, datatype, 0, self.raw))
        };
    }

    pub fn allgatherv_in_place(&self, all: &Parts) {
        assert_eq!(all.len(), self.size());
        let (to, counts, starts, datatype) = all.raw();
        // SAFETY: `all` has a run for every rank (asserted above) inside its buffer. With
        // `MPI_IN_PLACE`, MPI ignores the send count and type.
        unsafe {
            call!(MPI_Allgatherv(in_place(), 0, datatype, to, counts, starts, datatype, self.raw))
        };
    }

    /// Sends `items` to the next rank in a ring, and replaces them with those of the previous rank.
    pub fn sendrecv_replace(&self, items: &Items) {
        let [next, previous] =
            [1, self.size() - 1].map(|step| int((self.rank() + step) % self.size()));
        let ignore = constant!(RSMPI_STATUS_IGNORE);
        let ((data, count, datatype), comm) = (items.raw(), self.raw);
        // SAFETY: the call blocks and uses a single buffer, in place. `Items` guarantees that it
        // holds `count` items of `datatype`.
        unsafe {
            call!(MPI_Sendrecv_replace(data, count, datatype, next, 0, previous, 0, comm, ignore))
        };
    }
}
