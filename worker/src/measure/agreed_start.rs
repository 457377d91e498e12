//! Starts a sample on all ranks at one time of the [`GlobalClock`].
//!
//! A barrier would release the ranks at different times, and the early ones would be charged for
//! waiting on the late ones. That difference depends on the MPI under test, and is as long as a small
//! collective. So a reduction only finds when the last rank was ready. All then wait for a time
//! somewhat after that, by which the reduction should have ended everywhere.

use std::thread;

use super::global_clock::GlobalClock;
use crate::ranks::World;
use crate::transport::clock::monotonic_ns;
use crate::transport::mpi::Comm;

/// The lead, from the last rank's arrival to the agreed start, is twice the time of a slow recent reduction
/// plus this margin.
const LEAD_MARGIN_US: f64 = 1.0;
const RECENT_REDUCTIONS: usize = 16;
/// The lead ignores this many of the slowest reductions, so that one interrupt does not prolong every wait.
const IGNORED_REDUCTIONS: usize = 2;
/// What a reduction is assumed to take until some have been timed.
const PRESUMED_REDUCTION_US: f64 = 20.0;
/// While the start is further away than this, a rank lets MPI progress and other processes run.
/// Either may be what another rank needs in order to finish the reduction.
const SPIN_NS: i64 = 30_000;

/// When this rank began a sample.
pub struct Began {
    pub reading_ns: i64,
    /// How long that was after the agreed time, beyond what the clock can resolve.
    pub late_us: f64,
}

pub struct AgreedStart {
    clock: GlobalClock,
    /// How long the recent reductions took, from the last rank's arrival to the last rank's leaving.
    /// They are the same on every rank.
    reductions_us: [f64; RECENT_REDUCTIONS],
    /// How long the latest reduction took on this rank. The next reduction shares it with the other ranks.
    own_reduction_us: f64,
    /// A rank that polls the clock notices a time within this long.
    resolution_ns: i64,
}

/// The time that a few readings of the clock take.
fn resolution_ns() -> i64 {
    let few_readings = |_| {
        let readings = [(); 5].map(|()| monotonic_ns());
        readings[4] - readings[0]
    };
    (0..100).map(few_readings).min().unwrap_or_default()
}

impl AgreedStart {
    /// All ranks must call this.
    pub fn new(world: &World) -> Self {
        Self {
            clock: GlobalClock::new(world),
            reductions_us: [PRESUMED_REDUCTION_US; RECENT_REDUCTIONS],
            own_reduction_us: PRESUMED_REDUCTION_US,
            resolution_ns: resolution_ns(),
        }
    }

    /// Returns the global time at which the last rank got here. All ranks must call this.
    fn last_ready_us(&mut self, comm: &Comm) -> f64 {
        let now = monotonic_ns();
        let is_stale = f64::from(self.clock.is_stale(now));
        let [ready_us, any_stale, reduction_us] =
            comm.maxima([self.clock.global_us(now), is_stale, self.own_reduction_us]);
        self.reductions_us.rotate_left(1);
        self.reductions_us[RECENT_REDUCTIONS - 1] = reduction_us;
        if any_stale == 0.0 {
            return ready_us;
        }
        self.clock.synchronise();
        comm.max(self.clock.global_us(monotonic_ns()))
    }

    fn lead_us(&self) -> f64 {
        let mut sorted = self.reductions_us;
        sorted.sort_by(|a, b| b.total_cmp(a));
        2.0 * sorted[IGNORED_REDUCTIONS] + LEAD_MARGIN_US
    }

    /// Agrees on a time, and returns at that time or as soon after it as this rank can. All ranks
    /// must call this.
    pub fn wait(&mut self, comm: &Comm) -> Began {
        let (ready_us, lead_us) = (self.last_ready_us(comm), self.lead_us());
        let mut reading_ns = monotonic_ns();
        self.own_reduction_us = (self.clock.global_us(reading_ns) - ready_us).max(0.0);
        let start_ns = reading_ns + (1e3 * (lead_us - self.own_reduction_us)) as i64;
        while reading_ns < start_ns {
            if start_ns - reading_ns > SPIN_NS {
                comm.progress();
                thread::yield_now();
            }
            reading_ns = monotonic_ns();
        }
        Began { reading_ns, late_us: (reading_ns - start_ns - self.resolution_ns) as f64 / 1e3 }
    }
}
