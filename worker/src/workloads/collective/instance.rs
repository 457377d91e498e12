//! A collective with its buffers, and the data that they must hold.

use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{
    Calls as CallKind, Counts, Flow, Freshness, Operation, Recipients, Topology,
};

use super::algorithm::ForcedAlgorithm;
use super::layout::{Layout, Piece, runs};
use super::neighbors;
use super::operations::{Calls, OverNccl};
use super::reduction::Reduction;
use crate::memory::{Buffer, StagingBuffer, Stream, Task};
use crate::transport::mpi::{CollectiveCall, Form, Parts};
use crate::workloads::context::CaseContext;
use crate::workloads::mismatch::Mismatch;
use crate::workloads::payload::{Payload, Payloads};
use crate::workloads::verified::Verifiable;

pub struct Instance<'a> {
    pub form: Form,
    payloads: Payloads<'a>,
    layout: Layout,
    receive: StagingBuffer,
    /// The send buffer, or in an in-place operation the part of `receive` with this rank's contribution.
    outgoing: StagingBuffer,
    /// Whether `receive` gets anything. That of a broadcast's root does not.
    receives: bool,
    is_on_grid: bool,
    reduction: Option<Reduction>,
    /// A copy of an in-place reduction's static operands, because it overwrites them.
    operands: Option<Buffer>,
    calls: Box<dyn Calls>,
    /// Counts how often the data was rewritten.
    epoch: u64,
}

impl<'a> Instance<'a> {
    /// The case's collective with so many elements and such counts. All ranks must call this.
    pub fn new(
        context: &'a CaseContext,
        algorithm: &ForcedAlgorithm,
        (count, counts): (usize, Counts),
    ) -> Result<Self, Failure> {
        let CaseContext { world, case, .. } = *context;
        let Operation::Collective { collective, is_nonblocking } = case.op.operation() else {
            unreachable!("the case is invalid")
        };
        let form = match case.calls {
            _ if is_nonblocking => Form::Nonblocking,
            CallKind::Plain => Form::Blocking,
            CallKind::Persistent => Form::Persistent,
        };
        let (flow, dtype, rank, ranks) =
            (collective.flow(), case.dtype, world.comm.rank(), world.comm.size());
        let (comm, neighbors) = match flow
            .is_among_neighbors()
            .then(|| neighbors::connect(&algorithm.comm, case.topology))
        {
            Some((comm, neighbors)) => (Rc::new(comm), neighbors),
            None => (Rc::clone(&algorithm.comm), Vec::new()),
        };
        let layout = Layout::of(collective, (count, counts), [rank, ranks], &neighbors);
        let [send_runs, receive_runs] = [&layout.send, &layout.receive].map(|pieces| runs(pieces));
        let [send, receive] = [&send_runs, &receive_runs].map(|runs| {
            world.or_skip(
                context.message_buffer(runs.last().map_or(0, |run| run.end * dtype.bytes())),
            )
        });
        let (send, receive) = (send?, receive?);
        let outgoing = match layout.own.map(|own| &receive_runs[own]) {
            Some(run) => receive.slice(run.start * dtype.bytes(), run.len() * dtype.bytes()),
            None => send.clone(),
        };
        let calls: Box<dyn Calls> = match context.nccl() {
            Some(nccl) => Box::new(OverNccl::new(case, nccl, [send.wire, receive.wire.clone()])),
            None => {
                let parts = [
                    Parts::new(&send.wire, dtype, &send_runs),
                    Parts::new(&receive.wire, dtype, &receive_runs),
                ];
                let mut call = world.or_skip(CollectiveCall::new(
                    (collective, form),
                    &comm,
                    parts,
                    case.reduce,
                ))?;
                world.or_skip(call.prepare())?;
                algorithm.check_used(context, &mut call)?;
                Box::new(call)
            }
        };
        let reduction = |contributors, first| {
            Some(Reduction::new(dtype, case.reduce, [rank, ranks], count, (contributors, first)))
        };
        let reduction = match flow {
            Flow::Reduced(Recipients::Root | Recipients::All) => reduction(ranks, 0),
            Flow::Reduced(Recipients::Scattered) => reduction(ranks, send_runs[rank].start),
            Flow::Reduced(Recipients::Prefix) => reduction(rank + 1, 0),
            Flow::Reduced(Recipients::ExclusivePrefix) => reduction(rank, 0),
            _ => None,
        };
        let operands =
            (reduction.is_some() && layout.own.is_some() && case.data == Freshness::Static)
                .then(|| context.memory.allocate_messages(receive.local.bytes()));
        Ok(Self {
            form,
            payloads: context.payloads(dtype),
            layout,
            receive,
            outgoing,
            receives: rank > 0
                || !matches!(flow, Flow::FromRoot | Flow::Reduced(Recipients::ExclusivePrefix)),
            is_on_grid: case.topology == Topology::Cartesian,
            reduction,
            operands: world.or_skip(operands.transpose())?,
            calls,
            epoch: 0,
        })
    }

