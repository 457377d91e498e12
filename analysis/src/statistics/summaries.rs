//! Means and spreads of a few numbers.

use halobench_model::median;
use itertools::Itertools;

/// The smallest standard deviation (about 1%) that is assumed between launches or nights, even if a
/// few of them happen to agree more closely.
pub const MIN_NOISE: f64 = 0.01;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Adds two independent errors. `f64::hypot` would make the release need glibc 2.35.
pub fn in_quadrature(a: f64, b: f64) -> f64 {
    (a * a + b * b).sqrt()
}

/// The mean without the highest and the lowest fifth of the values.
pub fn trimmed_mean(values: &[f64]) -> f64 {
    let (sorted, cut) = (
        values.iter().copied().sorted_unstable_by(f64::total_cmp).collect_vec(),
        values.len().div_ceil(5),
    );
    if sorted.len() > 2 * cut { mean(&sorted[cut..sorted.len() - cut]) } else { mean(&sorted) }
}

pub fn squares_about_mean(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

/// Estimates a standard deviation from absolute deviations (the scaled MAD), so a few outliers do not
/// affect it.
pub fn deviation_from_distances(distances: &[f64]) -> f64 {
    1.482_602 * median(distances)
}
