//! The `collective` workload: the time of one collective operation.
//!
//! `size` is the size of one rank's message. In the operations with uneven counts, such as
//! `gatherv`, it is the smallest message, and the others are up to twice as large.

mod layout;
mod operations;

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{BUSBW_GBPS, Measurement, Op};
use layout::{Layout, Piece, bus_bytes, runs};
use operations::Operation;

use super::context::CaseContext;
use super::payload;
use super::payload::Reduction;
use crate::measure::Timed;
use crate::memory::{Buffer, Memory, StagingBuffer, Stream};

struct Collective<'a> {
    context: &'a CaseContext<'a>,
    layout: Layout,
    send: StagingBuffer,
    receive: StagingBuffer,
    /// The part of `send` or `receive` that holds this rank's contribution.
    outgoing: StagingBuffer,
    /// Whether `receive` is copied back from its staging buffer. The root of a broadcast skips
    /// that.
    receives: bool,
    /// A copy of a reduction's operands, because the in-place reduction overwrites them.
    operands: Option<Buffer>,
    operation: Operation,
}

impl<'a> Collective<'a> {
    fn new(context: &'a CaseContext) -> Result<Self, String> {
        let (case, comm) = (context.case, &context.world.comm);
        let (op, dtype, root) = (case.op, case.dtype, comm.rank() == 0);
        let layout =
            Layout::of(op, comm.rank(), comm.size(), case.size.first() as usize / dtype.bytes());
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
        let operands = (op == Op::Allreduce)
            .then(|| context.memory.allocate(receive.local.bytes(), Memory::Private));
        let receives = !(op == Op::Bcast && root);
        Ok(Self {
            context,
            layout,
            send,
            receive,
            outgoing,
            receives,
            operands: operands.transpose()?,
            operation,
        })
    }

    /// Runs the operation once on new values and checks the result. The rest of the receive buffer
    /// is poisoned first, so that an element that never arrives is noticed. All ranks must call
    /// this.
    fn check(&mut self, epoch: u64, when: &str) -> Result<(), Failure> {
        let CaseContext { world, case, space, .. } = self.context;
        let (rank, dtype) = (world.comm.rank(), case.dtype);
        let contents = |pieces: &[Piece]| -> Vec<u8> {
            let each = |piece: &Piece| {
                payload::message(dtype, piece.count, [piece.source, piece.target], epoch)
            };
            pieces.iter().map(each).collect::<Vec<_>>().concat()
        };
        let reduction = Reduction { dtype, reduce: case.reduce, ranks: world.comm.size(), epoch };
        let own = self.layout.own.map(|own| Piece { source: rank, ..self.layout.receive[own] });
        let (contribution, expected) = match own {
            Some(own) if case.op == Op::Allreduce => {
                (reduction.operands(rank, own.count), reduction.result(own.count))
            }
            Some(own) => (contents(&[own]), contents(&self.layout.receive)),
            None => (contents(&self.layout.send), contents(&self.layout.receive)),
        };
        space.upload(&payload::poison(&expected), &self.receive.local);
        space.upload(&contribution, &self.outgoing.local);
        self.operands.iter().for_each(|operands| space.upload(&contribution, operands));
        self.run();

        let mut outcome =
            payload::compare(dtype, rank, &expected, &space.download(&self.receive.local));
        if own.is_none() {
            let sent = space.download(&self.send.local);
            outcome = outcome.and(payload::compare(dtype, rank, &contribution, &sent));
        }
        world.agree(outcome.map_err(|fault| Failure::wrong(format!("{when}, {fault}"))))
    }
}

impl Timed for Collective<'_> {
    /// Restores a reduction's operands. Reducing the previous results again and again would
    /// overflow.
    fn prepare(&mut self) {
        if let Some(operands) = &self.operands {
            self.context.space.transfer(operands, &self.receive.local);
            self.context.space.sync(Stream::Data);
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
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let comm = &context.world.comm;
    if context.case.op == Op::Barrier {
        check_barrier(context, 0)?;
        let measured = context.measure(&mut || comm.plain_barrier());
        return check_barrier(context, comm.size() - 1).map(|()| measured);
    }
    let mut collective = context.world.or_skip(Collective::new(context))?;
    collective.check(1, "before the timing")?;
    let mut measured = context.measure(&mut collective);
    collective.check(2, "after the timing")?;
    let received = comm.max(collective.receive.local.bytes() as f64);
    if comm.size() > 1 {
        let rate = bus_bytes(context.case.op, comm.size(), received) / measured.time_us() / 1e3;
        measured.measurements.push(Measurement::new(BUSBW_GBPS, rate, "GB/s"));
    }
    Ok(measured)
}

/// Checks that no rank leaves a barrier while rank `late` is still sleeping before it.
///
/// The ranks share no clock, so each starts its own timer and then enters a reduction. Rank `late`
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
