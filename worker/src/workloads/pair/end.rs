//! What one end of a pair has, and what it does in a batch.

use std::cell::Cell;
use std::rc::Rc;

use halobench_model::{Freshness, Op, Traversal, Unavailable};

use crate::memory::{Buffer, Host, Memory, StagingBuffer};
use crate::transport::nccl::Nccl;
use crate::workloads::context::CaseContext;

/// The memory of one end, which serves for one peer after another.
pub struct PairBuffers {
    send: StagingBuffer,
    receive: StagingBuffer,
    message_bytes: usize,
    pub(super) acknowledgement: Buffer,
    pub(super) nccl: Option<Rc<Nccl>>,
    /// Counts how often the data was rewritten.
    pub(super) epoch: Cell<u64>,
}

/// The buffers of the messages that one end sends, or of those that it receives, in one batch.
pub(super) struct Messages {
    pub(super) each: Vec<StagingBuffer>,
    /// The memory that they cover together.
    pub(super) all: Buffer,
}

impl PairBuffers {
    pub fn for_static_data(context: &CaseContext) -> Result<Self, Unavailable> {
        Self::new(context, [1, 1])
    }

    pub fn for_role(context: &CaseContext, role: Role) -> Result<Self, Unavailable> {
        match context.case.data {
            Freshness::Static => Self::new(context, [context.case.p2p_slots(); 2]),
            Freshness::Fresh => Self::new(context, role.window()),
        }
    }

    fn new(context: &CaseContext, [sends, receives]: [usize; 2]) -> Result<Self, Unavailable> {
        let message_bytes = context.case.size.first() as usize;
        let nccl = context.nccl().cloned();
        let reachable = if nccl.is_some() { &*context.space } else { &Host };
        Ok(Self {
            acknowledgement: reachable.allocate(4, Memory::Private)?,
            send: context.message_buffer(sends * message_bytes)?,
            receive: context.message_buffer(receives * message_bytes)?,
            message_bytes,
            nccl,
            epoch: Cell::default(),
        })
    }

    /// What an end with this role sends, and what it receives.
    pub(super) fn messages(&self, role: Role) -> [Messages; 2] {
        let ([sends, receives], bytes) = (role.window(), self.message_bytes);
        [(&self.send, sends), (&self.receive, receives)].map(|(memory, count)| {
            let room = memory.local.bytes();
            let message = |index: usize| memory.slice(index * bytes % room.max(1), bytes);
            let all = memory.local.slice(0, room.min(count * bytes));
            Messages { each: (0..count).map(message).collect(), all }
        })
    }
}

/// What one end does in a batch.
#[derive(Clone, Copy)]
pub struct Role {
    pub op: Op,
    pub peer: usize,
    /// Whether this end begins each round trip, and is the sender in `bandwidth`.
    pub first: bool,
    /// The number of round trips, or of messages in the window.
    pub batch: usize,
}

impl Role {
    pub(super) fn traversal(self) -> Traversal {
        self.op.point_to_point().expect("a point-to-point operation").0
    }

    /// The number of messages that this end sends in a batch, and the number that it receives.
    fn window(self) -> [usize; 2] {
        let is_one_way = self.traversal() == Traversal::Window;
        [self.first, !self.first].map(|does| if does || !is_one_way { self.batch } else { 0 })
    }
}

pub(super) type Batch<'a> = Box<dyn FnMut() + 'a>;
