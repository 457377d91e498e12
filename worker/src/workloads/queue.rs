//! Times an operation as modern GPU codes run it: many iterations are queued on a stream, or replayed
//! from a graph, and the host waits once for them all.

use std::rc::Rc;

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Enqueue, Measurement};

use super::context::CaseContext;
use crate::measure::Budget;
use crate::memory::{MemorySpace, Stream, Task};

/// A queue holds as many iterations as take `QUEUE_US` when each is waited for, clamped to `LENGTHS`. Its
/// single wait, of about 10 µs, then adds under 3% even to iterations of 1.5 µs.
const QUEUE_US: f64 = 4000.0;
const LENGTHS: (usize, usize) = (4, 256);

pub struct Queue {
    space: Rc<dyn MemorySpace>,
    work: Task,
    /// The number of iterations.
    pub length: usize,
}

impl Queue {
    /// Makes a queue of `length` iterations that cycles through `steps`. Each step must already have run
    /// once, because a library cannot connect to its peers during graph capture. All ranks must call this.
    pub fn new(context: &CaseContext, steps: &[Task], length: usize) -> Result<Self, Failure> {
        let (space, steps) = (Rc::clone(&context.space), steps.to_vec());
        let all: Task = Rc::new(move || steps.iter().cycle().take(length).for_each(|step| step()));
        let work = match context.case.enqueue {
            Enqueue::Graph => context.world.or_skip(space.graph(all))?,
            _ => all,
        };
        Ok(Self { space, work, length })
    }

    /// Makes the queue for the timed samples. Its length comes from a short trial of the first step, and is
    /// rounded up so that every step runs equally often. All ranks must call this.
    pub fn to_time(context: &CaseContext, steps: &[Task]) -> Result<Self, Failure> {
        let single_us = context.timer.median_us(Budget::AUXILIARY, &mut || {
            steps[0]();
            context.space.sync(Stream::Data);
        });
        let length = ((QUEUE_US / single_us) as usize).clamp(LENGTHS.0, LENGTHS.1);
        Self::new(context, steps, length.next_multiple_of(steps.len()))
    }

    /// Returns when all iterations are complete.
    pub fn run(&self) {
        (self.work)();
        self.space.sync(Stream::Data);
    }

    /// Divides the times of whole queues by their length, and records that length as the metric `queued`.
    pub fn share_out(&self, measured: &mut Measured) {
        let times = measured.samples_us.iter_mut().chain(&mut measured.own_time_us);
        times.for_each(|time| *time /= self.length as f64);
        measured.measurements.push(Measurement::new("queued", self.length as f64, ""));
    }
}
