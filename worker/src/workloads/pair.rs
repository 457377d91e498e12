//! One rank's end of a latency or bandwidth test between two ranks, as the OSU micro-benchmarks
//! define them. One iteration is a batch: some round trips, or a window of messages.

use std::rc::Rc;

use halobench_model::{Dtype, Op};

use super::context::CaseContext;
use super::payload;
use crate::measure::Timed;
use crate::memory::{Buffer, Host, Memory, MemorySpace, StagingBuffer};
use crate::transport::mpi::{Comm, Items, Message, Nonblocking, Transport};

/// The buffers of one end, which serve for one peer after another.
pub struct PairBuffers {
    send: StagingBuffer,
    receive: StagingBuffer,
    acknowledgement: Buffer,
}

pub struct Pair<'a> {
    comm: &'a Comm,
    op: Op,
    /// Whether this end begins each round trip, and is the sender in `bandwidth`.
    first: bool,
    batch: usize,
    send: &'a StagingBuffer,
    receive: &'a StagingBuffer,
    /// The message that is sent, the one that is received, and the acknowledgement of a window.
    messages: [Message; 3],
    window: Nonblocking,
}

/// The number of messages that one iteration's time is divided by.
pub fn messages_in(op: Op, batch: usize) -> f64 {
    (if op == Op::Latency { 2 * batch } else { batch }) as f64
}

impl PairBuffers {
    pub fn new(context: &CaseContext) -> Result<Self, String> {
        let staging = || context.message_buffer(context.case.size.first() as usize);
        Ok(Self {
            send: staging()?,
            receive: staging()?,
            acknowledgement: Host.allocate(4, Memory::Private)?,
        })
    }

    pub fn connect<'a>(
        &'a self,
        comm: &'a Rc<Comm>,
        op: Op,
        peer: usize,
        first: bool,
        batch: usize,
    ) -> Pair<'a> {
        let Self { send, receive, acknowledgement } = self;
        let messages = [(&send.wire, 0), (&receive.wire, 0), (acknowledgement, 1)]
            .map(|(buffer, tag)| Message { items: Items::dense(buffer, Dtype::U8), peer, tag });
        // As in OSU, the messages of a window share one buffer.
        let [sends, receives] = [(0, first), (1, !first)].map(|(index, one_way)| {
            vec![messages[index].clone(); if one_way || op == Op::Bibandwidth { batch } else { 0 }]
        });
        Pair {
            comm,
            op,
            first,
            batch,
            send,
            receive,
            messages,
            window: Nonblocking::new(comm, sends, receives),
        }
    }
}

impl Pair<'_> {
    fn sends(&self) -> bool {
        self.first || self.op != Op::Bandwidth
    }

    fn receives(&self) -> bool {
        !self.first || self.op != Op::Bandwidth
    }

    fn ping_pong(&self) {
        for _ in 0..self.batch {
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
            (0..self.batch).for_each(|_| self.send.push());
            self.send.settle();
        }
        self.window.send();
        self.window.wait();
        if self.receives() {
            (0..self.batch).for_each(|_| self.receive.pull());
            self.receive.settle();
        }
        match (self.op, self.first) {
            (Op::Bandwidth, true) => self.comm.receive(&self.messages[2]),
            (Op::Bandwidth, false) => self.comm.send(&self.messages[2]),
            _ => {}
        }
    }

    /// Runs one iteration with known data, and checks both buffers. Both ends must call this.
    pub fn check(&mut self, space: &dyn MemorySpace, epoch: u64) -> Result<(), String> {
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
