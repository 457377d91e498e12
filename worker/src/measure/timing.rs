//! Samples. One sample is the slowest rank's time for one iteration; the barrier that lines the
//! ranks up, and whatever prepares the iteration, stay outside it.

use std::time::{Duration, Instant};

use halobench_model::Case;
use halobench_model::protocol::Measured;

use super::disturbance::CoreWatch;
use crate::transport::mpi::Comm;

/// Something that every rank can do again and again.
pub trait Timed {
    /// Untimed work before each iteration.
    fn prepare(&mut self) {}
    /// One iteration, complete on return.
    fn run(&mut self);
}

impl<F: FnMut()> Timed for F {
    fn run(&mut self) {
        self();
    }
}

/// As many iterations as fit in `time`, within the bounds.
#[derive(Clone, Copy)]
pub struct Budget {
    pub time: Duration,
    pub least: usize,
    pub most: usize,
}

impl Budget {
    pub const WARMUP: Self = Self::new(10, 1, 100);
    pub const TIMED: Self = Self::new(50, 5, 500);
    /// For figures beside the main one: phases, trials and references.
    pub const AUXILIARY: Self = Self::new(10, 3, 100);

    pub const fn new(milliseconds: u64, least: usize, most: usize) -> Self {
        Self { time: Duration::from_millis(milliseconds), least, most }
    }

    /// Exactly `count` iterations if that is given, and else this budget.
    pub fn unless(self, count: Option<usize>) -> Self {
        count.map_or(self, |count| Self::new(0, count, count))
    }

    pub fn warmup_of(case: &Case) -> Self {
        Self::WARMUP.unless(case.warmup.map(|count| count as usize))
    }

    pub fn timed_of(case: &Case) -> Self {
        Self::TIMED.unless(case.iters.map(|count| count.get()))
    }

    /// Collective. Calls `iteration` equally often on every rank.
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

/// This rank's time for one iteration, in microseconds. Collective.
pub fn once(comm: &Comm, operation: &mut impl Timed) -> f64 {
    operation.prepare();
    comm.barrier();
    let start = Instant::now();
    operation.run();
    start.elapsed().as_nanos() as f64 / 1e3
}

/// Collective.
pub fn sample(comm: &Comm, budget: Budget, operation: &mut impl Timed) -> Vec<f64> {
    let mut own = Vec::with_capacity(budget.least.max(budget.most.min(1024)));
    budget.spend(comm, || own.push(once(comm, operation)));
    comm.maxima(&own)
}

/// Collective. Returns how many iterations that took.
pub fn warm_up(comm: &Comm, case: &Case, operation: &mut impl Timed) -> usize {
    let mut count = 0;
    Budget::warmup_of(case).spend(comm, || {
        once(comm, operation);
        count += 1;
    });
    count
}

/// Collective. The samples that `case` asks for, and whether the ranks had their cores meanwhile.
pub fn timed(comm: &Comm, case: &Case, operation: &mut impl Timed) -> Measured {
    let watch = CoreWatch::start();
    let samples_us = sample(comm, Budget::timed_of(case), operation);
    let core_wait_share = comm.max(watch.wait_share());
    Measured { samples_us, core_wait_share, ..Measured::default() }
}

/// Collective. The warm-up, and then the samples.
pub fn measure(comm: &Comm, case: &Case, operation: &mut impl Timed) -> Measured {
    let warmup = warm_up(comm, case, operation);
    Measured { warmup, ..timed(comm, case, operation) }
}
