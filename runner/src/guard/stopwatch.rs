//! Time that has passed while this process could run.

use std::time::{Duration, Instant};

/// Callers look several times a second. A longer gap means that the process was suspended.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// Measures a timeout. It leaves out suspensions, which stop the programs that are waited for too.
pub struct Stopwatch {
    elapsed: Duration,
    last_look: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { elapsed: Duration::ZERO, last_look: Instant::now() }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.elapsed += self.last_look.elapsed().min(LONGEST_GAP);
        self.last_look = Instant::now();
        self.elapsed
    }
}
