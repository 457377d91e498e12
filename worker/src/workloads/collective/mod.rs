//! The `collective` workload: the time of one collective operation.
//!
//! `size` is the size of one rank's message. In the operations with uneven counts, such as
//! `gatherv`, it is the smallest message, and the others are up to twice as large.

mod layout;
mod operations;
mod reduction;

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{BUSBW_GBPS, Freshness, Measurement, Op, Unavailable};
use layout::{Layout, Piece, bus_bytes, runs};
use operations::Operation;
use reduction::Reduction;

use super::context::CaseContext;
use super::payload::{Payload, Payloads};
use super::verified::{Call, Verifiable, Verified, verify};
use crate::memory::{Buffer, Memory, StagingBuffer, Stream};
use crate::workloads::mismatch::Mismatch;

struct Collective<'a> {
    payloads: Payloads<'a>,
    layout: Layout,
    receive: StagingBuffer,
    /// The send buffer, or in an in-place operation the part of `receive` with this rank's contribution.
    outgoing: StagingBuffer,
    /// Whether `receive` is copied back from its staging buffer. The root of a broadcast skips
    /// that.
    receives: bool,
    reduction: Option<Reduction>,
    /// A copy of a reduction's static operands, because the in-place reduction overwrites them.
    operands: Option<Buffer>,
    operation: Operation,
    /// Counts how often the data was rewritten.
    epoch: u64,
}

impl<'a> Collective<'a> {
    fn new(context: &'a CaseContext) -> Result<Self, Unavailable> {
        let (case, comm) = (context.case, &context.world.comm);
        let (op, dtype, root) = (case.op, case.dtype, comm.rank() == 0);
        let count = case.size.first() as usize / dtype.bytes();
        let layout = Layout::of(op, comm.rank(), comm.size(), count);
        let buffers = |pieces: &[Piece]| {
            let runs = runs(pieces);
            let bytes = runs.last().map_or(0, |run| run.end * dtype.bytes());
            context.message_buffer(bytes).map(|staging| (staging, runs))
        };
        let ((send, send_runs), (receive, receive_runs)) =
            (buffers(&layout.send)?, buffers(&layout.receive)?);
        let outgoing = match layout.own.map(|own| &receive_runs[own]) {
            Some(run) => receive.slice(run.start * dtype.bytes(), run.len() * dtype.bytes()),
            None => send.clone(),
        };
        let wires = [send.wire.clone(), receive.wire.clone()];
        let operation = match context.nccl() {
            Some(nccl) => operations::over_nccl(case, Rc::clone(nccl), wires),
            None => operations::over_mpi(case, Rc::clone(comm), wires, [send_runs, receive_runs])?,
        };
        let reduction = (op == Op::Allreduce)
            .then(|| Reduction::new(dtype, case.reduce, [comm.rank(), comm.size()], count));
        let operands = (reduction.is_some() && case.data == Freshness::Static)
            .then(|| context.memory.allocate(receive.local.bytes(), Memory::Private));
        Ok(Self {
            payloads: context.payloads(dtype),
            layout,
            receive,
            outgoing,
            receives: !(op == Op::Bcast && root),
            reduction,
            operands: operands.transpose()?,
            operation,
            epoch: 0,
        })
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
            let message = Payload::Message { ends: [piece.source, piece.target], epoch };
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
}

impl Verifiable for Collective<'_> {
    /// The messages of this epoch differ in every byte from those of the next.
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
        self.outgoing.push();
        self.outgoing.settle();
        (self.operation)();
        if self.receives {
            self.receive.pull();
            self.receive.settle();
        }
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        let received = &self.receive.local;
        match &self.reduction {
            Some(reduction) => self.payloads.check(reduction.result(self.epoch), received, 0),
            None => self.check_messages(&self.layout.receive, received),
        }
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        self.check_messages(&self.layout.send, &self.outgoing.local)
    }
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let comm = &context.world.comm;
    if context.case.op == Op::Barrier {
        context.timer.first_call(&mut || comm.plain_barrier());
        check_barrier(context, 0)?;
        let measured = context.measure(&mut || comm.plain_barrier());
        return check_barrier(context, comm.size() - 1).map(|()| measured);
    }
    let mut collective = context.world.or_skip(Collective::new(context))?;
    verify(context, &mut collective, Call::First)?;
    for _ in 1..collective.reduction.as_ref().map_or(0, Reduction::epochs_to_cover) {
        verify(context, &mut collective, Call::BeforeTiming)?;
    }
    let mut verified = Verified::new(context, collective);
    let mut measured = context.measure(&mut verified);
    let received = comm.max(verified.finish(context)?.receive.local.bytes() as f64);
    if comm.size() > 1 {
        let rate = bus_bytes(context.case.op, comm.size(), received) / measured.time_us() / 1e3;
        measured.measurements.push(Measurement::new(BUSBW_GBPS, rate, "GB/s"));
    }
    Ok(measured)
}

/// Checks that no rank leaves a barrier while rank `late` is still sleeping before it.
///
/// The check must not rest on estimated clocks, so each rank starts its own timer and then enters a reduction. Rank `late`
/// begins to sleep only after that reduction, by when every timer is running. A correct barrier
/// therefore ends at least `DELAY` after each timer's start.
fn check_barrier(context: &CaseContext, late: usize) -> Result<(), Failure> {
    const DELAY: Duration = Duration::from_millis(10);
    let (comm, start) = (&context.world.comm, Instant::now());
    comm.sum(0.0);
    if comm.rank() == late {
        thread::sleep(DELAY);
    }
    comm.plain_barrier();
    let early = || {
        Failure::wrong(format!("rank {} left a barrier before rank {late} entered it", comm.rank()))
    };
    context.world.agree(if start.elapsed() < DELAY.mul_f64(0.9) { Err(early()) } else { Ok(()) })
}
