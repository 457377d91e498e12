//! Estimates the autocorrelation of the nightly noise. The stronger it is, the more the variance of
//! differences over `LAG` nights exceeds that of differences over one night.

use std::collections::VecDeque;

use halobench_model::median;
use itertools::Itertools;

use super::levels::{FREEDOM_A_NIGHT, trimmed_variance};

pub const LAG: usize = 4;
const MAX_CORRELATION: f64 = 0.9;
/// The most changes, of all points together, that are kept.
pub const MAX_CHANGES: usize = 40_000;

#[derive(Default)]
pub struct Memory {
    /// The latest changes over one night and over `LAG`, in units of their point's noise.
    changes: VecDeque<[f64; 2]>,
    /// The number of changes added since `correlation` was last estimated.
    new: usize,
    /// The correlation between one night and the next.
    pub correlation: f64,
}

impl Memory {
    pub fn changes(&self) -> usize {
        self.changes.len()
    }

    /// Adds one pair of changes, and keeps only the latest `most` pairs.
    pub fn add(&mut self, changes: [f64; 2], most: usize) {
        self.changes.push_front(changes);
        self.changes.truncate(most);
        self.new += 1;
    }

    pub fn end_night(&mut self) {
        if self.new <= self.changes.len() / 20 {
            return;
        }
        let [near, far] = [0, 1].map(|lag| {
            // The median change is drift rather than noise, so subtract it.
            let changes = self.changes.iter().map(|own| own[lag]).collect_vec();
            let drift = median(&changes);
            trimmed_variance(changes.iter().map(|change| change - drift))
        });
        // With few nights, `far` can exceed `near` by chance, so the ratio is rounded down unless it is
        // significant. Then it is rounded up, since too low a correlation would narrow every bound.
        let (growth, error) =
            ((far / near).ln(), (2.0 / (FREEDOM_A_NIGHT * self.changes.len() as f64)).sqrt());
        let growth = if growth > 2.0 * error { growth + error } else { growth - error }.exp();
        // In an autoregression, the variance over n nights is 1 + r + ... + r^(n-1) times that over one.
        let fits = |r: &f64| (1.0 - r.powi(LAG as i32)) / (1.0 - r) <= growth;
        let candidates = (0..=100).map(|step| MAX_CORRELATION * f64::from(step) / 100.0);
        (self.correlation, self.new) = (candidates.rev().find(fits).unwrap_or(0.0), 0);
    }
}