    /// The number of checks that it takes to meet all of a reduction's kinds of operands.
    pub fn checks_needed(&self) -> usize {
        self.reduction.as_ref().map_or(1, Reduction::epochs_to_cover)
    }

    pub fn largest_buffer_bytes(&self) -> usize {
        self.outgoing.local.bytes().max(self.receive.local.bytes())
    }

    /// A task that queues one iteration on the GPU, if the library can do that.
    pub fn queued(&self) -> Option<Task> {
        self.calls.queued(self.operands.as_ref())
    }

    /// Runs one iteration, in which `meanwhile` comes between the start and the wait.
    pub fn run_around(&mut self, meanwhile: impl FnOnce()) {
        self.outgoing.push();
        self.outgoing.settle();
        self.calls.start();
        meanwhile();
        self.calls.wait();
        if self.receives {
            self.receive.pull();
            self.receive.settle();
        }
    }

    /// Each of the `pieces` that lie one after another in `buffer`: its message, its memory, and the
    /// index of its first element.
    fn messages(
        &self,
        pieces: &[Piece],
        buffer: &Buffer,
    ) -> impl Iterator<Item = (Payload<'static>, Buffer, usize)> {
        let (width, epoch) = (self.payloads.dtype.bytes(), self.epoch);
        pieces.iter().zip(runs(pieces)).map(move |(piece, run)| {
            let message = Payload::Message { ends: [piece.source, piece.label], epoch };
            (message, buffer.slice(run.start * width, run.len() * width), run.start)
        })
    }

    fn write_messages(&self, pieces: &[Piece], buffer: &Buffer) {
        self.messages(pieces, buffer)
            .for_each(|(message, memory, _)| self.payloads.write(message, &memory));
    }

    fn check_messages(&self, pieces: &[Piece], buffer: &Buffer) -> Result<(), Mismatch> {
        self.messages(pieces, buffer)
            .try_for_each(|(message, memory, first)| self.payloads.check(message, &memory, first))
    }

    /// Whether the only error is that two messages from the same neighbour were swapped. Several MPIs do that
    /// on a Cartesian axis of one or two ranks.
    fn has_swapped_faces(&self) -> bool {
        let mut swapped = self.layout.receive.clone();
        for faces in swapped
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .filter(|faces| faces[0].source == faces[1].source)
        {
            faces.reverse();
        }
        self.is_on_grid && self.check_messages(&swapped, &self.receive.local).is_ok()
    }
}

impl Verifiable for Instance<'_> {
    /// Writes the current epoch's messages, which differ in every byte from those that `renew` makes next.
    fn poison(&mut self) {
        self.write_messages(&self.layout.receive, &self.receive.local);
    }

    fn renew(&mut self) {
        self.epoch += 1;
        match (&self.reduction, self.layout.own) {
            (Some(reduction), _) => {
                for buffer in self.operands.iter().chain([&self.outgoing.local]) {
                    self.payloads.write(reduction.operands(self.epoch), buffer);
                }
            }
            (None, Some(own)) => {
                let own = Piece { source: self.payloads.rank, ..self.layout.receive[own] };
                self.write_messages(&[own], &self.outgoing.local);
            }
            (None, None) => self.write_messages(&self.layout.send, &self.outgoing.local),
        }
    }

    /// Reducing the previous results again and again would overflow.
    fn restore(&mut self) {
        if let Some(operands) = &self.operands {
            self.payloads.space.transfer(operands, &self.receive.local);
            self.payloads.space.sync(Stream::Data);
        }
    }

    fn run(&mut self) {
        self.run_around(|| ());
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        let received = &self.receive.local;
        match &self.reduction {
            Some(_) if !self.receives => Ok(()),
            Some(reduction) => self.payloads.check(reduction.result(self.epoch), received, 0),
            None => self.check_messages(&self.layout.receive, received).map_err(|fault| match self.has_swapped_faces() {
                true => Mismatch("the two faces along an axis of the grid were swapped, where both come from one rank".into()),
                false => fault,
            }),
        }
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        match (&self.reduction, self.layout.own) {
            (Some(reduction), None) => {
                self.payloads.check(reduction.operands(self.epoch), &self.outgoing.local, 0)
            }
            _ => self.check_messages(&self.layout.send, &self.outgoing.local),
        }
    }
}
