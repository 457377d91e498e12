//! Takes timing samples. One sample is the slowest rank's time for one iteration. Starting the ranks
//! together, and the work that prepares and checks the iteration, are not part of that time.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use halobench_model::protocol::{Measured, USUAL_SAMPLING};
use halobench_model::{Case, Disturbance, median};

use super::agreed_start::{AgreedStart, Began};
use super::disturbance::CoreWatch;
use crate::transport::clock::monotonic_ns;
use crate::transport::mpi::Comm;

/// A rank that begins late prolongs a sample by at most its delay. The sample counts if that is
/// less than this share of it.
const HARMLESS_LATENESS: f64 = 0.02;
/// Late samples are retried, but only up to this many tries for each required sample, plus `SPARE_TRIES`.
const TRIES_A_SAMPLE: usize = 3;
const SPARE_TRIES: usize = 8;

/// An operation that all ranks can run repeatedly, so that it can be timed.
pub trait Timed {
    /// Untimed work before each iteration.
    fn prepare(&mut self) {}
    /// Runs one iteration, and returns only when it is complete.
    fn run(&mut self);
    /// Untimed work after each iteration, once every rank has finished it.
    fn check(&mut self) {}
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
    /// For secondary figures, such as the times of the phases.
    pub const AUXILIARY: Self = Self::new(3, 3, 50);

    pub const fn new(milliseconds: u64, least: usize, most: usize) -> Self {
        Self { time: Duration::from_millis(milliseconds), least, most }
    }

    /// Returns a budget of exactly `count` iterations if `count` is given, and otherwise this one.
    pub fn unless(self, count: Option<usize>) -> Self {
        count.map_or(self, |count| Self::new(0, count, count))
    }

    /// The warm-up of a case that is then sampled for `sampling`.
    pub fn warmup_of(case: &Case, sampling: Duration) -> Self {
        Self { time: sampling / 4, least: 1, most: 100 }
            .unless(case.warmup.map(|count| count as usize))
    }

    /// With the usual `sampling`, a short operation gets enough samples to have ten beyond their 99th
    /// percentile.
    pub fn timed_of(case: &Case, sampling: Duration) -> Self {
        let most = (1000.0 * sampling.div_duration_f64(USUAL_SAMPLING)) as usize;
        Self { time: sampling, least: 5, most: most.clamp(100, 100_000) }
            .unless(case.iters.map(|count| count.get()))
    }

    /// Calls `iteration` until the budget is used up, the same number of times on every rank. `iteration`
    /// returns whether its sample counts, and all ranks must return the same. All ranks must call this.
    pub fn spend(self, comm: &Comm, mut iteration: impl FnMut() -> bool) {
        let (start, mut tried, mut counted, mut batch) = (Instant::now(), 0, 0, self.least);
        while batch > 0 {
            counted += (0..batch).filter(|_| iteration()).count();
            tried += batch;
            let spent = comm.max(start.elapsed().as_secs_f64());
            let affordable = (self.time.as_secs_f64() - spent) / spent * tried as f64;
            let tries_left = (TRIES_A_SAMPLE * self.least + SPARE_TRIES).saturating_sub(tried);
            let lacking = self.least.saturating_sub(counted).min(tries_left);
            batch = (affordable as usize).min(self.most - counted).max(lacking);
        }
    }
}

/// The times of one iteration, in microseconds.
#[derive(Clone, Copy)]
pub struct Sample {
    pub own_us: f64,
    pub slowest_us: f64,
    /// How long after the agreed time the last rank began.
    late_us: f64,
}

impl Sample {
    fn is_on_time(&self) -> bool {
        self.late_us <= HARMLESS_LATENESS * self.slowest_us
    }
}

/// Keeps the samples that began on time, in their order. If those are fewer than `least`, the ones
/// that were least late make up the number.
fn keep_on_time(samples: &mut Vec<Sample>, least: usize) {
    let mut late = Vec::from_iter(samples.extract_if(.., |sample| !sample.is_on_time()));
    late.sort_by(|a, b| a.late_us.total_cmp(&b.late_us));
    late.truncate(least.saturating_sub(samples.len()));
    samples.append(&mut late);
}

