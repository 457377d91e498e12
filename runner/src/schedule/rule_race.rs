//! What `tune --over algorithm` measures next: first the race, and then rounds that confirm its rules.

use halobench_analysis::statistics::MIN_SEQUENTIAL_REPEATS;
use halobench_analysis::{Curves, RuleLimits};
use halobench_dataset::{Adaptive, Group, RuleRace};
use halobench_model::Op;
use halobench_report::counted;

use super::Status;
use super::adaptive::Strategy;

/// The race ends once this share of the budget is spent, but not before it has had two repeats.
const RACE_SHARE: f64 = 0.35;
const MAX_ROUNDS: u32 = 3;
const MAX_REPEATS_A_ROUND: u32 = 24;
/// A new round begins only if the budget has room for this many repeats, two more than a verdict needs.
const REPEATS_TO_AFFORD: f64 = MIN_SEQUENTIAL_REPEATS as f64 + 2.0;

/// `limits` tells what the rules of an MPI build can say about an operation.
pub struct RaceAlgorithms<L> {
    pub limits: L,
}

/// Ends the confirmation round if it has a verdict or is out of time. If that changes the rules, a new round
/// measures the revised rules, so that the reported gains are those of the rules that are written.
fn review(
    curves: &Curves,
    number: u32,
    from: &mut u32,
    race: &mut RuleRace,
    [spent_s, budget_s]: [f64; 2],
) {
    let repeats = number.saturating_sub(*from);
    let (used_s, left_s) = (spent_s - race.round_began_s, budget_s - spent_s);
    let repeat_s = used_s / f64::from(repeats.max(1));
    let leaves_half = race.round == 1 && used_s >= left_s && left_s > REPEATS_TO_AFFORD * repeat_s;
    let may_end = repeats as usize >= MIN_SEQUENTIAL_REPEATS
        && (leaves_half || repeats >= MAX_REPEATS_A_ROUND || curves.is_decided(&race.rules, *from));
    if !may_end && left_s > repeat_s {
        return;
    }
    let has_time = race.round < MAX_ROUNDS && left_s > REPEATS_TO_AFFORD * repeat_s;
    race.is_settled = !(curves.revise(race, *from, has_time) && has_time && !race.rules.is_empty());
    if !race.is_settled {
        (*from, race.round, race.round_began_s) = (number, race.round + 1, spent_s);
    }
}

impl<L: Fn(&str, Op) -> Option<RuleLimits>> Strategy for RaceAlgorithms<L> {
    fn choose(&self, groups: &[Group], number: u32, status: &mut Status) -> Vec<Vec<usize>> {
        let Adaptive { budget_s, spent_s, margin, confirmed_from, rule_race, .. } =
            &mut status.adaptive;
        let (curves, race) =
            (Curves::of(groups, *margin, &self.limits), rule_race.get_or_insert_default());
        if confirmed_from.is_none() {
            let racing = curves.still_racing(number > 2);
            let has_time = number <= 2 || (*spent_s < RACE_SHARE * *budget_s && !racing.is_empty());
            if has_time && spent_s < budget_s {
                (status.counts, status.summary) = ([0, 3], "racing the algorithms".into());
                return racing.into_iter().map(|group| vec![group]).collect();
            }
            *race = RuleRace {
                rules: curves.proposed(),
                withheld: curves.withheld(),
                round: 1,
                round_began_s: *spent_s,
                ..RuleRace::default()
            };
            race.is_settled = race.rules.is_empty();
        }
        let from = confirmed_from.get_or_insert(number);
        if !race.is_settled {
            review(&curves, number, from, race, [*spent_s, *budget_s]);
        }
        let rules = counted(race.rules.iter().filter(|rule| !rule.fills_gap).count(), "rule");
        if race.is_settled {
            (status.counts, status.summary) = ([3, 3], format!("{rules} confirmed"));
            return Vec::new();
        }
        (status.counts, status.summary) =
            ([race.round.min(2) as usize, 3], format!("confirming {rules}"));
        curves.trial_pairs(&race.rules)
    }
}
