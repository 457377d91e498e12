//! Distinguishes a slow drift from a step. Only a step has a cause that can be traced to one night.
//!
//! A drift is a ramp: the time is steady, then rises along a line, and may then be steady again. The
//! ramp must fit the nights better than any series of steps does.

use halobench_model::median;
use itertools::Itertools;

use super::levels::partition;
use crate::statistics::summaries::{mean, squares_about_mean};

const MIN_RAMP_NIGHTS: usize = 8;
/// The number of places along the nights at which a ramp's beginning and end are tried.
const PLACES: usize = 30;
/// A night that is this many standard deviations from the median of the five around it is replaced
/// by that median.
const OUTLIER_DEVIATIONS: f64 = 4.0;

fn without_outliers(nights: &[f64], noise: f64) -> Vec<f64> {
    let cleaned = |(index, &night): (usize, &f64)| {
        let first = index.saturating_sub(2).min(nights.len() - 5);
        let usual = median(&nights[first..first + 5]);
        if (night - usual).abs() > OUTLIER_DEVIATIONS * noise { usual } else { night }
    };
    nights.iter().enumerate().map(cleaned).collect()
}

/// Fits a ramp from the night `first` to the night `last`, and returns its rise and its squared error.
pub fn fit(nights: &[f64], first: usize, last: usize) -> (f64, f64) {
    let height = |night: usize| (night.clamp(first, last) - first) as f64 / (last - first) as f64;
    let (count, level) = (nights.len() as f64, mean(nights));
    let middle = (0..nights.len()).map(height).sum::<f64>() / count;
    let (mut heights, mut products, mut squares) = (0.0, 0.0, 0.0);
    for (night, time) in nights.iter().enumerate() {
        let (x, y) = (height(night) - middle, time - level);
        (heights, products, squares) = (heights + x * x, products + x * y, squares + y * y);
    }
    (products / heights, (squares - products * products / heights).max(0.0))
}

/// The night on which a drift began, if `nights` have one. `noise` is the standard deviation of one
/// night, and `penalty` the squared error that a step must explain to count.
pub fn beginning(nights: &[f64], noise: f64, penalty: f64) -> Option<usize> {
    let count = Some(nights.len()).filter(|&count| count > MIN_RAMP_NIGHTS)?;
    let nights = without_outliers(nights, noise);
    let places = (0..count - 1).step_by(count.div_ceil(PLACES)).chain([count - 1]).collect_vec();
    let spans = places.into_iter().tuple_combinations();
    // The shorter a ramp is, the more it resembles a step, and the better it must fit.
    let ramp = |(first, last): (usize, usize)| {
        let (rise, squares) =
            (last - first >= MIN_RAMP_NIGHTS).then(|| fit(&nights, first, last))?;
        let doubt = (120.0 / (last - first) as f64).max(3.0) * noise * noise;
        (rise > 0.0).then_some((first, squares + penalty + doubt))
    };
    let (first, cost) = spans.filter_map(ramp).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let steps = partition(&nights, penalty).into_iter();
    let steps = steps.map(|part| squares_about_mean(&nights[part]) + penalty);
    (cost < steps.sum::<f64>() - penalty).then_some(first + 1)
}
