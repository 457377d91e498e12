//! Splits a series of nights into stretches over which the time is steady.

use std::ops::Range;

use itertools::Itertools;

use crate::statistics::summaries::mean;

/// The degrees of freedom that each night gives to [`nightly_noise`], which trims and takes differences.
pub const FREEDOM_A_NIGHT: f64 = 0.38;

/// Estimates the standard deviation of one night from the differences between consecutive nights.
/// It is NaN for fewer than three nights.
pub fn nightly_noise(nights: &[f64]) -> f64 {
    (trimmed_variance(nights.windows(2).map(|pair| pair[1] - pair[0])) / 2.0).sqrt()
}

/// The variance of `changes` about zero. Their largest quarter is left out, because shifts and outliers
/// are among them.
pub fn trimmed_variance(changes: impl Iterator<Item = f64>) -> f64 {
    /// The variance of a normal distribution without its outer quarter.
    const TRIMMED_VARIANCE: f64 = 0.3685;
    let mut squares = changes.map(|change| change * change).collect_vec();
    let kept = squares.len() - squares.len().div_ceil(4);
    let quicker =
        if kept > 0 { &*squares.select_nth_unstable_by(kept, f64::total_cmp).0 } else { &[] };
    mean(quicker) / TRIMMED_VARIANCE
}

/// A robust mean of `nights`. Values more than three deviations from the quantile `rank` (0.5 for the median)
/// are replaced by that quantile. It is nearly as precise as the plain mean, and spikes hardly move it.
pub fn level(nights: impl IntoIterator<Item = f64>, rank: f64, deviation: f64) -> f64 {
    let mut all = nights.into_iter().collect_vec();
    let place = (rank * (all.len() - 1) as f64) as usize;
    let centre = *all.select_nth_unstable_by(place, f64::total_cmp).1;
    let kept =
        |&night: &f64| if (night - centre).abs() <= 3.0 * deviation { night } else { centre };
    all.iter().map(kept).sum::<f64>() / all.len() as f64
}

/// Splits the nights into consecutive segments so as to minimise the squared error about each
/// segment's mean plus `penalty` for each segment (optimal partitioning).
pub fn partition(nights: &[f64], penalty: f64) -> Vec<Range<usize>> {
    let mut best = vec![(0.0, 0)];
    for end in 1..=nights.len() {
        let (mut sum, mut squares, mut choice) = (0.0, 0.0, (f64::INFINITY, 0));
        for start in (0..end).rev() {
            (sum, squares) = (sum + nights[start], squares + nights[start].powi(2));
            let cost = best[start].0 + penalty + squares - sum * sum / (end - start) as f64;
            if cost < choice.0 {
                choice = (cost, start);
            }
        }
        best.push(choice);
    }
    let (mut parts, mut end) = (Vec::new(), nights.len());
    while end > 0 {
        parts.insert(0, best[end].1..end);
        end = best[end].1;
    }
    parts
}
