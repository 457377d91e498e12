//! Starts and completes a collective, in MPI or in NCCL.

use std::rc::Rc;

use halobench_model::{Case, Dtype, Op, Reduce};

use crate::memory::{Buffer, Task};
use crate::transport::mpi::CollectiveCall;
use crate::transport::nccl::{Message, Nccl};

/// Each round calls `start` and then `wait`.
pub trait Calls {
    fn start(&mut self);
    fn wait(&mut self);

    /// A task that queues one round on the GPU, if the library can do that. Nothing restores the data
    /// between queued rounds, so a reduction reads `operands` and does not work in place.
    fn queued(&self, _operands: Option<&Buffer>) -> Option<Task> {
        None
    }
}

impl Calls for CollectiveCall {
    fn start(&mut self) {
        CollectiveCall::start(self);
    }

    fn wait(&mut self) {
        CollectiveCall::wait(self);
    }
}

#[derive(Clone)]
pub struct OverNccl {
    nccl: Rc<Nccl>,
    what: (Op, Dtype, Reduce),
    in_place: Buffer,
    /// `ncclAlltoAll` exists only since 2.28, and is itself a group of such messages.
    messages: [Vec<Message>; 2],
}

impl OverNccl {
    pub fn new(case: &Case, nccl: &Rc<Nccl>, [from, to]: [Buffer; 2]) -> Self {
        let bytes = case.size.first() as usize;
        let messages = [&from, &to].map(|buffer| {
            let peers = (0..case.ranks.get()).filter(|_| case.op == Op::Alltoall);
            Vec::from_iter(peers.map(|peer| (buffer.slice(peer * bytes, bytes), peer)))
        });
        Self {
            nccl: Rc::clone(nccl),
            what: (case.op, case.dtype, case.reduce),
            in_place: to,
            messages,
        }
    }

    fn queue(&self, operands: &Buffer) {
        match self.what {
            (Op::Bcast, dtype, _) => self.nccl.bcast(&self.in_place, dtype),
            (Op::Allreduce, dtype, reduce) => {
                self.nccl.allreduce([operands, &self.in_place], dtype, reduce)
            }
            (Op::Alltoall, ..) => self.nccl.group(&self.messages[0], &self.messages[1]),
            _ => unreachable!("the case is invalid"),
        }
    }
}

impl Calls for OverNccl {
    fn start(&mut self) {
        self.queue(&self.in_place);
    }

    fn wait(&mut self) {
        self.nccl.sync();
    }

    fn queued(&self, operands: Option<&Buffer>) -> Option<Task> {
        let (own, operands) = (self.clone(), operands.unwrap_or(&self.in_place).clone());
        Some(Rc::new(move || own.queue(&operands)))
    }
}
