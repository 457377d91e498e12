//! Measures how long a cache line takes to travel between two ranks' cores and back.
//!
//! A hypervisor moves virtual cores between physical ones, which changes the time of an exchange
//! severalfold. This latency tells those states apart. It is measured with a flag in shared memory,
//! so that it does not depend on the MPI library that is being judged.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use halobench_model::median;

use crate::memory::{Buffer, Host, Memory, MemorySpace};
use crate::ranks::World;

/// The result is the median of the batches, so an interrupt during one of them does no harm.
const BATCHES: usize = 9;
const ROUND_TRIPS_A_BATCH: u32 = 32;
/// No new batch begins after this long. Only ranks that are descheduled reach this limit.
const TIME_LIMIT: Duration = Duration::from_millis(2);
const SPINS_BEFORE_YIELD: u32 = 20_000;

/// The values of the flag. The first rank of a pair writes `PING` or `STOP`, and the second answers
/// with `IDLE`.
const IDLE: u64 = 0;
const PING: u64 = 1;
const STOP: u64 = 2;

/// A flag that this rank shares with one other: ranks 0 and 1 of a node form a pair, as do 2 and 3.
pub struct CoreLatencyProbe {
    /// None if this rank has no partner.
    flag: Option<Buffer>,
    is_first: bool,
}

fn await_flag(flag: &AtomicU64, is_awaited: impl Fn(u64) -> bool) -> u64 {
    let mut spins = 0;
    loop {
        match flag.load(Ordering::Acquire) {
            value if is_awaited(value) => return value,
            _ if spins < SPINS_BEFORE_YIELD => spins += 1,
            _ => thread::yield_now(),
        }
    }
}

fn ask(flag: &AtomicU64, request: u64) {
    flag.store(request, Ordering::Release);
    await_flag(flag, |value| value == IDLE);
}

fn answer_until_stopped(flag: &AtomicU64) {
    loop {
        let request = await_flag(flag, |value| value != IDLE);
        flag.store(IDLE, Ordering::Release);
        if request == STOP {
            return;
        }
    }
}

fn round_trip_ns(flag: &AtomicU64) -> f64 {
    // The first round trip waits for the partner to arrive, and is not timed.
    ask(flag, PING);
    let (start, mut batches) = (Instant::now(), Vec::with_capacity(BATCHES));
    while batches.is_empty() || (batches.len() < BATCHES && start.elapsed() < TIME_LIMIT) {
        let batch = Instant::now();
        (0..ROUND_TRIPS_A_BATCH).for_each(|_| ask(flag, PING));
        batches.push(batch.elapsed().as_nanos() as f64 / f64::from(ROUND_TRIPS_A_BATCH));
    }
    ask(flag, STOP);
    median(&batches)
}

impl CoreLatencyProbe {
    /// Returns `None` if no node has two ranks, or if ranks cannot share memory. All ranks must call
    /// this.
    pub fn new(world: &World) -> Option<Self> {
        let (node, partner) = (&world.node, world.node.rank() ^ 1);
        let is_first = node.rank() < partner;
        let share = || {
            let own = Host.allocate(8, Memory::Shared);
            let handle = own.as_ref().map_err(Clone::clone).and_then(Buffer::export);
            let theirs = node.swap_with_peers(&[(partner, 0, 0, handle)]).remove(0);
            if is_first { own } else { Host.import(&theirs?) }
        };
        let flag = world.or_skip((partner < node.size()).then(share).transpose()).ok()?;
        world.comm.any(flag.is_some()).then_some(Self { flag, is_first })
    }

    /// The round trip of the slowest pair, in nanoseconds. All ranks must call this.
    pub fn measure(&self, world: &World) -> f64 {
        let mut own = 0.0;
        match self.flag.as_ref().map(Buffer::counter) {
            Some(flag) if self.is_first => own = round_trip_ns(flag),
            Some(flag) => answer_until_stopped(flag),
            None => {}
        }
        world.comm.max(own).round()
    }
}
