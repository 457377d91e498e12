//! Sorts measurements into the states of the machine in which they were made.
//!
//! On a virtual machine the same exchange has two or three very different times, depending on where
//! the hypervisor has put the cores. Each row records the latency between the ranks' cores, and
//! rows with a similar latency share a state.

use std::cmp::Reverse;

use halobench_model::{is_same_state, median};
use itertools::Itertools;

use crate::{Group, Row};

/// The highest latency of each state that occurs among some measurements, from the lowest up.
#[derive(Clone, Debug, Default)]
pub struct States(Vec<f64>);

/// Splits sorted latencies where that separates their logarithms best, for as long as the two parts
/// are different states.
fn split(sorted: &[f64], states: &mut Vec<f64>) {
    let (count, highest_ns) = (sorted.len(), sorted[sorted.len() - 1]);
    if !is_same_state(sorted[0], highest_ns) {
        let (total, mut below) = (sorted.iter().map(|time| time.ln()).sum::<f64>(), 0.0);
        let separation = |cut: usize| {
            below += sorted[cut - 1].ln();
            let (lower, upper) = (cut as f64, (count - cut) as f64);
            lower * upper * ((total - below) / upper - below / lower).powi(2)
        };
        let cut = (1..count).map(separation).position_max_by(f64::total_cmp).unwrap_or(0) + 1;
        let (lower, upper) = sorted.split_at(cut);
        if !is_same_state(median(lower), median(upper)) {
            split(lower, states);
            return split(upper, states);
        }
    }
    states.push(highest_ns);
}

impl States {
    pub fn of(latencies_ns: impl IntoIterator<Item = Option<f64>>) -> Self {
        let sorted = latencies_ns.into_iter().flatten().sorted_by(f64::total_cmp).collect_vec();
        let mut states = Vec::new();
        if !sorted.is_empty() {
            split(&sorted, &mut states);
        }
        Self(states)
    }

    pub fn count(&self) -> usize {
        self.0.len().max(1)
    }

    /// The state of a measurement. One without a latency has no known state, unless there is only
    /// one.
    pub fn index(&self, latency_ns: Option<f64>) -> Option<usize> {
        match self.0.len() {
            0 | 1 => Some(0),
            _ => self.0.iter().position(|&highest| latency_ns.is_some_and(|own| own <= highest)),
        }
    }

    /// The items of each state, the most common first. Of two equally common states, the one with the
    /// lower latency comes first. Items of no known state are left out.
    pub fn partition<T>(items: Vec<T>, latency_ns: impl Fn(&T) -> Option<f64>) -> Vec<Vec<T>> {
        let states = Self::of(items.iter().map(&latency_ns));
        let mut parts = Vec::from_iter((0..states.count()).map(|_| Vec::new()));
        for item in items {
            states
                .index(latency_ns(&item))
                .into_iter()
                .zip([item])
                .for_each(|(index, item)| parts[index].push(item));
        }
        parts.sort_by_key(|part| Reverse(part.len()));
        parts
    }

    pub fn most_common<T>(items: Vec<T>, latency_ns: impl Fn(&T) -> Option<f64>) -> Vec<T> {
        Self::partition(items, latency_ns).swap_remove(0)
    }

    /// Marks the rows that summaries use. `groups` must be from one run. A group keeps its rows in the
    /// run's most common state, or if it has none there, in its own most common state. If no group has rows
    /// in two states, the latencies differ only by rank placement, and nothing is marked.
    pub fn mark(groups: &mut [Group]) {
        let latencies =
            |group: &Group| group.measured().map(|row| row.core_latency_ns).collect_vec();
        if groups.iter().all(|group| Self::of(latencies(group)).0.len() < 2) {
            return;
        }
        let all = groups.iter().flat_map(latencies).collect_vec();
        let states = Self::of(all.iter().copied());
        let usual_among = |own| states.index(*Self::most_common(own, |&latency| latency).first()?);
        let (usual, state) = (usual_among(all), |row: &Row| states.index(row.core_latency_ns));
        for group in groups {
            let has_usual = group.measured().any(|row| state(row) == usual);
            let known = latencies(group).into_iter().filter(Option::is_some).collect();
            let shown = if has_usual { usual } else { usual_among(known) };
            group.is_in_other_state = shown.is_some() && !has_usual;
            group.rows.iter_mut().for_each(|row| row.is_set_aside = state(row) != shown);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked<const N: usize>(latencies: [&[f64]; N]) -> [(bool, Option<f64>); N] {
        let row = |&own: &f64| Row {
            time_us: Some(own),
            core_latency_ns: (own > 1.0).then_some(own),
            ..Row::default()
        };
        let mut groups =
            latencies.map(|own| Group { rows: own.iter().map(row).collect(), ..Group::default() });
        States::mark(&mut groups);
        groups.map(|group| (group.is_in_other_state, group.median("time_us")))
    }

    #[test]
    fn summaries_use_the_runs_state_and_a_group_with_only_another_is_marked() {
        assert_eq!(
            marked([&[100.0; 5], &[400.0, 400.0, 102.0], &[400.0, 1.0], &[1.0]]),
            [(false, Some(100.0)), (false, Some(102.0)), (true, Some(400.0)), (false, Some(1.0))]
        );
    }

    #[test]
    fn placements_are_no_states() {
        assert_eq!(marked([&[100.0; 3], &[400.0]]), [(false, Some(100.0)), (false, Some(400.0))]);
    }

    #[test]
    fn a_stray_latency_between_two_states_does_not_join_them() {
        let latencies = [70.0, 95.0, 100.0, 110.0, 180.0, 300.0, 390.0, 420.0, 450.0].map(Some);
        let states = States::of(latencies);
        assert_eq!(latencies.map(|one| states.index(one).unwrap()), [0, 0, 0, 0, 1, 2, 2, 2, 2]);
        assert_eq!(states.index(None), None);
        assert_eq!(States::of([Some(70.0), Some(110.0), None]).index(None), Some(0));
    }
}
