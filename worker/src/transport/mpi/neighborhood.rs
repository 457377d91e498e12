//! Transfers messages with a neighbourhood collective.
//!
//! It uses the blocking `MPI_Neighbor_alltoallv` on a distributed graph, because the alternatives
//! go wrong when both neighbours on an axis are the same rank. A Cartesian communicator then swaps
//! the two faces in MPICH 4 and Intel MPI, and the nonblocking call swaps them in Open MPI.

use std::ffi::c_int;

use super::{Comm, Handle, Parts, Transport, call, constant, int};

/// A graph communicator with its buffers. The call blocks, so the whole transfer happens in `wait`.
pub struct Neighborhood {
    graph: Comm,
    send: Parts,
    receive: Parts,
}

impl Neighborhood {
    /// Creates the graph communicator. Part `n` of `send` goes to `targets[n]`, and part `n` of
    /// `receive` comes from `sources[n]`. Several messages between the same two ranks are matched
    /// in the order of their parts. All ranks must call this.
    pub fn new(
        comm: &Comm,
        (targets, send): (&[usize], Parts),
        (sources, receive): (&[usize], Parts),
    ) -> Self {
        assert_eq!((targets.len(), sources.len()), (send.len(), receive.len()));
        // The extra entry keeps the pointer from dangling when a rank has no neighbours.
        let ranks = |of: &[usize]| of.iter().copied().map(int).chain([0]).collect::<Vec<c_int>>();
        let (from, to) = (ranks(sources), ranks(targets));
        // SAFETY: the function takes no arguments and only returns the constant `MPI_UNWEIGHTED`.
        let unweighted = unsafe { mpi::ffi::RSMPI_UNWEIGHTED() };
        let info = constant!(RSMPI_INFO_NULL);
        let mut graph = Handle::blank();
        // SAFETY: `from` and `to` hold at least as many ranks as their counts say, and the output
        // `graph` is a live local.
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
        // SAFETY: `new` checked that there is one part for each neighbour. `Parts` guarantees that
        // every part lies inside its buffer, and `self` owns both throughout this blocking call.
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
