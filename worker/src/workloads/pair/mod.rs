//! One rank's end of a latency or bandwidth test between two ranks, as the OSU micro-benchmarks
//! define them. One iteration is a batch: some round trips, or a window of messages.

mod end;
mod over_mpi;
mod over_nccl;

use std::rc::Rc;

pub use end::PairBuffers;
use end::{Batch, Role};
use halobench_model::{Dtype, Op};

use super::payload;
use crate::measure::Timed;
use crate::memory::MemorySpace;
use crate::transport::mpi::Comm;

pub struct Pair<'a> {
    rank: usize,
    role: Role,
    buffers: &'a PairBuffers,
    batch: Batch<'a>,
}

/// The number of messages that one iteration's time is divided by.
pub fn messages_in(op: Op, batch: usize) -> f64 {
    (if op == Op::Latency { 2 * batch } else { batch }) as f64
}

impl PairBuffers {
    pub fn connect<'a>(
        &'a self,
        comm: &'a Rc<Comm>,
        op: Op,
        peer: usize,
        first: bool,
        batch: usize,
    ) -> Pair<'a> {
        let role = Role { op, peer, first, batch };
        let batch = match &self.nccl {
            Some(nccl) => over_nccl::batch(nccl, self, role),
            None => over_mpi::batch(comm, self, role),
        };
        Pair { rank: comm.rank(), role, buffers: self, batch }
    }
}

impl Pair<'_> {
    /// Runs one iteration with known data, and checks both buffers. Both ends must call this.
    pub fn check(&mut self, space: &dyn MemorySpace, epoch: u64) -> Result<(), String> {
        let (rank, peer, PairBuffers { send, receive, .. }) =
            (self.rank, self.role.peer, self.buffers);
        let [sent, expected] = [[rank, peer], [peer, rank]]
            .map(|ends| payload::message(Dtype::U8, send.local.bytes(), ends, epoch));
        let poison = payload::poison(&expected);
        space.upload(&sent, &send.local);
        space.upload(&poison, &receive.local);
        self.run();
        let expected = if self.role.receives() { expected } else { poison };
        payload::compare(Dtype::U8, rank, &expected, &space.download(&receive.local))?;
        payload::compare(Dtype::U8, rank, &sent, &space.download(&send.local))
    }
}

impl Timed for Pair<'_> {
    fn run(&mut self) {
        (self.batch)();
    }
}