/// Times the iterations of one case. All ranks must call its methods together.
pub struct Timer<'a> {
    pub comm: &'a Comm,
    /// Without it, each sample starts after a barrier.
    agreed_start: Option<&'a RefCell<AgreedStart>>,
    first_us: Cell<f64>,
}

impl<'a> Timer<'a> {
    pub fn new(comm: &'a Comm, agreed_start: Option<&'a RefCell<AgreedStart>>) -> Self {
        Self { comm, agreed_start, first_us: Cell::default() }
    }

    /// Runs one iteration, and returns its times even if it began late.
    pub fn once(&self, operation: &mut impl Timed) -> Sample {
        operation.prepare();
        let Began { reading_ns, late_us } = match self.agreed_start {
            Some(start) => start.borrow_mut().wait(self.comm),
            None => {
                self.comm.barrier();
                Began { reading_ns: monotonic_ns(), late_us: 0.0 }
            }
        };
        operation.run();
        let own_us = (monotonic_ns() - reading_ns) as f64 / 1e3;
        // A rank that went on at once would check its data while others are still being timed, and
        // take memory bandwidth or a shared GPU from them.
        let [slowest_us, late_us] = self.comm.maxima([own_us, late_us]);
        operation.check();
        Sample { own_us, slowest_us, late_us }
    }

    /// Runs an operation for the first time.
    pub fn first_call(&self, operation: &mut impl Timed) {
        self.first_us.set(self.once(operation).slowest_us.max(self.first_us.get()));
    }

    /// The longest of the [first calls](Self::first_call). A case has several if it tries several
    /// techniques or several pairs of ranks, and any of them may have paid for what the others need.
    pub fn first_us(&self) -> f64 {
        self.first_us.get()
    }

    /// Runs iterations that are not measured, and returns their number.
    pub fn warm_up(&self, budget: Budget, operation: &mut impl Timed) -> usize {
        let mut count = 0;
        budget.spend(self.comm, || {
            self.once(operation);
            count += 1;
            true
        });
        count
    }

    pub fn samples(&self, budget: Budget, operation: &mut impl Timed) -> Vec<Sample> {
        let mut samples = Vec::with_capacity(budget.most);
        budget.spend(self.comm, || {
            let sample = self.once(operation);
            samples.push(sample);
            sample.is_on_time()
        });
        keep_on_time(&mut samples, budget.least);
        samples
    }

    pub fn median_us(&self, budget: Budget, operation: &mut impl Timed) -> f64 {
        let samples = self.samples(budget, operation);
        median(&Vec::from_iter(samples.iter().map(|sample| sample.slowest_us)))
    }

    /// Takes the samples of `budget`, and records the largest share of that time that any
    /// rank spent waiting for a core.
    pub fn measure(&self, budget: Budget, operation: &mut impl Timed) -> Measured {
        let watch = CoreWatch::start();
        let samples = self.samples(budget, operation);
        let has_late = samples.iter().any(|sample| !sample.is_on_time());
        Measured {
            core_wait_share: self.comm.max(watch.wait_share()),
            samples_us: samples.iter().map(|sample| sample.slowest_us).collect(),
            own_time_us: Some(median(&Vec::from_iter(samples.iter().map(|sample| sample.own_us)))),
            disturbances: Vec::from_iter(has_late.then_some(Disturbance::LateRanks)),
            ..Measured::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_samples_are_kept_only_to_make_up_the_least_number() {
        let kept = |least| {
            let sample = |(slowest_us, late_us)| Sample { own_us: 0.0, slowest_us, late_us };
            let mut all = [(9.0, 5.0), (4.0, -0.1), (5.0, 1.0), (100.0, 1.0)].map(sample).to_vec();
            keep_on_time(&mut all, least);
            Vec::from_iter(all.iter().map(|sample| sample.slowest_us))
        };
        assert_eq!(kept(1), [4.0, 100.0]);
        assert_eq!(kept(3), [4.0, 100.0, 5.0]);
    }
}
