//! Estimates how much a night's noise remembers the night before, from how much more nights differ
//! that are a few apart than neighbours do.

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
    /// How many of them are new since the estimate.
    new: usize,
    /// Between one night and the next.
    pub correlation: f64,
}

impl Memory {
    pub fn changes(&self) -> usize {
        self.changes.len()
    }

    /// Keeps the latest `most`.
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
            // What the changes have in common is a drift, and no noise.
            let changes = self.changes.iter().map(|own| own[lag]).collect_vec();
            let drift = median(&changes);
            trimmed_variance(changes.iter().map(|change| change - drift))
        });
        // Chance alone gives a few nights some growth, so it must be clear. Then it is rounded up,
        // since too short a memory would narrow every bound.
        let (growth, error) =
            ((far / near).ln(), (2.0 / (FREEDOM_A_NIGHT * self.changes.len() as f64)).sqrt());
        let growth = if growth > 2.0 * error { growth + error } else { growth - error }.exp();
        // In an autoregression, the variance over n nights is 1 + r + ... + r^(n-1) times that over one.
        let fits = |r: &f64| (1.0 - r.powi(LAG as i32)) / (1.0 - r) <= growth;
        let candidates = (0..=100).map(|step| MAX_CORRELATION * f64::from(step) / 100.0);
        (self.correlation, self.new) = (candidates.rev().find(fits).unwrap_or(0.0), 0);
    }
}
