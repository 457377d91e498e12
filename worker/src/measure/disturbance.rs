//! What else used the hardware while a case was measured: another process on a rank's core or GPU,
//! or a scheduler that suspended the job.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use halobench_model::Backend;
use halobench_model::protocol::Measured;
use procfs::process::Process;

use crate::ranks::World;

/// A rank that waited for its core for more of the timing than this has lost it. A competitor
/// that is always busy takes half, and a daemon that wakes now and then far less.
const LOST_CORE_SHARE: f64 = 0.25;
/// One short preemption spoils one sample, which the median ignores however short the timing is.
const HARMLESS_WAIT: Duration = Duration::from_millis(1);

/// Counts the time that this rank spends runnable but not running. Sleeping by choice adds nothing.
pub struct CoreWatch {
    start: Instant,
    waited_before: Duration,
}

/// Zero on a kernel that keeps no scheduler statistics.
fn run_queue_wait() -> Duration {
    let statistics = Process::myself().and_then(|own| own.schedstat());
    Duration::from_nanos(statistics.map_or(0, |statistics| statistics.run_delay))
}

impl CoreWatch {
    pub fn start() -> Self {
        Self { start: Instant::now(), waited_before: run_queue_wait() }
    }

    /// The share of the time since the start that went to waiting for a core.
    pub fn wait_share(&self) -> f64 {
        match run_queue_wait().saturating_sub(self.waited_before) {
            waited if waited <= HARMLESS_WAIT => 0.0,
            waited => waited.div_duration_f64(self.start.elapsed()),
        }
    }
}

/// The cause to store if a rank lost its core during `measured`.
pub fn of_cores(measured: &Measured) -> Option<String> {
    (measured.core_wait_share > LOST_CORE_SHARE)
        .then(|| "ranks lost their cores to another process".into())
}

/// Collective. The cause to store if a rank does not have its GPU to itself.
pub fn of_gpu(world: &World, backend: Backend) -> Option<String> {
    let gpu = world.gpu(backend).ok().filter(|_| backend != Backend::Host)?;
    let ranks = world.node.collect_everywhere(&(gpu.device().uuid.clone(), process::id()));
    let sharers = ranks.iter().filter(|(uuid, _)| *uuid == gpu.device().uuid).count();
    // In a container the driver may list other process numbers than the ranks' own, so the
    // processes are counted as well as recognised.
    let users = gpu.processes();
    let ours = users.iter().filter(|&user| ranks.iter().any(|(_, rank)| rank == user)).count();
    if world.comm.any(users.len() > ours.max(sharers)) {
        return Some("another process uses the GPU".into());
    }
    world.comm.any(sharers > 1).then(|| "ranks share a GPU".into())
}

/// Notices that the job was stopped and has been continued.
pub struct Suspensions(Arc<AtomicBool>);

impl Suspensions {
    pub fn watch() -> Self {
        let continued = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGCONT, Arc::clone(&continued))
            .expect("SIGCONT can be handled");
        Self(continued)
    }

    /// Collective. Whether any rank was continued since the last call.
    pub fn take(&self, world: &World) -> bool {
        world.comm.any(self.0.swap(false, Ordering::Relaxed))
    }
}
