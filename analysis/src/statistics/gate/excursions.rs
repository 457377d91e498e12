//! Records a machine's excursions: spikes or dips of a few nights, after which a point returned to its
//! reference by itself.

use std::array;
use std::collections::VecDeque;

use itertools::Itertools;

use super::LEVEL_NIGHTS;

/// The number of latest nights with an excursion that are remembered.
const REMEMBERED_NIGHTS: usize = 200;
/// A change must be this many times as large as the worst past excursion to stand out. For one-night
/// excursions the second worst night counts, so that one accident does not blunt the gate.
const BEYOND: f64 = 1.5;

/// Element `i` is the height that an excursion kept up for `i + 1` nights in a row.
pub type Heights = [f64; LEVEL_NIGHTS - 1];

#[derive(Default)]
pub struct Excursions {
    nights: VecDeque<Heights>,
    tonight: Option<Heights>,
    /// The heights that a change must exceed to stand out from past excursions.
    pub bounds: Heights,
    pub count: usize,
}

impl Excursions {
    /// `nights` has the height of each night of an excursion that has ended tonight.
    pub fn add(&mut self, nights: &[f64]) {
        if (1..LEVEL_NIGHTS).contains(&nights.len()) {
            let lowest = |own: &[f64]| own.iter().copied().fold(f64::INFINITY, f64::min);
            let known = self.tonight.unwrap_or_default();
            self.tonight = Some(array::from_fn(|more| {
                nights.windows(more + 1).map(lowest).fold(known[more], f64::max)
            }));
            self.count += 1;
        }
    }

    pub fn end_night(&mut self) {
        let Some(heights) = self.tonight.take() else { return };
        self.nights.push_front(heights);
        self.nights.truncate(REMEMBERED_NIGHTS);
        self.bounds = array::from_fn(|more| {
            let worst = self.nights.iter().map(|night| night[more]).k_largest_by(2, f64::total_cmp);
            BEYOND * worst.as_slice().get(usize::from(more == 0)).unwrap_or(&0.0)
        });
    }
}
