//! Splits a series of nights into stretches over which the time is steady.

use std::ops::Range;

use super::summaries::mean;

/// Estimates the standard deviation of one night from the differences between consecutive nights.
/// The largest tenth of the differences is left out, because shifts and outliers are among them. It
/// is NaN for fewer than three nights.
pub fn nightly_noise(nights: &[f64]) -> f64 {
    /// The variance of a normal distribution without its outer tenth.
    const TRIMMED_VARIANCE: f64 = 0.623;
    let mut squares: Vec<f64> = nights.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).collect();
    squares.sort_by(f64::total_cmp);
    squares.truncate(squares.len() - squares.len().div_ceil(10));
    (mean(&squares) / TRIMMED_VARIANCE / 2.0).sqrt()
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
