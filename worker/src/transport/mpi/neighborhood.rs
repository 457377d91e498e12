//! A neighbourhood collective.
//!
//! It is the blocking `MPI_Neighbor_alltoallv` on a distributed graph. Where both neighbours on an
//! axis are one rank, a Cartesian communicator swaps their faces in MPICH 4 and Intel MPI, and the
//! nonblocking call does so in Open MPI.

use std::ffi::c_int;

use super::{Comm, Handle, Parts, Transport, call, constant, int};

pub struct Neighborhood {
    graph: Comm,
    send: Parts,
    receive: Parts,
}

impl Neighborhood {
    /// Collective. Several messages between two ranks are matched in the order of their parts.
    pub fn new(
        comm: &Comm,
        (targets, send): (&[usize], Parts),
        (sources, receive): (&[usize], Parts),
    ) -> Self {
        assert_eq!((targets.len(), sources.len()), (send.len(), receive.len()));
        // The spare entry keeps the pointer real where a rank has no neighbours.
        let ranks = |of: &[usize]| of.iter().copied().map(int).chain([0]).collect::<Vec<c_int>>();
        let (from, to) = (ranks(sources), ranks(targets));
        // SAFETY: it only returns a constant of the library.
        let unweighted = unsafe { mpi::ffi::RSMPI_UNWEIGHTED() };
        let info = constant!(RSMPI_INFO_NULL);
        let mut graph = Handle::blank();
        // SAFETY: each list is as long as its count, and the output is a live local.
        unsafe {
            call!(MPI_Dist_graph_create_adjacent(
                comm.raw,
                int(sources.len()),
                from.as_ptr(),
                unweighted,
                int(targets.len()),
                to.as_ptr(),
                unweighted,
                info,
                0,
                &mut graph
            ))
        };
        Self { graph: Comm::new(graph, true), send, receive }
    }
}

impl Transport for Neighborhood {
    fn expect(&mut self) {}

    fn send(&mut self) {}

    fn wait(&mut self) {
        let (from, from_counts, from_starts, datatype) = self.send.raw();
        let (to, to_counts, to_starts, _) = self.receive.raw();
        // SAFETY: `Parts` and `Items` keep their counts inside their buffers, which outlive the operation.
        unsafe {
            call!(MPI_Neighbor_alltoallv(
                from,
                from_counts,
                from_starts,
                datatype,
                to,
                to_counts,
                to_starts,
                datatype,
                self.graph.raw
            ))
        };
    }
}
