//! What `repeats: auto`, `tune` and `bisect` measure next.

use halobench_analysis::statistics::MIN_SEQUENTIAL_REPEATS;
use halobench_analysis::{Alternatives, Search, Settling};
use halobench_dataset::{Group, Step};
use halobench_model::{Key, TIME_US, Value};
use halobench_report::counted;

use super::Status;
use super::adaptive::Strategy;

/// The race ends once this share of the budget is spent. The rest is for the confirmation.
const RACE_SHARE: f64 = 0.6;
/// The race has at least this many repeats, whatever they cost.
const MIN_RACE_REPEATS: u32 = 2;

/// If more than this many unsettled points show no difference so far, each is measured only once in `TURNS`
/// repeats, leaving more of the budget for the points that do. With fewer points, the cost of the launch
/// itself dominates, and skipping them saves little.
const MANY_POINTS: usize = 100;
const TURNS: usize = 3;

/// Measures the points that are not settled. The first of `baselines` that the run has counts.
pub struct SettlePoints {
    pub baselines: Vec<(Key, Value)>,
}

impl Strategy for SettlePoints {
    fn choose(&self, all: &[Group], number: u32, status: &mut Status) -> Vec<Vec<usize>> {
        let Settling { baseline, points, open, suspects, .. } =
            Settling::of(all, &self.baselines, status.adaptive.margin);
        let against =
            baseline.map(|(key, value)| format!(" against {key}={value}")).unwrap_or_default();
        status.counts = [points - open.len(), points];
        status.summary = match points {
            0 => "no point settled".into(),
            _ => format!("{} of {} settled{against}", status.counts[0], counted(points, "point")),
        };
        let is_screened = number as usize > MIN_SEQUENTIAL_REPEATS;
        let take_turns =
            is_screened && !suspects.is_empty() && open.len() - suspects.len() > MANY_POINTS;
        let is_due = |(index, groups): &(usize, Vec<usize>)| {
            let turn = all[groups[0]].case_id as usize % TURNS;
            !take_turns || suspects.contains(index) || turn == number as usize % TURNS
        };
        open.into_iter().enumerate().filter(is_due).map(|own| own.1).collect()
    }
}

/// Races the values of the keys `over`, and then confirms the winners.
pub struct RaceCandidates {
    pub over: Vec<Key>,
}

impl Strategy for RaceCandidates {
    fn choose(&self, groups: &[Group], number: u32, status: &mut Status) -> Vec<Vec<usize>> {
        let (alternatives, adaptive) =
            (Alternatives::of(groups, &self.over, TIME_US), &mut status.adaptive);
        let all = alternatives.candidate_count();
        if adaptive.confirmed_from.is_none() {
            let (racing, left) =
                alternatives.still_racing(i64::from(number) - 1, adaptive.margin.ln_1p());
            let has_time = adaptive.spent_s < RACE_SHARE * adaptive.budget_s;
            if number <= MIN_RACE_REPEATS || (has_time && !racing.is_empty()) {
                status.counts = [all - left, all];
                status.summary = if all == 0 {
                    "racing".into()
                } else {
                    format!("racing {left} of {}", counted(all, "candidate"))
                };
                return racing.into_iter().map(|group| vec![group]).collect();
            }
        }
        let from = *adaptive.confirmed_from.get_or_insert(number);
        let mut pairs = alternatives.still_unconfirmed(from, adaptive.margin);
        pairs.extend(alternatives.untried_pairs(groups, &self.over, from, adaptive.margin));
        status.counts = [all - all.min(usize::from(!pairs.is_empty())), all];
        status.summary = match pairs.is_empty() {
            true => format!("{} ranked", counted(all, "candidate")),
            false => "confirming the winner".into(),
        };
        pairs
    }
}

/// Searches for the first slower value of a key.
pub struct Bisect;

impl Strategy for Bisect {
    fn choose(&self, groups: &[Group], number: u32, status: &mut Status) -> Vec<Vec<usize>> {
        let Some(state) = &mut status.adaptive.bisection else { return Vec::new() };
        let mut search = Search::of(groups, state, status.adaptive.margin);
        let wanted = search.advance(number);
        *state = search.state;
        let (all, good) = (state.values.len(), state.good.last().copied().unwrap_or(0));
        let open = state.slow.last().map_or(all, |slow| slow - good);
        status.counts = [all - open, all];
        status.summary = match state.step {
            Step::Testing(value) => format!(
                "testing {}={}, with {} open",
                state.key,
                state.values[value],
                counted(open, "value")
            ),
            Step::Confirming => "confirming the boundary".into(),
            _ => format!("{} measured", counted(state.good.len() + state.slow.len(), "value")),
        };
        wanted
    }
}
