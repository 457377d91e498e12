//! The `p2p` workload: latency and bandwidth between the first and the last rank, as the OSU
//! micro-benchmarks define them.
//!
//! One iteration is a batch of messages, and a sample is the time per message: half a round trip
//! for latency, and the batch's time divided by [`WINDOW`] for bandwidth.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Dtype, Op};

use super::context::CaseContext;
use super::payload;
use crate::measure::Timed;
use crate::memory::{Host, Memory, MemorySpace, StagingBuffer};
use crate::transport::mpi::{Comm, Items, Message, Nonblocking, Transport};

/// Messages in flight at once in a bandwidth test.
const WINDOW: usize = 64;
/// With messages up to this size, a latency batch needs many round trips to outweigh the cost of
/// reading the clock and the skew with which ranks leave the barrier.
const SMALL_BYTES: usize = 8192;

/// This rank's end of the connection between the first and the last rank.
struct Pair<'a> {
    comm: &'a Comm,
    op: Op,
    /// Whether this is rank 0, which begins each round trip and is the sender in `bandwidth`.
    first: bool,
    round_trips: usize,
    send: StagingBuffer,
    receive: StagingBuffer,
    /// The message that is sent, the one that is received, and the acknowledgement of a window.
    messages: [Message; 3],
    window: Nonblocking,
}

impl<'a> Pair<'a> {
    fn new(context: &'a CaseContext, peer: usize) -> Result<Self, String> {
        let (comm, op, bytes) =
            (&context.world.comm, context.case.op, context.case.size.first() as usize);
        let staging = || context.message_buffer(bytes);
        let (send, receive, ack) = (staging()?, staging()?, Host.allocate(4, Memory::Private)?);
        let messages = [(&send.wire, 0), (&receive.wire, 0), (&ack, 1)]
            .map(|(buffer, tag)| Message { items: Items::dense(buffer, Dtype::U8), peer, tag });
        let first = comm.rank() == 0;
        // As in OSU, the messages of a window share one buffer.
        let [sends, receives] = [(0, first), (1, !first)].map(|(index, one_way)| {
            vec![messages[index].clone(); if one_way || op == Op::Bibandwidth { WINDOW } else { 0 }]
        });
        Ok(Self {
            comm,
            op,
            first,
            round_trips: round_trips(bytes),
            send,
            receive,
            messages,
            window: Nonblocking::new(comm, sends, receives),
        })
    }

    fn sends(&self) -> bool {
        self.first || self.op != Op::Bandwidth
    }

    fn receives(&self) -> bool {
        !self.first || self.op != Op::Bandwidth
    }

    fn ping_pong(&self) {
        for _ in 0..self.round_trips {
            for outward in [self.first, !self.first] {
                if outward {
                    self.send.push();
                    self.send.settle();
                    self.comm.send(&self.messages[0]);
                } else {
                    self.comm.receive(&self.messages[1]);
                    self.receive.pull();
                    self.receive.settle();
                }
            }
        }
    }

    fn stream(&mut self) {
        self.window.expect();
        if self.sends() {
            (0..WINDOW).for_each(|_| self.send.push());
            self.send.settle();
        }
        self.window.send();
        self.window.wait();
        if self.receives() {
            (0..WINDOW).for_each(|_| self.receive.pull());
            self.receive.settle();
        }
        match (self.op, self.first) {
            (Op::Bandwidth, true) => self.comm.receive(&self.messages[2]),
            (Op::Bandwidth, false) => self.comm.send(&self.messages[2]),
            _ => {}
        }
    }

    fn check(&mut self, space: &dyn MemorySpace, epoch: u64) -> Result<(), String> {
        let (rank, peer) = (self.comm.rank(), self.messages[0].peer);
        let [sent, expected] = [[rank, peer], [peer, rank]]
            .map(|ends| payload::message(Dtype::U8, self.send.local.bytes(), ends, epoch));
        let poison = payload::poison(&expected);
        space.upload(&sent, &self.send.local);
        space.upload(&poison, &self.receive.local);
        self.run();
        let expected = if self.receives() { expected } else { poison };
        payload::compare(Dtype::U8, rank, &expected, &space.download(&self.receive.local))?;
        payload::compare(Dtype::U8, rank, &sent, &space.download(&self.send.local))
    }
}

impl Timed for Pair<'_> {
    fn run(&mut self) {
        if self.op == Op::Latency { self.ping_pong() } else { self.stream() }
    }
}

fn round_trips(bytes: usize) -> usize {
    if bytes <= SMALL_BYTES { 64 } else { 8 }
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let CaseContext { world, case, .. } = *context;
    let (rank, last) = (world.comm.rank(), world.comm.size() - 1);
    let pair = (rank == 0 || rank == last).then(|| Pair::new(context, last - rank));
    let mut pair = world.or_skip(pair.transpose())?;
    let check = |pair: &mut Option<Pair>, epoch, when: &str| {
        let outcome = pair.as_mut().map_or(Ok(()), |pair| pair.check(&*context.space, epoch));
        world.agree(outcome.map_err(|fault| Failure::wrong(format!("{when}, {fault}"))))
    };
    check(&mut pair, 1, "before the timing")?;
    let mut measured = context.measure(&mut || pair.iter_mut().for_each(Pair::run));
    check(&mut pair, 2, "after the timing")?;

    let messages = match case.op {
        Op::Latency => 2 * round_trips(case.size.first() as usize),
        _ => WINDOW,
    };
    measured.samples_us.iter_mut().for_each(|sample| *sample /= messages as f64);
    Ok(measured)
}
