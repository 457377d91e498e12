//! Splits an exchange into phases, such as pack, transfer and unpack.
//!
//! So that the samples are not disturbed, phases are timed only in a separate pass (see
//! [`breakdown`]), and are reported to a profiler only if one is attached.

use std::ffi::CStr;
use std::time::Instant;

use halobench_model::{Measurement, median};

use super::Budget;
use crate::memory::{PROFILER, Profiler};
use crate::transport::mpi::Comm;

#[derive(Clone, Copy)]
pub enum Phase {
    Pack,
    Transfer,
    Unpack,
    Compute,
}

const NAMES: [&CStr; 4] = [c"pack", c"transfer", c"unpack", c"compute"];

/// Tracks which phase an exchange is in. Methods call [`Self::begin`] at each change of phase.
pub struct Phases {
    profiler: Option<&'static Profiler>,
    /// The microseconds spent in each phase, or `None` if the phases are not being timed.
    totals: Option<[f64; NAMES.len()]>,
    current: Option<(Phase, Instant)>,
}

impl Phases {
    /// A tracker that adds up no times. It still reports the phases to a profiler, if one is
    /// attached.
    pub fn unclocked() -> Self {
        Self { profiler: PROFILER.as_ref(), totals: None, current: None }
    }

    /// Whether the phases are being timed. Work that is only queued must then be waited for in its
    /// own phase.
    pub fn is_clocked(&self) -> bool {
        self.totals.is_some()
    }

    /// Ends the current phase and begins the next.
    #[inline]
    pub fn begin(&mut self, phase: Phase) {
        if self.totals.is_some() || self.profiler.is_some() {
            self.end();
            self.profiler.inspect(|profiler| profiler.push(NAMES[phase as usize]));
            self.current = Some((phase, Instant::now()));
        }
    }

    #[inline]
    pub fn end(&mut self) {
        if let Some((phase, since)) = self.current.take() {
            self.profiler.inspect(|profiler| profiler.pop());
            if let Some(totals) = &mut self.totals {
                totals[phase as usize] += since.elapsed().as_nanos() as f64 / 1e3;
            }
        }
    }
}

/// Runs `iteration` repeatedly to measure `pack_us`, `transfer_us` and `unpack_us`. Each is the
/// median, over the iterations, of the slowest rank's time in that phase. The result is empty for a
/// method that does not pack.
///
/// All ranks must call this, and `iteration` must start them together.
pub fn breakdown(comm: &Comm, mut iteration: impl FnMut(&mut Phases)) -> Vec<Measurement> {
    let mut times = Vec::new();
    Budget::AUXILIARY.spend(comm, || {
        let mut phases = Phases { totals: Some([0.0; NAMES.len()]), ..Phases::unclocked() };
        iteration(&mut phases);
        times.extend(phases.totals.into_iter().flatten());
        true
    });
    let times = comm.maxima(times);
    let metric = |phase: Phase| {
        let own: Vec<f64> =
            times.iter().copied().skip(phase as usize).step_by(NAMES.len()).collect();
        let metric = format!("{}_us", NAMES[phase as usize].to_string_lossy());
        Measurement::new(metric, median(&own), "us")
    };
    let metrics = [Phase::Pack, Phase::Transfer, Phase::Unpack].map(metric);
    if metrics[0].value > 0.0 { metrics.into() } else { Vec::new() }
}
