//! The `pattern` workload: an irregular exchange, whose messages the suite lists. In one iteration each rank
//! posts its receives, sends, and waits for both.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Calls, Dtype, Pattern, Transfer, Unavailable};

use super::context::CaseContext;
use super::mismatch::Mismatch;
use super::payload::{Payload, Payloads};
use super::verified::{Call, Verifiable, Verified, verify};
use crate::memory::{Buffer, StagingBuffer};
use crate::transport::mpi::{Items, Message, Nonblocking, Persistent, Transport};

/// What one rank sends, or what it receives. The messages lie end to end, as an application packs them.
struct Direction {
    all: StagingBuffer,
    /// Each message with its index in the pattern.
    parts: Vec<(usize, Transfer, Buffer)>,
}

impl Direction {
    /// `ends` gives a message's rank at this end, and that at the other.
    fn new(
        context: &CaseContext,
        pattern: &Pattern,
        ends: fn(&Transfer) -> [usize; 2],
    ) -> Result<(Self, Vec<Message>), Unavailable> {
        let is_own = |transfer: &Transfer| ends(transfer)[0] == context.world.comm.rank();
        let total: u64 = pattern.0.iter().filter(|own| is_own(own)).map(|own| own.bytes).sum();
        let all = context.message_buffer(total as usize)?;
        let (mut parts, mut messages, mut offset) = (Vec::new(), Vec::new(), 0);
        for (index, (transfer, tag)) in pattern.tagged().enumerate().filter(|own| is_own(&own.1.0))
        {
            let part = all.slice(offset, transfer.bytes as usize);
            let items = Items::dense(&part.wire, Dtype::U8);
            messages.push(Message { items, peer: ends(&transfer)[1], tag: tag as i32 });
            parts.push((index, transfer, part.local));
            offset += transfer.bytes as usize;
        }
        Ok((Self { all, parts }, messages))
    }

    /// Every message has its own data, even among those between the same ranks.
    fn payloads(&self, epoch: u64) -> impl Iterator<Item = (Payload<'static>, Transfer, &Buffer)> {
        self.parts.iter().map(move |&(index, transfer, ref buffer)| {
            (Payload::Message { ends: [index, transfer.to], epoch }, transfer, buffer)
        })
    }
}

struct Exchange<'a> {
    payloads: Payloads<'a>,
    transport: Box<dyn Transport>,
    sent: Direction,
    received: Direction,
    epoch: u64,
}

impl Exchange<'_> {
    fn write(&self, direction: &Direction) {
        for (payload, _, buffer) in direction.payloads(self.epoch) {
            self.payloads.write(payload, buffer);
        }
    }

    fn check(&self, direction: &Direction) -> Result<(), Mismatch> {
        direction.payloads(self.epoch).try_for_each(|(payload, transfer, buffer)| {
            let Transfer { from, to, bytes } = transfer;
            self.payloads.check(payload, buffer, 0).map_err(|Mismatch(fault)| {
                Mismatch(format!("in the {bytes} bytes from rank {from} to {to}, {fault}"))
            })
        })
    }
}

impl Verifiable for Exchange<'_> {
    /// Writes the current epoch's messages, which differ in every byte from those that `renew` makes next.
    fn poison(&mut self) {
        self.write(&self.received);
    }

    fn renew(&mut self) {
        self.epoch += 1;
        self.write(&self.sent);
    }

    fn run(&mut self) {
        self.transport.expect();
        if !self.sent.parts.is_empty() {
            self.sent.all.push();
            self.sent.all.settle();
        }
        self.transport.send();
        self.transport.wait();
        if !self.received.parts.is_empty() {
            self.received.all.pull();
            self.received.all.settle();
        }
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        self.check(&self.received)
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        self.check(&self.sent)
    }
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let CaseContext { world, case, options, .. } = *context;
    let pattern = case.messages.get().and_then(|name| options.patterns.get(name));
    let pattern = pattern.ok_or_else(|| Failure::skipped("a pattern comes from a suite"))?;
    let (sent, sends) =
        world.or_skip(Direction::new(context, pattern, |own| [own.from, own.to]))?;
    let (received, receives) =
        world.or_skip(Direction::new(context, pattern, |own| [own.to, own.from]))?;
    let is_idle = sends.is_empty() && receives.is_empty();
    let transport: Box<dyn Transport> = match case.calls {
        Calls::Plain => Box::new(Nonblocking::new(&world.comm, sends, receives)),
        Calls::Persistent => Box::new(Persistent::new(&world.comm, sends, receives)),
    };
    let payloads = context.payloads(Dtype::U8);
    let mut exchange = Exchange { payloads, transport, sent, received, epoch: 0 };
    verify(context, &mut exchange, Call::First)?;
    let mut verified = Verified::new(context, exchange);
    let mut measured = context.measure(&mut verified);
    verified.finish(context)?;
    measured.own_time_us.take_if(|_| is_idle);
    Ok(measured)
}
