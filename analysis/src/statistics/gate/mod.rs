//! Judges the last night of each point's series against the point's reference.
//!
//! The nights are replayed from the first, and each is judged only by the nights before it. So nothing is
//! stored between two checks, and yet a point that turned slower stays so until it recovers or is accepted.
//! All values are logarithms, and a "place" is an index into one point's series.

mod alarm;
pub(super) mod drift;
mod excursions;
mod levels;
mod memory;
mod noise;
mod point;
mod recurrence;
mod reference;
mod shared;
mod standing;

use std::collections::BTreeMap;

use itertools::Itertools;

pub(crate) use levels::nightly_noise;
pub use reference::ACCEPTED_NIGHTS;
pub use shared::shared_nights;
pub use standing::{Standing, Step};

use self::noise::Noise;
use self::point::Point;

/// The number of earlier nights that a verdict needs, unless one of them was accepted. A rise that lasts
/// this many nights no longer counts as a spike.
pub const LEVEL_NIGHTS: usize = 5;
/// The fewest points from which a night's shared effect is estimated.
const MIN_POINTS_FOR_EFFECT: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Night {
    /// The run's index among all runs. It is the same for all points that the run measured.
    pub index: u32,
    /// Any number that is equal for the nights of one day, and only for those.
    pub day: u32,
    pub log: f64,
    /// A cautious version of `log` that a few slow launches cannot raise. It is based on the quickest launch.
    pub least: f64,
    /// The standard error of `log`, from how much its launches differ.
    pub error: f64,
    /// Whether this run is known to have followed the previous one on the same day.
    pub is_rerun: bool,
    pub is_accepted: bool,
}

impl Night {
    /// A night with a single launch.
    pub fn new(index: u32, day: u32, log: f64) -> Self {
        Self { index, day, log, least: log, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub log_margin: f64,
    /// Whether spikes that become frequent make a point slower.
    pub counts_spikes: bool,
    /// How many points each series is the mean of. A mean can be steadier than any one point.
    pub averaged: usize,
}

/// Estimates how much a bad night slowed the whole machine, as the 90th percentile of the points' rises.
/// The median would be too low, because a bad night often slows only some of the points.
fn shared_effect(mut rises: Vec<f64>) -> Option<f64> {
    let place = (rises.len() >= MIN_POINTS_FOR_EFFECT).then(|| (rises.len() - 1) * 9 / 10)?;
    Some(*rises.select_nth_unstable_by(place, f64::total_cmp).1)
}

impl Gate {
    pub fn new(margin: f64) -> Self {
        Self { log_margin: margin.ln_1p(), counts_spikes: true, averaged: 1 }
    }

    /// `series` has the nights of each point of one machine, and none may be empty. The noise is estimated
    /// from all of them together.
    pub fn judge(self, series: &[&[Night]]) -> Vec<Standing> {
        let mut runs = BTreeMap::<u32, Vec<u32>>::new();
        for (point, nights) in (0..).zip(series) {
            nights.iter().for_each(|night| runs.entry(night.index).or_default().push(point));
        }
        let mut points = series.iter().map(|nights| Point::new(nights, self)).collect_vec();
        // Two noise models: one of the raw times, and one of the times minus each night's shared effect.
        let mut noises = [(); 2].map(|()| Noise::new(series.len(), self));
        for (index, members) in runs {
            let members = members.into_iter().map(|member| member as usize).collect_vec();
            let new = members.iter().filter(|&&own| series[own][0].index == index).count();
            noises.iter_mut().filter(|_| new > 0).for_each(|noise| noise.add_points(new));
            let effect = shared_effect(
                members.iter().filter_map(|&own| points[own].coming_rise()).collect(),
            );
            for &member in &members {
                points[member].advance(member, effect, &mut noises);
            }
            noises.iter_mut().for_each(|noise| noise.end_night(index, members.len()));
        }
        points.into_iter().map(Point::standing).collect()
    }
}
