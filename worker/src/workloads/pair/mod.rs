//! One rank's end of a latency or bandwidth test between two ranks, as the OSU micro-benchmarks
//! define them. One iteration is a batch: some round trips, or a window of messages.

mod end;
mod over_mpi;
mod over_nccl;

use std::cell::Cell;

use end::Batch;
pub use end::{PairBuffers, Role};
use halobench_model::{Dtype, Op, Traversal};

use super::context::CaseContext;
use super::payload::{Payload, Payloads};
use super::verified::Verifiable;
use crate::memory::Buffer;
use crate::workloads::mismatch::Mismatch;

pub struct Pair<'a> {
    payloads: Payloads<'a>,
    peer: usize,
    sent: Buffer,
    received: Buffer,
    epoch: &'a Cell<u64>,
    batch: Batch<'a>,
}

/// The number of messages that one iteration's time is divided by.
pub fn messages_in(op: Op, batch: usize) -> f64 {
    (if matches!(op.point_to_point(), Some((Traversal::OneByOne, _))) { 2 * batch } else { batch })
        as f64
}

impl PairBuffers {
    pub fn connect<'a>(&'a self, context: &'a CaseContext, role: Role) -> Pair<'a> {
        let [sends, receives] = self.messages(role);
        let messages = [sends.each, receives.each];
        Pair {
            payloads: context.payloads(Dtype::U8),
            peer: role.peer,
            sent: sends.all,
            received: receives.all,
            epoch: &self.epoch,
            batch: match &self.nccl {
                Some(nccl) => over_nccl::batch(nccl, messages, &self.acknowledgement, role),
                None => over_mpi::batch(context, messages, &self.acknowledgement, role),
            },
        }
    }

    /// Lets this end continue from the same epoch as every other rank, whatever pairs each was in.
    pub fn set_epoch(&self, epoch: u64) {
        self.epoch.set(epoch);
    }
}

impl Pair<'_> {
    fn outgoing(&self) -> Payload<'static> {
        Payload::Message { ends: [self.payloads.rank, self.peer], epoch: self.epoch.get() }
    }

    fn incoming(&self) -> Payload<'static> {
        Payload::Message { ends: [self.peer, self.payloads.rank], epoch: self.epoch.get() }
    }
}

impl Verifiable for Pair<'_> {
    /// Writes the current epoch's messages, which differ in every byte from those that `renew` makes next.
    fn poison(&mut self) {
        self.payloads.write(self.incoming(), &self.received);
    }

    fn renew(&mut self) {
        self.epoch.update(|epoch| epoch + 1);
        self.payloads.write(self.outgoing(), &self.sent);
    }

    fn run(&mut self) {
        (self.batch)();
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        let outcome = self.payloads.check(self.incoming(), &self.received, 0);
        outcome.map_err(|fault| Mismatch(format!("from rank {} to {}", self.peer, fault.0)))
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        self.payloads.check(self.outgoing(), &self.sent, 0)
    }
}
