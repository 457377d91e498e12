//! Detects what may have disturbed a measurement: another process on a rank's core or GPU, or a
//! scheduler that suspended the job.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use halobench_model::protocol::Measured;
use halobench_model::{Backend, Disturbance};
use procfs::process::Process;

use crate::ranks::World;

/// A measurement is disturbed if a rank spent more than this share of it waiting for a core. A
/// competing process that is always busy takes half of the time, and a daemon that wakes now and
/// then takes far less.
const LOST_CORE_SHARE: f64 = 0.25;
/// A total wait up to this long is ignored, even if it is a large share of a short measurement. One
/// short preemption spoils only one sample, which does not move the median.
const HARMLESS_WAIT: Duration = Duration::from_millis(1);

/// Measures how long this rank is runnable but waiting for a core. Time in which the rank sleeps by
/// choice does not count.
pub struct CoreWatch {
    start: Instant,
    waited_before: Duration,
}

/// The total time that this process has waited in the kernel's run queue, or zero if the kernel
/// keeps no scheduler statistics.
fn run_queue_wait() -> Duration {
    let statistics = Process::myself().and_then(|own| own.schedstat());
    Duration::from_nanos(statistics.map_or(0, |statistics| statistics.run_delay))
}

impl CoreWatch {
    pub fn start() -> Self {
        Self { start: Instant::now(), waited_before: run_queue_wait() }
    }

    /// The fraction of the time since [`Self::start`] that this rank spent waiting for a core.
    pub fn wait_share(&self) -> f64 {
        match run_queue_wait().saturating_sub(self.waited_before) {
            waited if waited <= HARMLESS_WAIT => 0.0,
            waited => waited.div_duration_f64(self.start.elapsed()),
        }
    }
}

/// The disturbance if a rank spent too much of `measured` waiting for a core.
pub fn of_cores(measured: &Measured) -> Option<Disturbance> {
    let lost = (measured.core_wait_share > LOST_CORE_SHARE).then_some(Disturbance::LostCores);
    let slowest = measured.core_latencies_ns.map(|(before, after)| before.max(after));
    lost.or(slowest.and_then(Disturbance::of_core_latency))
}

/// The disturbance if any rank shares its GPU with another rank or another process. All
/// ranks must call this.
pub fn of_gpu(world: &World, backend: Backend) -> Option<Disturbance> {
    let gpu = world.gpu(backend).ok().filter(|_| backend != Backend::Host)?;
    let ranks = world.node.allgather_values(&(gpu.device().identity(), process::id()));
    let sharers = ranks.iter().filter(|(other, _)| *other == gpu.device().identity()).count();
    // In a container the driver may list other PIDs than the ones that the ranks see. A foreign
    // process is therefore assumed only if the driver lists more processes than we recognise by
    // PID, and also more than there are ranks on this GPU.
    let users = gpu.processes();
    let ours = users.iter().filter(|&user| ranks.iter().any(|(_, rank)| rank == user)).count();
    if world.comm.any(users.len() > ours.max(sharers)) {
        return Some(Disturbance::BusyGpu);
    }
    world.comm.any(sharers > 1).then_some(Disturbance::SharedGpu)
}

/// Detects that the job was suspended and then resumed, by catching `SIGCONT`.
pub struct Suspensions(Arc<AtomicBool>);

impl Suspensions {
    pub fn watch() -> Self {
        let continued = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGCONT, Arc::clone(&continued))
            .expect("SIGCONT can be handled");
        Self(continued)
    }

    /// Returns whether any rank was resumed since the last call. All ranks must call this.
    pub fn take(&self, world: &World) -> bool {
        world.comm.any(self.0.swap(false, Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_latency_of_milliseconds_is_a_disturbance_though_no_rank_waited() {
        let of = |latencies| {
            of_cores(&Measured { core_latencies_ns: Some(latencies), ..Measured::default() })
        };
        assert_eq!(of((110.0, 900.0)), None);
        assert!([(9e6, 9e6), (110.0, 9e6), (9e6, 110.0)].map(of).iter().all(Option::is_some));
    }
}
