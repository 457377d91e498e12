//! Sorts measurements into the states of the machine in which they were made.
//!
//! On a virtual machine the same exchange has two or three very different times, depending on where
//! the hypervisor has put the cores. Each row records the latency between the ranks' cores, and
//! rows with a similar latency share a state.

use halobench_model::{is_same_state, median};
use itertools::Itertools;

/// The states that occur among some measurements, numbered from the lowest latency up.
#[derive(Clone, Debug, Default)]
pub struct States(Vec<State>);

#[derive(Clone, Copy, Debug)]
struct State {
    typical_ns: f64,
    highest_ns: f64,
}

/// Splits sorted latencies where that separates their logarithms best, for as long as the two parts
/// are different states.
fn split(sorted: &[f64], states: &mut Vec<State>) {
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
    states.push(State { typical_ns: median(sorted), highest_ns });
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

    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }

    /// The state of a measurement. One without a latency has no known state, unless there is only
    /// one.
    pub fn index(&self, latency_ns: Option<f64>) -> Option<usize> {
        match self.are_several() {
            true => self
                .0
                .iter()
                .position(|state| latency_ns.is_some_and(|own| own <= state.highest_ns)),
            false => Some(0),
        }
    }

    /// The median latency of the state with this index.
    pub fn latency_ns(&self, index: usize) -> Option<f64> {
        self.0.get(index).map(|state| state.typical_ns)
    }

    /// The items in the state that most of them are in. Of two equally common states, the one with
    /// the lower latency counts.
    pub fn most_common<T>(mut items: Vec<T>, latency_ns: impl Fn(&T) -> Option<f64>) -> Vec<T> {
        let states = Self::of(items.iter().map(&latency_ns));
        if states.are_several() {
            let counts = items.iter().filter_map(|item| states.index(latency_ns(item))).counts();
            let usual = (0..states.0.len()).rev().max_by_key(|index| counts.get(index));
            items.retain(|item| states.index(latency_ns(item)) == usual);
        }
        items
    }
}

#[cfg(test)]
mod tests {
    use super::States;

    #[test]
    fn a_stray_latency_between_two_states_does_not_join_them() {
        let latencies = [70.0, 95.0, 100.0, 110.0, 180.0, 300.0, 390.0, 420.0, 450.0].map(Some);
        let states = States::of(latencies);
        assert_eq!(latencies.map(|one| states.index(one).unwrap()), [0, 0, 0, 0, 1, 2, 2, 2, 2]);
        assert_eq!((states.index(None), states.latency_ns(0)), (None, Some(97.5)));
        assert_eq!(States::of([Some(70.0), Some(110.0), None]).index(None), Some(0));
    }
}
