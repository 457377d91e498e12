//! The one-sided operations of `p2p`, as the OSU micro-benchmarks define them.
//!
//! Under a passive synchronisation only the first rank makes calls. Under an active one a latency is
//! half a round trip, in which the two ends take turns.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Access, Dtype, Traversal, WindowCreation};

use super::context::CaseContext;
use super::mismatch::Mismatch;
use super::payload::{Payload, Payloads, scramble};
use super::verified::{Call, Verifiable, Verified, verify};
use crate::memory::Buffer;
use crate::ranks::capacity;
use crate::transport::mpi::{OneSided, Transfer, Window};

/// The bytes that atomic calls work on repeat after this many, which is a prime.
const PERIOD: usize = 251;

/// What the buffers of an origin and of its target hold in one iteration.
#[derive(Clone, Copy)]
enum Content {
    Operand,
    Before,
    After,
    Fetched,
}

/// One period of `content` for an atomic `access` that hits each place `hits` times. No byte passes
/// 255 in 64 hits, so that the sums are the same in any width, and none depends on overflow.
fn atomic_bytes(access: Access, content: Content, hits: usize, seed: u64) -> Vec<u8> {
    let byte = |index| {
        let random = scramble(index as u64);
        let (before, operand) = (4 + (random % 60 + seed) % 60, 1 + (random >> 32) % 3);
        let after = |hits: usize| match access {
            Access::CompareAndSwap if hits > 0 => operand,
            _ => before + hits as u64 * operand,
        };
        let value = match content {
            Content::Operand => operand,
            Content::Before => before,
            Content::After => after(hits),
            Content::Fetched => after(hits - 1),
        };
        u8::try_from(value).expect("a batch has at most 64 calls")
    };
    (0..PERIOD).map(byte).collect()
}

struct End<'a> {
    link: OneSided,
    payloads: Payloads<'a>,
    peer: usize,
    what: (Traversal, Access),
    is_first: bool,
    /// Whether each end is both an origin and a target.
    is_mutual: bool,
    /// One transfer for each slot of the window. A batch with more calls than slots cycles through them.
    transfers: Vec<Transfer>,
    /// The whole buffers that the transfers are slices of: the operands, the fetched data and the compare
    /// values.
    buffers: [Buffer; 3],
    batch: usize,
    /// Counts how often the data was rewritten.
    epoch: u64,
}

impl<'a> End<'a> {
    /// An idle rank gets `None`. All ranks must call this.
    fn new(
        context: &'a CaseContext,
        what: (Traversal, Access),
        is_mutual: bool,
    ) -> Result<Option<Self>, Failure> {
        let CaseContext { world, case, .. } = *context;
        let (rank, size, slots) = (world.comm.rank(), case.size.first() as usize, case.p2p_slots());
        let peer = case.p2p_peer(rank);
        let (comm, bytes) =
            (world.comm.split(usize::from(peer.is_none())), peer.map_or(0, |_| slots * size));
        let allocate = || world.or_skip(context.memory.allocate_messages(bytes));
        // A buffer that the call does not use gets no memory of its own.
        let operands = allocate()?;
        let fetched = if matches!(what.1, Access::Put | Access::Get | Access::Accumulate) {
            operands.clone()
        } else {
            allocate()?
        };
        let expected =
            if what.1 == Access::CompareAndSwap { allocate()? } else { operands.clone() };
        let window = match case.window_creation {
            WindowCreation::Allocate => {
                capacity::check_shared_memory(world, bytes)?;
                peer.map(|_| Window::allocate(&comm, bytes))
            }
            WindowCreation::Create => {
                let memory = allocate()?;
                peer.map(|_| Window::over(&comm, &memory))
            }
        };
        let Some((window, peer)) = world.or_skip_leaking(window.transpose())?.zip(peer) else {
            return Ok(None);
        };
        let transfer = |slot| {
            let [operand, fetched, expected] =
                [&operands, &fetched, &expected].map(|all| all.slice(slot * size, size));
            Transfer { offset: slot * size, operand, fetched, expected }
        };
        Ok(Some(Self {
            link: OneSided::new(comm, window, case.synchronization, rank < peer || is_mutual),
            payloads: context.payloads(Dtype::U8),
            peer,
            what,
            is_first: rank < peer,
            is_mutual,
            transfers: (0..slots).map(transfer).collect(),
            buffers: [operands, fetched, expected],
            batch: 1,
            epoch: 0,
        }))
    }

    fn is_origin(&self) -> bool {
        self.is_first || self.is_mutual
    }

    fn is_target(&self) -> bool {
        !self.is_first || self.is_mutual
    }

