//! Finds a slowdown that is too small to see at any one point, but that the points share. Their
//! noise averages out, and the slowdown does not.

use std::collections::BTreeMap;

use halobench_dataset::Group;
use halobench_model::{Key, Parameters, median};
use itertools::Itertools;

use super::points::Series;
use crate::statistics::{Criteria, History, LEVEL_NIGHTS, Night, Reference, trimmed_mean};
use crate::{Evidence, Finding};

const MIN_POINTS: usize = 3;

/// The typical distance of the points from their own levels, on each night that has at least half of
/// them. The points may come from different runs of a day, so a night is known here by its day and
/// by the number of later nights that the point has on that day.
fn mean_nights(all: &[&Series]) -> Vec<Night> {
    let mut distances: BTreeMap<(u32, isize), Vec<f64>> = BTreeMap::new();
    for Series { nights, reference } in all {
        let level = reference.map_or_else(
            || median(&nights.iter().map(|night| night.log).collect_vec()),
            |accepted| accepted.log,
        );
        for day in nights.chunk_by(|a, b| a.day == b.day) {
            for (later, night) in (0..).zip(day.iter().rev()) {
                distances.entry((night.day, -later)).or_default().push(night.log - level);
            }
        }
    }
    distances.retain(|_, own| 2 * own.len() >= all.len());
    distances.into_iter().map(|((day, _), own)| Night { log: trimmed_mean(&own), day }).collect()
}

/// The points must all have an accepted level, or none of them.
fn judge_together(points: &[&(&Group, Series)], mpi: Option<&String>, margin: f64) -> Finding {
    let all = points.iter().map(|point| &point.1).collect_vec();
    let nights = mean_nights(&all);
    let history = History::of_means(&nights, all.len(), Criteria::fixed(margin, 1));
    let references = all.iter().filter_map(|series| series.reference).collect_vec();
    let later_nights = references
        .iter()
        .map(|reference| reference.later_nights)
        .sorted()
        .nth(references.len() / 2);
    let (judgement, cause) = match later_nights {
        Some(later_nights) => {
            let nights = references.iter().map(|reference| reference.nights).sum::<usize>()
                / references.len();
            history.judge_against(Reference { log: 0.0, nights, later_nights })
        }
        None => history.judge(),
    };
    let subject = Parameters::from_iter([(Key::Machine, points[0].0.value(Key::Machine))]);
    let evidence = Evidence {
        points: all.len(),
        units: nights.len().saturating_sub(1),
        ..Evidence::default()
    };
    Finding {
        cause,
        ..Finding::new(subject.with(Key::Mpi, mpi.map(String::as_str)), judgement, evidence)
    }
}

/// Judges the points of each MPI build together, and then those of all builds on a machine.
pub fn judge(series: &[(&Group, Series)], margin: f64) -> Vec<Finding> {
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for point in
        series.iter().filter(|(_, own)| own.reference.is_some() || own.nights.len() > LEVEL_NIGHTS)
    {
        for mpi in [None, Some(&point.0.mpi)] {
            sets.entry((&point.0.run.machine, point.1.reference.is_some(), mpi))
                .or_default()
                .push(point);
        }
    }
    let is_worth_judging =
        |&(&(machine, is_accepted, mpi), points): &(&(_, _, Option<&String>), &Vec<_>)| {
            let is_everything =
                mpi.is_some() && sets[&(machine, is_accepted, None)].len() == points.len();
            points.len() >= MIN_POINTS && !is_everything
        };
    sets.iter()
        .filter(is_worth_judging)
        .map(|(set, points)| judge_together(points, set.2, margin))
        .collect()
}
