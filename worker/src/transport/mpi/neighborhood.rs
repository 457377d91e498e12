//! Transfers a halo's faces with a neighbourhood collective.
//!
//! It uses the blocking `MPI_Neighbor_alltoallv` on a distributed graph, because the alternatives
//! go wrong when both neighbours on an axis are the same rank. A Cartesian communicator then swaps
//! the two faces in MPICH 4 and Intel MPI, and the nonblocking call swaps them in Open MPI.

use std::rc::Rc;

use halobench_model::{Collective, Reduce, Unavailable};

use super::{CollectiveCall, Comm, Form, Parts, Transport};

/// The call blocks, so the whole transfer happens in `wait`.
pub struct Neighborhood(CollectiveCall);

impl Neighborhood {
    /// Part `n` of `send` goes to `targets[n]`, and part `n` of `receive` comes from `sources[n]`. All
    /// ranks must call this.
    pub fn new(
        comm: &Comm,
        (targets, send): (&[usize], Parts),
        (sources, receive): (&[usize], Parts),
    ) -> Result<Self, Unavailable> {
        let (call, graph) =
            ((Collective::NeighborhoodAlltoallv, Form::Blocking), comm.graph(sources, targets));
        CollectiveCall::new(call, &Rc::new(graph), [send, receive], Reduce::Sum).map(Self)
    }
}

impl Transport for Neighborhood {
    fn expect(&mut self) {}

    fn send(&mut self) {}

    fn wait(&mut self) {
        self.0.start();
    }
}
