//! Takes timing samples. One sample is the slowest rank's time for one iteration. The barrier
//! before the iteration, and the work that prepares it, are not part of that time.

use std::time::{Duration, Instant};

use halobench_model::protocol::Measured;
use halobench_model::{Case, median};

use super::disturbance::CoreWatch;
use crate::transport::mpi::Comm;

/// An operation that all ranks can run repeatedly, so that it can be timed.
pub trait Timed {
    /// Untimed work before each iteration.
    fn prepare(&mut self) {}
    /// Runs one iteration, and returns only when it is complete.
    fn run(&mut self);
}

impl<F: FnMut()> Timed for F {
    fn run(&mut self) {
        self();
    }
}

/// How many iterations to run: as many as fit in `time`, but at least `least` and at most `most`.
#[derive(Clone, Copy)]
pub struct Budget {
    pub time: Duration,
    pub least: usize,
    pub most: usize,
}

impl Budget {
    pub const WARMUP: Self = Self::new(10, 1, 100);
    pub const TIMED: Self = Self::new(50, 5, 500);
    /// For secondary figures, such as the times of the phases.
    pub const AUXILIARY: Self = Self::new(3, 3, 50);

    pub const fn new(milliseconds: u64, least: usize, most: usize) -> Self {
        Self { time: Duration::from_millis(milliseconds), least, most }
    }

    /// Returns a budget of exactly `count` iterations if `count` is given, and otherwise this one.
    pub fn unless(self, count: Option<usize>) -> Self {
        count.map_or(self, |count| Self::new(0, count, count))
    }

    pub fn warmup_of(case: &Case) -> Self {
        Self::WARMUP.unless(case.warmup.map(|count| count as usize))
    }

    pub fn timed_of(case: &Case) -> Self {
        Self::TIMED.unless(case.iters.map(|count| count.get()))
    }

    /// Calls `iteration` until the budget is used up, the same number of times on every rank. All
    /// ranks must call this.
    pub fn spend(self, comm: &Comm, mut iteration: impl FnMut()) {
        let (start, mut done, mut batch) = (Instant::now(), 0, self.least);
        while batch > 0 {
            (0..batch).for_each(|_| iteration());
            done += batch;
            let spent = comm.max(start.elapsed().as_secs_f64());
            let affordable = (self.time.as_secs_f64() - spent) / spent * done as f64;
            batch = (affordable as usize).min(self.most - done);
        }
    }
}

/// Runs one iteration after a barrier, and returns this rank's time in microseconds. All ranks must
/// call this.
pub fn once(comm: &Comm, operation: &mut impl Timed) -> f64 {
    operation.prepare();
    comm.barrier();
    let start = Instant::now();
    operation.run();
    start.elapsed().as_nanos() as f64 / 1e3
}

/// Returns this rank's time for each iteration, in microseconds. All ranks must call this.
pub fn own_samples(comm: &Comm, budget: Budget, operation: &mut impl Timed) -> Vec<f64> {
    let mut own = Vec::with_capacity(budget.least.max(budget.most.min(1024)));
    budget.spend(comm, || own.push(once(comm, operation)));
    own
}

/// Returns the slowest rank's time for each iteration, in microseconds. All ranks must call this.
pub fn sample(comm: &Comm, budget: Budget, operation: &mut impl Timed) -> Vec<f64> {
    comm.maxima(&own_samples(comm, budget, operation))
}

/// Runs the warm-up of `case`, and returns its number of iterations. All ranks must call this.
pub fn warm_up(comm: &Comm, case: &Case, operation: &mut impl Timed) -> usize {
    let mut count = 0;
    Budget::warmup_of(case).spend(comm, || {
        once(comm, operation);
        count += 1;
    });
    count
}

/// Takes the samples that `case` asks for, and records the largest share of that time that any rank
/// spent waiting for a core. All ranks must call this.
pub fn timed(comm: &Comm, case: &Case, operation: &mut impl Timed) -> Measured {
    let watch = CoreWatch::start();
    let own = own_samples(comm, Budget::timed_of(case), operation);
    let core_wait_share = comm.max(watch.wait_share());
    Measured {
        samples_us: comm.maxima(&own),
        own_time_us: Some(median(&own)),
        core_wait_share,
        ..Measured::default()
    }
}
