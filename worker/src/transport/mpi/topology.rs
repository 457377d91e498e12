//! Communicators whose ranks have neighbours.

use std::ffi::c_int;

use super::{Comm, Handle, call, constant, int};

impl Comm {
    /// Creates a distributed graph in which this rank has as many `sources` as `targets`. Several
    /// messages between the same two ranks are matched in their order. All ranks must call this.
    pub fn graph(&self, sources: &[usize], targets: &[usize]) -> Self {
        assert_eq!(sources.len(), targets.len());
        // The extra entry keeps the pointer from dangling when a rank has no neighbours.
        let ranks = |of: &[usize]| of.iter().copied().map(int).chain([0]).collect::<Vec<c_int>>();
        let (from, to, count) = (ranks(sources), ranks(targets), int(sources.len()));
        // SAFETY: the function takes no arguments and only returns the constant `MPI_UNWEIGHTED`.
        let unweighted = unsafe { mpi::ffi::RSMPI_UNWEIGHTED() };
        let (info, mut raw) = (constant!(RSMPI_INFO_NULL), Handle::blank());
        let (from, to) = (from.as_ptr(), to.as_ptr());
        // SAFETY: `from` and `to` hold at least `count` ranks, and the output `raw` is a live local.
        unsafe {
            call!(MPI_Dist_graph_create_adjacent(
                self.raw, count, from, unweighted, count, to, unweighted, info, 0, &mut raw
            ))
        };
        self.derived(raw, sources.len())
    }

    /// Creates a periodic grid with so many ranks along each axis, the last axis fastest. The ranks
    /// keep their numbers. All ranks must call this.
    pub fn periodic_grid(&self, edges: &[usize]) -> Self {
        assert_eq!(edges.iter().product::<usize>(), self.size());
        let (dims, periods) =
            (Vec::from_iter(edges.iter().copied().map(int)), vec![1; edges.len()]);
        let mut raw = Handle::blank();
        // SAFETY: both lists have an entry for each axis, and the output `raw` is a live local.
        unsafe {
            call!(MPI_Cart_create(
                self.raw,
                int(dims.len()),
                dims.as_ptr(),
                periods.as_ptr(),
                0,
                &mut raw
            ))
        };
        self.derived(raw, 2 * edges.len())
    }
}
