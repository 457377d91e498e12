//! Describes a buffer that holds one message for each peer.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use halobench_model::{Dtype, Unavailable, unavailable};
use mpi::ffi;

use super::datatype::basic;
use super::int;
use crate::memory::Buffer;

/// A buffer divided into one run of elements for each peer: the counts and displacements of a call
/// such as `MPI_Alltoallv`. `new` checks that every run lies inside the buffer.
pub struct Parts {
    buffer: Buffer,
    pub(super) dtype: Dtype,
    pub(super) runs: Vec<Range<usize>>,
}

impl Parts {
    pub fn new(buffer: &Buffer, dtype: Dtype, runs: &[Range<usize>]) -> Self {
        assert!(runs.iter().all(|run| run.end * dtype.bytes() <= buffer.bytes()));
        Self { buffer: buffer.clone(), dtype, runs: runs.to_vec() }
    }

    pub(super) fn address(&self) -> *mut c_void {
        self.buffer.address()
    }

    pub(super) fn datatype(&self) -> ffi::MPI_Datatype {
        basic(self.dtype)
    }

    /// The elements of the first run, or 0 if there is none.
    pub(super) fn count(&self) -> c_int {
        self.runs.first().map_or(0, |run| int(run.len()))
    }

    pub(super) fn counts(&self) -> Vec<c_int> {
        self.runs.iter().map(|run| int(run.len())).collect()
    }

    /// The displacement of each run, multiplied by `unit`: 1 gives elements, and the element's size gives
    /// bytes.
    pub(super) fn starts<T: TryFrom<usize>>(&self, unit: usize) -> Result<Vec<T>, Unavailable> {
        let too_large = |_| unavailable!("the messages together are larger than MPI can count");
        self.runs.iter().map(|run| T::try_from(run.start * unit).map_err(too_large)).collect()
    }

    /// Whether the runs follow each other from the buffer's start.
    pub(super) fn is_dense(&self) -> bool {
        self.runs.iter().try_fold(0, |end, run| (run.start == end).then_some(run.end)).is_some()
    }
}
