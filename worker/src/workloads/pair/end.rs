//! What one end of a pair has, and what it does in a batch.

use std::rc::Rc;

use halobench_model::Op;

use crate::memory::{Buffer, Host, Memory, StagingBuffer};
use crate::transport::nccl::Nccl;
use crate::workloads::context::CaseContext;

/// The buffers of one end, which serve for one peer after another. As in OSU, the messages of a
/// window share one buffer.
pub struct PairBuffers {
    pub(super) send: StagingBuffer,
    pub(super) receive: StagingBuffer,
    pub(super) acknowledgement: Buffer,
    pub(super) nccl: Option<Rc<Nccl>>,
}

impl PairBuffers {
    pub fn new(context: &CaseContext) -> Result<Self, String> {
        let staging = || context.message_buffer(context.case.size.first() as usize);
        let nccl = context.nccl().cloned();
        let reachable = if nccl.is_some() { &*context.space } else { &Host };
        let acknowledgement = reachable.allocate(4, Memory::Private)?;
        Ok(Self { send: staging()?, receive: staging()?, acknowledgement, nccl })
    }
}

/// What one end does in a batch.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub(super) op: Op,
    pub(super) peer: usize,
    /// Whether this end begins each round trip, and is the sender in `bandwidth`.
    pub(super) first: bool,
    pub(super) batch: usize,
}

impl Role {
    pub(super) fn sends(self) -> bool {
        self.first || self.op != Op::Bandwidth
    }

    pub(super) fn receives(self) -> bool {
        !self.first || self.op != Op::Bandwidth
    }

    /// The number of messages that this end sends in a window, and the number that it receives.
    pub(super) fn window(self) -> [usize; 2] {
        [self.sends(), self.receives()].map(|does| if does { self.batch } else { 0 })
    }
}

pub(super) type Batch<'a> = Box<dyn FnMut() + 'a>;
