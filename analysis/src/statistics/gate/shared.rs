//! Averages several points into one series. A slowdown that is too small to see at any one point shows in
//! the average, because the noise averages out and the slowdown does not.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Night, Standing};
use crate::statistics::summaries::trimmed_mean;
use crate::statistics::weighting::log_of_mean;

/// The trimmed mean of the points' distances from their own references, on each night that has at least
/// half of the points. The points may come from different runs of a day, so their nights are matched by
/// day, and within a day by counting back from each point's last run.
///
/// If every point comes with its share of an application's time, the result follows that total time instead.
pub fn shared_nights(points: &[(&[Night], &Standing, Option<f64>)]) -> Vec<Night> {
    let mut all = BTreeMap::<(u32, isize), Vec<(&Night, f64, Option<f64>)>>::new();
    for &(nights, standing, part) in points {
        let mut later = 0;
        for (place, night) in nights.iter().enumerate().rev() {
            let is_last_of_day = nights.get(place + 1).is_none_or(|next| next.day != night.day);
            later = if is_last_of_day { 0 } else { later + 1 };
            all.entry((night.day, -later)).or_default().push((
                night,
                standing.reference_at(place),
                part,
            ));
        }
    }
    let shared = |own: Vec<(&Night, f64, Option<f64>)>| {
        let typical = |value: fn(&Night) -> f64| {
            let distances = own.iter().map(|(night, reference, _)| value(night) - reference);
            match own.iter().map(|one| one.2).collect::<Option<Vec<f64>>>() {
                Some(parts) => {
                    // A point that lacks this night counts as unchanged.
                    let rest = (1.0 - parts.iter().sum::<f64>(), 0.0);
                    log_of_mean(parts.iter().copied().zip(distances).chain([rest]))
                }
                None => trimmed_mean(&distances.collect_vec()),
            }
        };
        Night {
            log: typical(|night| night.log),
            least: typical(|night| night.least),
            error: 0.0,
            is_accepted: 2 * own.iter().filter(|one| one.0.is_accepted).count() >= own.len(),
            ..*own.iter().map(|one| one.0).max_by_key(|night| night.index).expect("never empty")
        }
    };
    all.into_values().filter(|own| 2 * own.len() >= points.len()).map(shared).collect()
}
