//! Turns times over the number of ranks into speedup and efficiency, and draws what perfect scaling would give.

use halobench_model::Scaling;
use halobench_plots::{Axis, Curve, DataPoint, Ticks};
use itertools::Itertools;

use super::datum::Datum;

/// What a figure makes of each curve's times. Both are 1 at the curve's first point.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Gain {
    Speedup,
    Efficiency,
}

impl Gain {
    pub fn axis(self) -> Axis {
        match self {
            Self::Speedup => Axis::new("speedup", Ticks::Decades),
            Self::Efficiency => {
                Axis { range: [Some(0.0), None], ..Axis::new("parallel efficiency", Ticks::Linear) }
            }
        }
    }

    /// Under weak scaling the work grows with the ranks, so an unchanged time is a perfect speedup.
    pub fn apply(self, points: &mut [DataPoint], scaling: Scaling) {
        let DataPoint { x: first, y: first_time, .. } = points[0];
        for point in points {
            let work = if scaling == Scaling::Weak { point.x / first } else { 1.0 };
            let resources = if self == Self::Efficiency { point.x / first } else { 1.0 };
            [point.y, point.low, point.high] =
                [point.y, point.high, point.low].map(|time| first_time / time * work / resources);
        }
    }
}

fn ideal(name: String, places: impl Iterator<Item = f64>, y: impl Fn(f64) -> f64) -> Option<Curve> {
    let point = |x: f64| DataPoint { x, y: y(x), low: y(x), high: y(x), ..DataPoint::default() };
    let points = places.sorted_by(f64::total_cmp).dedup().map(point).collect_vec();
    (points.len() > 1).then_some(Curve { name, points, is_limit: true })
}

/// One line for each place at which some of `curves` begin.
pub fn ideal_speedups(curves: &[Curve]) -> Vec<Curve> {
    let places = || curves.iter().flat_map(|curve| &curve.points).map(|point| point.x);
    let firsts = curves.iter().map(|curve| curve.points[0].x).sorted_by(f64::total_cmp).dedup();
    let line = |first: f64| {
        ideal(format!("ideal from {first}"), places().filter(|&x| x >= first), |x| x / first)
    };
    firsts.filter_map(line).collect()
}

/// The times that perfect scaling would give, from the quickest of `data` at their fewest ranks.
/// `data` has each value with its place on the x axis.
pub fn ideal_times(data: &[(f64, &Datum)]) -> Vec<Curve> {
    let kinds =
        data.iter().filter_map(|&(x, datum)| Some((datum.point.scaling()?, (x, datum.y.median))));
    let curve = |(scaling, points): (Scaling, Vec<(f64, f64)>)| {
        let (first, time) = points.iter().copied().reduce(|a, b| if b < a { b } else { a })?;
        let y = |x: f64| if scaling == Scaling::Weak { time } else { time * first / x };
        ideal(format!("ideal {scaling} scaling"), points.iter().map(|point| point.0), y)
    };
    kinds.into_group_map().into_iter().sorted_by_key(|kind| kind.0).filter_map(curve).collect()
}
