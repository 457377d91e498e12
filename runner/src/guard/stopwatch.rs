//! A stopwatch for timeouts, which does not count the time that this process spends suspended.

use std::time::{Duration, Instant};

/// Callers read the stopwatch several times a second, so a longer gap between two readings means
/// that the process was suspended. Such a gap counts as only this long.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// Measures elapsed time without suspensions. Suspending a job also stops the programs that the
/// runner waits for, so that time must not count towards their timeout.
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
