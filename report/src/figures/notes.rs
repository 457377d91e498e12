//! The sentences below a figure, on its marked points and on those that it lacks.

use halobench_dataset::Group;
use halobench_model::{Key, Parameters, Status, Value};
use itertools::Itertools;

use super::datum::Datum;
use crate::cells::{KeyColumns, described};
use crate::counted;
use crate::words::{first_clause, some_of};

const MAX_CAUSES: usize = 4;
const MAX_CAUSE_WIDTH: usize = 160;

pub fn on_marks<'a>(data: impl Iterator<Item = &'a Datum> + Clone) -> Vec<String> {
    let causes = some_of(data.clone().flat_map(|datum| &datum.disturbances).cloned(), 3, "; ");
    let has =
        |test: fn(&Datum) -> bool, text: &str| data.clone().any(test).then(|| text.to_owned());
    let notes = [
        has(
            |datum| datum.fitted.is_some(),
            "Lines are fitted, as time = latency + bytes / bandwidth in each range of sizes.",
        ),
        has(
            |datum| !datum.disturbances.is_empty(),
            &format!("× marks a disturbed point: {causes}."),
        ),
        has(
            |datum| datum.is_in_other_state,
            "A ringed point was measured in another state of the machine.",
        ),
    ];
    notes.into_iter().flatten().collect()
}

/// Names `missing` by the values that no point in `measured` has, such as `method=nccl`, and counts the others.
fn named(missing: &[Parameters], measured: &[Parameters], keys: &[Key]) -> String {
    let name = |point: &Parameters| {
        let is_only_missing = |&&key: &&Key| {
            *point.get(key) != Value::Null
                && measured.iter().all(|other| other.get(key) != point.get(key))
        };
        keys.iter().find(is_only_missing).map(|&key| described(point, &[key]))
    };
    let others = missing.iter().filter(|point| name(point).is_none()).collect_vec();
    let counted = others.first().map(|first| {
        let is_shared = |&key: &Key| others.iter().all(|other| other.get(key) == first.get(key));
        match described(first, &keys.iter().copied().filter(is_shared).collect_vec()) {
            shared if shared.is_empty() => counted(others.len(), "point"),
            shared => format!("{} with {shared}", counted(others.len(), "point")),
        }
    });
    some_of(counted.into_iter().chain(missing.iter().filter_map(name)), 5, "; ")
}

/// The first clause of the reason why `group` has no time.
fn cause(group: &Group) -> &str {
    group.worst_row().map_or("", |row| first_clause(row.cause()))
}

/// A sentence for each of the commonest reasons why some of `groups` have no time.
pub fn on_missing(groups: &[&Group]) -> Vec<String> {
    let (measured, missing): (Vec<&Group>, Vec<&Group>) =
        groups.iter().partition(|group| group.is_measured());
    if missing.is_empty() {
        return Vec::new();
    }
    let [measured, all] = [&measured[..], groups]
        .map(|groups| groups.iter().map(|group| group.identity()).collect_vec());
    let keys = KeyColumns::of(all.iter()).columns;
    // Reasons that differ only in their numbers, such as those of 32 and of 64 ranks, are one.
    let kind = |group: &&Group| {
        (group.status(), cause(group).replace(|own: char| own.is_ascii_digit(), ""))
    };
    let kinds = missing.into_iter().into_group_map_by(kind).into_iter();
    let kinds = kinds
        .sorted_by_key(|(kind, groups)| {
            (!kind.0.failed(), usize::MAX - groups.len(), kind.1.clone())
        })
        .collect_vec();
    let say = |((status, _), groups): &((Status, _), Vec<&Group>)| {
        let points = groups.iter().map(|group| group.identity()).collect_vec();
        let (cause, are_alike) =
            (cause(groups[0]), groups.iter().map(|group| cause(group)).all_equal());
        let example = if are_alike { ":" } else { ", for example:" };
        let cause = console::truncate_str(cause, MAX_CAUSE_WIDTH, "...");
        format!("Not drawn: {} ({status}{example} {cause}).", named(&points, &measured, &keys))
    };
    let others: usize = kinds.iter().skip(MAX_CAUSES).map(|kind| kind.1.len()).sum();
    let more =
        (others > 0).then(|| format!("Not drawn for other reasons: {}.", counted(others, "point")));
    kinds.iter().take(MAX_CAUSES).map(say).chain(more).collect()
}
