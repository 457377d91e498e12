//! When an operation's data is rewritten and checked. That is the same for halos, collectives and
//! messages between two ranks: once before the timing, once after it, and with `data: fresh` around
//! every iteration too.

use halobench_model::Freshness;
use halobench_model::protocol::{Failure, Measured};

use super::context::CaseContext;
use super::queue::Queue;
use crate::measure::Timed;
use crate::memory::Task;
use crate::workloads::mismatch::Mismatch;

/// An operation that moves known data. Its `check_` methods describe the first wrong element.
pub trait Verifiable {
    /// Makes everything that is to be received differ from what the next [`Self::renew`] sends.
    fn poison(&mut self);
    /// Writes new data to send, which differs everywhere from the last. What was received before can
    /// therefore not pass for it.
    fn renew(&mut self);
    /// Lets the same data be sent again, if [`Self::run`] has overwritten it.
    fn restore(&mut self) {}
    /// Runs one iteration, and returns only when it is complete.
    fn run(&mut self);
    /// Makes the results of [`Self::run`] visible to the checks, as passive-target one-sided calls need.
    fn settle(&mut self) {}
    fn check_received(&self) -> Result<(), Mismatch>;
    /// Checks the data that the operation must leave alone, such as what it sent.
    fn check_untouched(&self) -> Result<(), Mismatch>;
}

/// A rank that takes no part has `None`.
impl<V: Verifiable> Verifiable for Option<V> {
    fn poison(&mut self) {
        self.iter_mut().for_each(V::poison);
    }

    fn renew(&mut self) {
        self.iter_mut().for_each(V::renew);
    }

    fn restore(&mut self) {
        self.iter_mut().for_each(V::restore);
    }

    fn run(&mut self) {
        self.iter_mut().for_each(V::run);
    }

    fn settle(&mut self) {
        self.iter_mut().for_each(V::settle);
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        self.iter().try_for_each(V::check_received)
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        self.iter().try_for_each(V::check_untouched)
    }
}

/// The place of a check among a case's calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// The operation's very first, whose time is `first_us`.
    First,
    BeforeTiming,
    /// The check after the timing, which also finds out which transport carries the bytes.
    AfterTiming,
    WithUnevenCounts,
}

impl Call {
    pub fn when(self) -> &'static str {
        match self {
            Self::First | Self::BeforeTiming => "before the timing",
            Self::AfterTiming => "after the timing",
            Self::WithUnevenCounts => "with uneven counts",
        }
    }
}

/// Runs `operation` once on new data, and checks all of its buffers. All ranks must call this.
pub fn verify(
    context: &CaseContext,
    operation: &mut impl Verifiable,
    call: Call,
) -> Result<(), Failure> {
    verify_with(context, operation, call, |operation| match call {
        Call::First => context.timer.first_call(&mut || operation.run()),
        Call::AfterTiming => context.carrier.observe(context.world, || operation.run()),
        Call::BeforeTiming | Call::WithUnevenCounts => operation.run(),
    })
}

fn verify_with<V: Verifiable>(
    context: &CaseContext,
    operation: &mut V,
    call: Call,
    run: impl FnOnce(&mut V),
) -> Result<(), Failure> {
    operation.poison();
    operation.renew();
    run(operation);
    operation.settle();
    context
        .judge(operation.check_received().and_then(|()| operation.check_untouched()), call.when())
}

/// Times queues of `step`, which is one iteration of `operation`. The very queue that is timed is
/// verified before and after. All ranks must call this.
pub fn measure_queued(
    context: &CaseContext,
    operation: &mut impl Verifiable,
    step: Option<Task>,
) -> Result<Measured, Failure> {
    let queue = Queue::to_time(context, &[step.expect("a valid case can be queued")])?;
    verify_with(context, operation, Call::BeforeTiming, |_| queue.run())?;
    let mut measured = context.measure(&mut || queue.run());
    queue.share_out(&mut measured);
    verify_with(context, operation, Call::AfterTiming, |_| queue.run()).map(|()| measured)
}

/// An operation while it is timed.
pub struct Verified<V> {
    pub operation: V,
    data: Freshness,
    /// The first mismatch that this rank has found. The rank keeps iterating, to stay in step with the
    /// others.
    outcome: Result<(), Mismatch>,
}

impl<V: Verifiable> Verified<V> {
    pub fn new(context: &CaseContext, operation: V) -> Self {
        Self { operation, data: context.case.data, outcome: Ok(()) }
    }

    /// Reports what any rank found during the timing, and checks once more. All ranks must call this.
    pub fn finish(mut self, context: &CaseContext) -> Result<V, Failure> {
        context.judge(self.outcome, "during the timing")?;
        verify(context, &mut self.operation, Call::AfterTiming).map(|()| self.operation)
    }
}

/// With fresh data, each iteration writes what it sends and reads what it received, as an application
/// does. Otherwise the data would stay in whichever core's cache the last iteration left it.
impl<V: Verifiable> Timed for Verified<V> {
    fn prepare(&mut self) {
        match self.data {
            Freshness::Fresh => self.operation.renew(),
            Freshness::Static => self.operation.restore(),
        }
    }

    fn run(&mut self) {
        self.operation.run();
    }

    fn check(&mut self) {
        if self.data == Freshness::Fresh {
            self.operation.settle();
            if self.outcome.is_ok() {
                self.outcome = self.operation.check_received();
            }
        }
    }
}
