//! The rules of a finished race, each with the gain that its confirmation measured.

use halobench_dataset::{Adaptive, Dropped, Group, Rule, Withheld};
use halobench_model::{Algorithm, Key};
use itertools::Itertools;

use super::curves::{algorithm_of, size_of};
use super::trial::Trial;
use crate::Finding;

pub struct RuleSet {
    pub confirmed: Vec<ConfirmedRule>,
    pub dropped: Vec<(Rule, Dropped)>,
    pub withheld: Vec<Withheld>,
    /// Whether the confirmation came to its end.
    pub is_settled: bool,
}

pub struct ConfirmedRule {
    pub rule: Rule,
    /// The verdict over all of the rule's sizes.
    pub overall: Finding,
    /// One finding for each point. Its subject is the case, the MPI build and the rule's algorithm.
    pub points: Vec<Finding>,
    /// Whether it reaches the largest size that was tried, so that its gain may go on beyond it.
    pub reaches_largest: bool,
}

/// The final rules of the race that measured `groups`, or `None` if it was not a race for rules. Also
/// returns the groups without the rows that were measured under earlier versions of the rules.
pub fn with_final_rules(groups: &[Group]) -> Option<(RuleSet, Vec<Group>)> {
    let Adaptive { rule_race, confirmed_from, margin, .. } =
        groups.first()?.run.adaptive.as_ref()?;
    let (race, from) = (rule_race.as_ref()?, confirmed_from.unwrap_or(u32::MAX));
    let rules =
        race.rules.iter().filter(|rule| race.is_settled && !rule.fills_gap).cloned().collect_vec();
    let mut kept = groups.to_vec();
    kept.retain_mut(|group| {
        let is_tuned = algorithm_of(group) == Algorithm::TUNED.name();
        group.rows.retain(|row| !is_tuned || row.repeat >= from.into());
        !is_tuned
            || (!group.rows.is_empty()
                && rules.iter().any(|rule| rule.covers(&group.mpi, &group.case)))
    });
    let verdicts = Trial::of(&kept, &rules, from, *margin).verdicts;
    let confirmed = verdicts.overall.iter().sorted_by_key(|own| own.0).map(|(&index, judged)| {
        let rule = &rules[index];
        let own = verdicts
            .points
            .iter()
            .filter(|own| own.0.0 == index)
            .sorted_by_key(|own| size_of(&kept[own.0.1]));
        let points = own.map(|(place, judged)| {
            Finding::of(kept[place.1].identity().with(Key::Algorithm, &*rule.algorithm), judged)
        });
        let whole = Rule { sizes: None, ..rule.clone() };
        let largest =
            groups.iter().filter(|group| whole.covers(&group.mpi, &group.case)).map(size_of).max();
        ConfirmedRule {
            rule: rule.clone(),
            overall: Finding::of(
                [(Key::Algorithm, rule.algorithm.as_str().into())].into_iter().collect(),
                judged,
            ),
            points: points.collect(),
            reaches_largest: rule.sizes.is_some_and(|sizes| Some(sizes[1]) == largest),
        }
    });
    let set = RuleSet {
        confirmed: confirmed.collect(),
        dropped: race.dropped.clone(),
        withheld: race.withheld.clone(),
        is_settled: race.is_settled,
    };
    Some((set, kept))
}