    /// Calls `visit` with `content` of the calls that `origin` makes, and with the part of `buffer` that a batch uses.
    fn with<T>(
        &self,
        origin: usize,
        content: Content,
        buffer: &Buffer,
        visit: impl FnOnce(Payload, &Buffer) -> T,
    ) -> T {
        let used = self.batch.min(self.transfers.len());
        let (part, epoch) = (buffer.slice(0, used * self.transfers[0].operand.bytes()), self.epoch);
        match self.what.1 {
            Access::Put | Access::Get => {
                visit(Payload::Message { ends: [origin, 0], epoch }, &part)
            }
            atomic => {
                let period =
                    atomic_bytes(atomic, content, self.batch / used, epoch + origin as u64);
                visit(Payload::Periodic { period: &period, first: 0 }, &part)
            }
        }
    }

    fn write(&self, origin: usize, content: Content, buffer: &Buffer) {
        self.with(origin, content, buffer, |payload, part| self.payloads.write(payload, part));
    }

    fn check(
        &self,
        origin: usize,
        content: Content,
        buffer: &Buffer,
        name: &str,
    ) -> Result<(), Mismatch> {
        let outcome = self
            .with(origin, content, buffer, |payload, part| self.payloads.check(payload, part, 0));
        outcome.map_err(|fault| Mismatch(format!("in {name}, {}", fault.0)))
    }
}

impl Verifiable for End<'_> {
    /// Fills the destinations with data that differs in every byte from what the next epoch delivers.
    fn poison(&mut self) {
        self.link.publish();
        let (rank, [_, fetched, _]) = (self.payloads.rank, &self.buffers);
        match self.what.1 {
            Access::Put => self.write(self.peer, Content::After, self.link.memory()),
            Access::Get => self.write(rank, Content::Fetched, fetched),
            Access::Accumulate => {}
            _ => self.payloads.write(Payload::Periodic { period: &[0; PERIOD], first: 0 }, fetched),
        }
    }

    fn renew(&mut self) {
        self.epoch += 1;
        let (rank, access, [operands, _, expected]) =
            (self.payloads.rank, self.what.1, &self.buffers);
        if self.is_origin() && access != Access::Get {
            self.write(rank, Content::Operand, operands);
        }
        if self.is_origin() && access == Access::CompareAndSwap {
            self.write(rank, Content::Before, expected);
        }
        if self.is_target() && access != Access::Put {
            self.write(self.peer, Content::Before, self.link.memory());
        }
        self.link.publish();
    }

    fn run(&mut self) {
        let (link, (traversal, access)) = (&self.link, self.what);
        let epoch = |transfers, is_origin| {
            if is_origin {
                link.access(access, transfers)
            } else {
                link.expose(|| ())
            }
            link.fence();
        };
        if traversal == Traversal::OneByOne {
            for transfer in self.transfers.chunks(1).cycle().take(self.batch) {
                link.fence();
                epoch(transfer, self.is_first);
                if self.is_mutual {
                    epoch(transfer, !self.is_first);
                }
            }
            return;
        }
        let transfers = &self.transfers[..self.batch];
        link.fence();
        if self.is_mutual {
            link.expose(|| epoch(transfers, true));
        } else {
            epoch(transfers, self.is_first);
        }
    }

    fn settle(&mut self) {
        self.link.publish();
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        let access = self.what.1;
        if self.is_origin() && !matches!(access, Access::Put | Access::Accumulate) {
            self.check(self.payloads.rank, Content::Fetched, &self.buffers[1], "what was fetched")?;
        }
        if self.is_target() && access != Access::Get {
            self.check(self.peer, Content::After, self.link.memory(), "the window")?;
        }
        Ok(())
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        match self.what.1 {
            Access::Get if self.is_target() => {
                self.check(self.peer, Content::Before, self.link.memory(), "the window")
            }
            access if access != Access::Get && self.is_origin() => {
                self.check(self.payloads.rank, Content::Operand, &self.buffers[0], "what was sent")
            }
            _ => Ok(()),
        }
    }
}

/// Returns the times of whole batches, and the number of calls to divide each time by.
pub fn measure(
    context: &CaseContext,
    traversal: Traversal,
    access: Access,
) -> Result<(Measured, f64), Failure> {
    let (case, batch) = (context.case, context.case.p2p_batch());
    let takes_turns = traversal == Traversal::OneByOne && case.synchronization.is_active();
    let mut end =
        End::new(context, (traversal, access), takes_turns || traversal == Traversal::BothWays)?;
    verify(context, &mut end, Call::First)?;
    end.iter_mut().for_each(|end| end.batch = batch);
    verify(context, &mut end, Call::BeforeTiming)?;
    let mut verified = Verified::new(context, end);
    let measured = context.measure(&mut verified);
    verified.finish(context)?;
    Ok((measured, (if takes_turns { 2 * batch } else { batch }) as f64))
}
