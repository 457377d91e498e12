//! Describes a message's data to MPI: a buffer, with its count and datatype.

use std::ffi::{c_int, c_void};
use std::rc::Rc;

use halobench_model::{Dtype, Region};
use mpi::ffi;

use super::{Handle, call, constant, int};
use crate::memory::{Buffer, Storage};

/// Owns a derived datatype, and frees it when dropped.
struct Derived(ffi::MPI_Datatype);

impl Drop for Derived {
    fn drop(&mut self) {
        // SAFETY: this value alone owns the datatype, and the last `Items` that used it is gone.
        unsafe { call!(MPI_Type_free(&mut self.0)) };
    }
}

/// A buffer described as `count` items of `datatype`. The constructors ensure that all the items
/// lie inside the buffer, which is what the MPI calls that take `Items` rely on.
#[derive(Clone)]
pub struct Items {
    buffer: Buffer,
    count: c_int,
    datatype: ffi::MPI_Datatype,
    _derived: Option<Rc<Derived>>,
}

pub(super) fn basic(dtype: Dtype) -> ffi::MPI_Datatype {
    match dtype {
        Dtype::F64 => constant!(RSMPI_DOUBLE),
        Dtype::F32 => constant!(RSMPI_FLOAT),
        Dtype::I64 => constant!(RSMPI_INT64_T),
        Dtype::I32 => constant!(RSMPI_INT32_T),
        Dtype::I8 => constant!(RSMPI_INT8_T),
        Dtype::U64 => constant!(RSMPI_UINT64_T),
        Dtype::U32 => constant!(RSMPI_UINT32_T),
        Dtype::U8 => constant!(RSMPI_UINT8_T),
        Dtype::Bool => constant!(RSMPI_C_BOOL),
    }
}

impl Items {
    /// Describes the whole buffer as contiguous elements. MPI's `int` count is then of elements and
    /// not bytes, so a face may be larger than 2 GiB.
    pub fn dense(buffer: &Buffer, dtype: Dtype) -> Self {
        Self {
            buffer: buffer.clone(),
            count: int(buffer.bytes() / dtype.bytes()),
            datatype: basic(dtype),
            _derived: None,
        }
    }

    /// Describes `region` of all the fields in `buffer` as one subarray type. Each field has the given
    /// `edges`, and several arrays make a fourth dimension.
    pub fn subarray(buffer: &Buffer, storage: Storage, edges: [usize; 3], region: Region) -> Self {
        assert!(storage.bytes(edges) <= buffer.bytes());
        let (Storage { dtype, arrays, .. }, dims) =
            (storage, if storage.arrays > 1 { 4 } else { 3 });
        let lists = [(edges, arrays), (region.cells, arrays), (region.start, 0)];
        let [edges, cells, start] = lists.map(|(of_cells, of_arrays)| {
            let [x, y, z] = storage.in_elements(of_cells);
            [x, y, z, of_arrays].map(int)
        });
        let (order, mut datatype) = (ffi::MPI_ORDER_FORTRAN as c_int, Handle::blank());
        let [edges, cells, start] = [&edges, &cells, &start].map(|list| list.as_ptr());
        // SAFETY: the three pointers refer to live arrays of four entries each, and the output
        // `datatype` is a live local.
        unsafe {
            call!(MPI_Type_create_subarray(
                dims,
                edges,
                cells,
                start,
                order,
                basic(dtype),
                &mut datatype
            ))
        };
        // SAFETY: `datatype` is the valid handle that the call above created.
        unsafe { call!(MPI_Type_commit(&mut datatype)) };
        Self {
            buffer: buffer.clone(),
            count: 1,
            datatype,
            _derived: Some(Rc::new(Derived(datatype))),
        }
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The first three arguments of most MPI calls.
    pub(super) fn raw(&self) -> (*mut c_void, c_int, ffi::MPI_Datatype) {
        (self.buffer.address(), self.count, self.datatype)
    }
}
