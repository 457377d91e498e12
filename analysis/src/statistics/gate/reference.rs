//! A point's reference level: the mean of its first ordinary nights, counted from the start of its history,
//! from an acceptance, or from a lasting gain. Later nights do not move it, so it cannot follow a drift.

use itertools::Itertools;

use super::levels::level;
use super::noise::Spread;
use super::{LEVEL_NIGHTS, Night};
use crate::statistics::summaries::mean;

const MAX_NIGHTS: usize = 30;
/// A drift that starts on the first night inflates the mean of `MAX_NIGHTS` nights. So a rise is also
/// tested against the mean of only this many first nights.
const FIRST_NIGHTS: usize = 10;
/// The most nights that an accepted level starts with.
pub const ACCEPTED_NIGHTS: usize = 10;

/// A mean, and the number of its nights.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub log: f64,
    pub nights: usize,
}

#[derive(Default)]
pub struct Reference {
    /// Each night's place in the series, and its value.
    nights: Vec<(usize, f64)>,
    /// After an acceptance or a gain, the number of nights that the reference started with. Those are
    /// enough for a verdict, and are never removed.
    founding: Option<usize>,
    /// The robust mean of `nights`.
    pub log: Option<f64>,
}

impl Reference {
    /// Begins with `nights` from the place `first` on.
    pub fn starting(nights: &[Night], first: usize, spread: &Spread) -> Self {
        let nights = (first..).zip(&nights[first..]).map(|(place, own)| (place, own.log));
        let nights = nights.take(MAX_NIGHTS).collect_vec();
        let mut reference = Self { founding: Some(nights.len()), nights, log: None };
        reference.update(spread);
        reference
    }

    /// The reference after the last of `nights` was accepted. The nights just before it are included if
    /// they agree with it. If they were quicker, the slowdown from them is what was accepted, so they are
    /// left out.
    pub fn accepted(nights: &[Night], spread: &Spread, log_margin: f64) -> Self {
        let latest = nights.iter().rev().map(|night| night.log).take(ACCEPTED_NIGHTS);
        let (accepted, reach) = (nights[nights.len() - 1].log, 3.0 * spread.deviation);
        let alike = latest.take_while(|log| (log - accepted).abs() <= reach).collect_vec();
        let count = if accepted - mean(&alike) <= log_margin / 2.0 { alike.len() } else { 1 };
        Self::starting(nights, nights.len() - count, spread)
    }

    fn update(&mut self, spread: &Spread) {
        self.log = Some(level(self.nights.iter().map(|night| night.1), 0.5, spread.deviation));
    }

    pub fn add(&mut self, place: usize, log: f64, spread: &Spread) {
        if self.nights.len() < MAX_NIGHTS {
            self.nights.push((place, log));
            self.update(spread);
        }
    }

    /// Removes the nights from the index `first` on, which have turned out to be slower.
    pub fn end_before(&mut self, first: usize, spread: &Spread) {
        self.nights.retain(|night| night.0 < first);
        self.update(spread);
    }

    fn min_nights(&self) -> usize {
        self.founding.unwrap_or(LEVEL_NIGHTS)
    }

    /// The index of the first night that can be judged against this reference.
    pub fn first_judged(&self) -> Option<usize> {
        self.nights.get(self.min_nights() - 1).map(|night| night.0 + 1)
    }

    pub fn level(&self) -> Option<Level> {
        self.first_judged().and(self.log).map(|log| Level { log, nights: self.nights.len() })
    }

    /// The levels against which the nights from the index `first` on are tested: the mean of all reference
    /// nights before `first`, and then the mean of only the first `FIRST_NIGHTS`.
    pub fn levels_before(&self, first: usize, spread: &Spread) -> impl Iterator<Item = Level> {
        let all = self.nights.partition_point(|night| night.0 < first);
        let counts = [all, all.min(FIRST_NIGHTS)].into_iter().dedup();
        counts.filter(|&count| count >= self.min_nights().min(FIRST_NIGHTS)).map(|nights| Level {
            log: level(self.nights[..nights].iter().map(|night| night.1), 0.5, spread.deviation),
            nights,
        })
    }
}
