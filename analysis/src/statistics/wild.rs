//! Finds wild launches: those whose time is so far from the others that something else must have
//! happened to them. One of them would otherwise move a mean, and widen its interval severalfold.

use halobench_model::median;
use itertools::Itertools;

use super::criteria::t_quantile;
use super::summaries::{deviation_from_distances, mean, squares_about_mean};

/// A value is wild if it is this many standard deviations from the median, and at least
/// `MIN_DISTANCE` (12%). The second limit matters for a few values, which can agree closely by chance.
const DEVIATIONS: f64 = 3.0;
pub(super) const MIN_DISTANCE: f64 = 0.12;
/// At most this share of the values beyond the first `TRUSTED_COUNT` may be wild, such as 4 of 17. In a
/// smaller sample, the outliers may be the majority by chance.
const MAX_SHARE: f64 = 0.4;
const TRUSTED_COUNT: usize = 7;
/// The chance that an ordinary value lies far enough out to be confirmed as wild.
const FALSE_WILD: f64 = 1e-4;
/// A value this far out (a factor of 1.5) is wild without that t-test, which two or three values cannot pass.
const PLAINLY_WILD: f64 = 0.4;

/// The indices of the wild ones among `values`, which are logarithms.
///
/// Among the differences of a few pairs, a value is wild only if it is further from zero than the others.
/// One that is closer to zero is evidence that the sides can be alike, and must stay.
pub fn wild_indices(values: &[f64], are_differences: bool) -> Vec<usize> {
    let centre = median(values);
    let distances = Vec::from_iter(values.iter().map(|value| (value - centre).abs()));
    let limit = (DEVIATIONS * deviation_from_distances(&distances)).max(MIN_DISTANCE);
    let mut far = distances.iter().positions(|&distance| distance > limit).collect_vec();
    far.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));

    let above = far.iter().filter(|&&index| values[index] > centre).count();
    let lean = above.abs_diff(far.len() - above) as f64;
    let allowed =
        match (MAX_SHARE * values.len().saturating_sub(TRUSTED_COUNT) as f64) as usize {
            // Many wild values on one side are a property of that side, which must not be hidden.
            _ if are_differences && lean > 3.0 * (far.len() as f64).sqrt() => 0,
            0 => usize::from(far.first().is_some_and(|&index| {
                !are_differences || values[index].abs() > centre.abs() + limit
            })),
            allowed => allowed,
        };
    far.truncate(allowed);
    confirmed(values, far)
}

/// Keeps the `suspects` that lie outside a prediction interval from the other values. The MAD that found them
/// is only a rough measure of the noise, and dropping ordinary values would make the intervals too narrow.
fn confirmed(values: &[f64], mut suspects: Vec<usize>) -> Vec<usize> {
    let others = (0..values.len())
        .filter(|index| !suspects.contains(index))
        .map(|index| values[index])
        .collect_vec();
    let (centre, freedom) = (mean(&others), others.len() as f64 - 1.0);
    let deviation =
        (squares_about_mean(&others) / freedom * (1.0 + 1.0 / others.len() as f64)).sqrt();
    let limit = (t_quantile(FALSE_WILD, freedom) * deviation)
        .min(PLAINLY_WILD.max(2.0 * DEVIATIONS * deviation));
    suspects.retain(|&index| (values[index] - centre).abs() > limit);
    suspects
}
