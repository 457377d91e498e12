//! Sorts the groups of a run into points and candidates, and finds each point's default.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use halobench_dataset::{Group, Row, Weight};
use halobench_model::{Key, Parameters, UNSET, Value};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::pairing::pair;
use crate::rules;
use crate::sides::sample_of;
use crate::statistics::Sample;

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
    /// Whether the keys' default is among the cases here, but was skipped.
    pub default_skipped: bool,
    pub weight: Option<Weight>,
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

pub(super) fn candidate_of(identity: &Parameters, over: &[Key]) -> Parameters {
    let is_set = |(key, value): &(Key, Value)| key.variable().is_none() || *value != UNSET.into();
    over.iter().map(|&key| (key, identity.get(key).clone())).filter(is_set).collect()
}

impl Alternatives {
    /// Groups the indices of `identities` (cases with their MPI builds) by point, and keeps the points that
    /// have more than one candidate. `copy` exchanges nothing, so it is never a candidate.
    pub fn contested(identities: &[Parameters], over: &[Key]) -> Vec<(Parameters, Vec<usize>)> {
        let (leeway, stripped) =
            (rules::between_candidates(over), |one: &Parameters| one.without(over));
        let (keys, mut sides) =
            (identities.iter().map(stripped).collect_vec(), IndexMap::<_, Vec<_>>::new());
        for index in identities.iter().positions(|identity| !identity.is_copy()) {
            sides.entry(candidate_of(&identities[index], over)).or_default().push(index);
        }
        let keys_of = |indices: &[usize]| indices.iter().map(|&index| &keys[index]).collect_vec();
        let partners = |side: &[usize], points: &[usize]| {
            let partners = pair(&keys_of(side), &keys_of(points), &leeway).into_iter();
            partners.map(|partner| partner.map(|index| side[index])).collect_vec()
        };
        // The candidates with the most cases define the points. A case of another candidate may appear at
        // several points: a library without a `route` is compared with MPI on each of MPI's routes.
        let mut firsts = Vec::new();
        for side in sides.values().sorted_by_key(|side| Reverse(side.len())) {
            let paired = partners(side, &firsts).into_iter().flatten().collect::<HashSet<_>>();
            firsts.extend(side.iter().filter(|index| !paired.contains(index)));
        }
        let meetings = sides.values().map(|side| partners(side, &firsts)).collect_vec();
        let appearances = meetings.iter().flatten().flatten().counts();
        let point = |(place, &first): (usize, &usize)| {
            let own = meetings.iter().filter_map(|side| side[place]).sorted().collect_vec();
            // A case that appears at several points is not what tells them apart.
            let is_shared = |(key, value): &&(Key, Value)| {
                let mut only_here = own.iter().filter(|index| appearances[index] == 1);
                only_here.all(|&index| [value, &Value::Null].contains(&keys[index].get(*key)))
            };
            (own.len() > 1)
                .then(|| (keys[first].iter().filter(is_shared).cloned().collect(), own.clone()))
        };
        firsts.iter().enumerate().filter_map(point).sorted_by(|a, b| a.1.cmp(&b.1)).collect()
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
        let members = contested.iter().flat_map(|point| &point.1);
        let candidates = members.map(|&group| candidate(group)).unique().collect_vec();
        let numbers: HashMap<&Parameters, usize> = candidates.iter().zip(0..).collect();
        let number = |group: usize| numbers[&candidate(group)];

        let mut disqualified = BTreeMap::new();
        // A point at which every candidate fails says nothing about any of them.
        for (_, own) in contested
            .iter()
            .filter(|point| point.1.iter().any(|&group| groups[group].is_measured()))
        {
            for &group in own {
                if let Some(row) = groups[group].worst_row().filter(|row| row.status.failed()) {
                    disqualified.entry(number(group)).or_insert_with(|| row.clone());
                }
            }
        }

        let point = |(keys, own): (Parameters, Vec<usize>)| {
            let entry = |group: usize| Entry { group, sample: sample_of(&groups[group], metric) };
            let is_default =
                |group: usize| groups[group].case.with_defaults(over) == *groups[group].case;
            let first = own.iter().copied().find(|&group| is_default(group));
            let default_failed =
                first.is_some_and(|group| disqualified.contains_key(&number(group)));
            let weight = own.iter().find_map(|&group| groups[group].weight_for(metric)).cloned();
            let eligible =
                own.into_iter().filter(|&group| !disqualified.contains_key(&number(group)));
            let eligible =
                eligible.map(entry).filter(|entry| !entry.sample.is_empty()).collect_vec();
            let measured_default = eligible.iter().find(|entry| is_default(entry.group));
            let default = number(measured_default.or(eligible.first())?.group);
            let default_skipped = first.is_some() && !default_failed && measured_default.is_none();
            let entries =
                eligible.into_iter().rev().map(|entry| (number(entry.group), entry)).collect();
            Some(Point { keys, default, default_failed, default_skipped, weight, entries })
        };
        let points = contested.iter().cloned().filter_map(point).collect();
        Self { candidates, points, disqualified }
    }
}
