//! Sorts the groups of a run into points and candidates, and finds each point's default.

use std::collections::{BTreeMap, HashMap};

use halobench_model::{Key, Keyed, Parameters, UNSET, Value};
use itertools::Itertools;

use crate::analysis::sides::sample_of;
use crate::analysis::statistics::Sample;
use crate::{Group, Row};

/// One candidate at one point.
pub(super) struct Entry {
    /// The index of its group.
    pub group: usize,
    pub sample: Sample,
}

impl Entry {
    /// The observations of the repeats for which `wanted` holds.
    pub fn repeats(&self, wanted: impl Fn(i64) -> bool) -> Sample {
        self.sample
            .iter()
            .filter(|(unit, _)| wanted(unit.1))
            .map(|(&unit, &one)| (unit, one))
            .collect()
    }
}

/// A point at which some candidate has times.
pub(super) struct Point {
    pub keys: Parameters,
    /// The candidate that the others are compared with.
    pub default: usize,
    pub default_failed: bool,
    /// The candidates that have times here and may win.
    pub entries: BTreeMap<usize, Entry>,
}

/// The results of a run as a choice among candidates. A candidate is named by its index.
pub struct Alternatives {
    pub(super) candidates: Vec<Parameters>,
    pub(super) points: Vec<Point>,
    /// The candidates that must not win, each with a row that shows why.
    pub(super) disqualified: BTreeMap<usize, Row>,
}

fn candidate_of(identity: &Parameters, over: &[Key]) -> Parameters {
    let is_set = |(key, value): &(Key, Value)| key.variable().is_none() || *value != UNSET.into();
    over.iter().map(|&key| (key, identity.named_value(key))).filter(is_set).collect()
}

/// The keys that are no part of a point: `over`, and those that only change along with them.
fn choice_keys(identities: &[&Parameters], over: &[Key]) -> Vec<Key> {
    let count = |left_out: &[Key]| {
        identities
            .iter()
            .map(|one| (one.without(left_out), candidate_of(one, over)))
            .unique()
            .count()
    };
    let (mut keys, all) = (over.to_vec(), count(over));
    for &key in over.iter().flat_map(|key| key.keys_of_a_choice()) {
        keys.push(key);
        if count(&keys) < all {
            keys.pop();
        }
    }
    keys
}

/// Moves the cases that have no use for `key` to each point that differs from theirs only in it. So
/// `nccl`, which has no route, meets MPI's methods on each of their routes.
fn spread_over(key: Key, points: &mut HashMap<Parameters, Vec<usize>>) {
    let having = points.keys().filter(|point| *point.get(key) != Value::Null).cloned();
    for (lacking, having) in having.into_group_map_by(|point| point.without(&[key])) {
        let Some(cases) = points.remove(&lacking) else { continue };
        for point in having {
            let own = points.entry(point).or_default();
            own.extend(&cases);
            own.sort_unstable();
        }
    }
}

impl Alternatives {
    /// The indices of `identities`, which are cases with their MPIs, at each point that has more than
    /// one candidate. `copy` exchanges nothing, and so is none.
    pub fn contested(identities: &[Parameters], over: &[Key]) -> Vec<(Parameters, Vec<usize>)> {
        let indices = identities.iter().positions(|identity| !identity.is_copy()).collect_vec();
        let keys =
            choice_keys(&indices.iter().map(|&index| &identities[index]).collect_vec(), over);
        let mut points = indices
            .into_iter()
            .map(|index| (identities[index].without(&keys), index))
            .into_group_map();
        let staying = over.iter().flat_map(|key| key.keys_of_a_choice());
        staying.filter(|key| !keys.contains(key)).for_each(|&key| spread_over(key, &mut points));
        let is_contested = |own: &[usize]| {
            !own.iter().map(|&index| candidate_of(&identities[index], over)).all_equal()
        };
        points
            .into_iter()
            .filter(|point| is_contested(&point.1))
            .sorted_by(|a, b| a.1.cmp(&b.1))
            .collect()
    }

    pub fn candidate_count(&self) -> usize {
        self.candidates.len()
    }

    /// `groups` must be in the order in which their cases were written. Where no candidate is the
    /// default of its keys, or that one has failed, the first takes its place.
    pub fn of(groups: &[Group], over: &[Key], metric: &str) -> Self {
        let identities = groups.iter().map(Group::identity).collect_vec();
        let contested = Self::contested(&identities, over);
        let candidate = |group: usize| candidate_of(&identities[group], over);
        let candidates = contested
            .iter()
            .flat_map(|point| &point.1)
            .map(|&group| candidate(group))
            .unique()
            .collect_vec();
        let numbers: HashMap<&Parameters, usize> = candidates.iter().zip(0..).collect();
        let number = |group: usize| numbers[&candidate(group)];

        let mut disqualified = BTreeMap::new();
        // A point at which every candidate fails says nothing about any of them.
        for (_, own) in contested
            .iter()
            .filter(|point| point.1.iter().any(|&group| groups[group].measured().next().is_some()))
        {
            for &group in own {
                if let Some(row) = groups[group].worst_row().filter(|row| row.status.failed()) {
                    disqualified.entry(number(group)).or_insert_with(|| row.clone());
                }
            }
        }
        // A program that prints a table fails as a whole, in a group that belongs to no point.
        for group in groups.iter().positions(Group::is_failed_table) {
            let failure = groups[group].worst_row().filter(|row| row.status.failed());
            disqualified.extend(numbers.get(&candidate(group)).copied().zip(failure.cloned()));
        }

        let point = |(keys, own): (Parameters, Vec<usize>)| {
            let entry = |group: usize| Entry { group, sample: sample_of(&groups[group], metric) };
            let is_default =
                |group: usize| groups[group].case.with_defaults(over) == *groups[group].case;
            let first = own.iter().copied().find(|&group| is_default(group));
            let default_failed =
                first.is_some_and(|group| disqualified.contains_key(&number(group)));
            let eligible =
                own.into_iter().filter(|&group| !disqualified.contains_key(&number(group)));
            let eligible =
                eligible.map(entry).filter(|entry| !entry.sample.is_empty()).collect_vec();
            let default = number(
                eligible.iter().find(|entry| is_default(entry.group)).or(eligible.first())?.group,
            );
            let entries =
                eligible.into_iter().rev().map(|entry| (number(entry.group), entry)).collect();
            Some(Point { keys, default, default_failed, entries })
        };
        let points = contested.iter().cloned().filter_map(point).collect();
        Self { candidates, points, disqualified }
    }
}
