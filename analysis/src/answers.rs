//! Compares a program's answers, such as an energy, with its baseline's. A faster MPI that changes the
//! answer is no gain.

use std::collections::BTreeMap;

use halobench_dataset::{Group, Row};
use halobench_model::{Key, Measurement, Scope, Status, Value};
use itertools::Itertools;

/// A row whose answer is not that of the reference.
pub struct Disagreement<'a> {
    pub group: &'a Group,
    pub row: &'a Row,
    pub metric: &'a str,
    pub tolerance: f64,
    /// The rank that printed it, if the ranks print different answers.
    pub rank: Option<u32>,
    /// The row's answer, and the reference's.
    pub values: [f64; 2],
    pub reference: (&'a Group, &'a Row),
}

/// Keys that say how a program runs, and not what it computes. The number of ranks may be part of the problem.
fn is_setting(key: Key) -> bool {
    key.variable().is_some()
        || matches!(key, Key::Nodes | Key::RanksPerNode | Key::Bind | Key::CoresPerRank)
}

/// The answers of those ranks that differ from the row's own.
fn of_ranks(row: &Row, metric: &str) -> BTreeMap<Option<u32>, f64> {
    let own = row.measurements.iter().filter(|one| one.metric == metric);
    let of_rank = |one: &Measurement| match one.scope {
        Scope::Rank(rank) => Some((Some(rank), one.value)),
        _ => None,
    };
    own.filter_map(of_rank).collect()
}

/// `alternatives` are the keys whose values the user sets against each other, such as compiler flags. They
/// are ways to solve one problem, unless they give its size.
///
/// `tolerances` names each answer of a group's program, with its relative tolerance. Among the rows that
/// solve the same problem, the reference is the one that matches `baselines` best, earlier entries counting
/// more. Ties go to the earliest repeat.
pub fn disagreements<'a>(
    groups: &'a [Group],
    baselines: &[(Key, Value)],
    alternatives: &[Key],
    tolerances: impl Fn(&Group) -> Vec<(&'a str, f64)>,
) -> Vec<Disagreement<'a>> {
    let is_alternative =
        |key| alternatives.contains(&key) && !matches!(key, Key::Ranks | Key::Size | Key::Scaling);
    let problem = |group: &&Group| {
        let keys = group.case.iter().filter(|own| !is_setting(own.0) && !is_alternative(own.0));
        keys.cloned().collect_vec()
    };
    let mut all = Vec::new();
    for alike in groups.iter().into_group_map_by(problem).into_values() {
        let rows = alike.iter().flat_map(|&group| {
            group.rows.iter().filter(|row| row.status == Status::Ok).map(move |row| (group, row))
        });
        let distance = |(group, row): &(&Group, &Row)| {
            (
                baselines.iter().map(|(key, value)| group.value(*key) != *value).collect_vec(),
                row.repeat,
            )
        };
        let Some(reference) = rows.clone().min_by_key(distance) else { continue };
        for (group, row) in rows {
            let differs = |(metric, tolerance): (&'a str, f64)| {
                let usual = [row.value(metric)?, reference.1.value(metric)?];
                let ranks = [row, reference.1].map(|row| of_ranks(row, metric));
                let mut named = [&None].into_iter().chain(ranks.iter().flat_map(BTreeMap::keys));
                named.find_map(|&rank| {
                    let values @ [own, right] =
                        [0, 1].map(|side| *ranks[side].get(&rank).unwrap_or(&usual[side]));
                    ((own - right).abs() > tolerance * right.abs()).then_some(Disagreement {
                        group,
                        row,
                        metric,
                        tolerance,
                        rank,
                        values,
                        reference,
                    })
                })
            };
            all.extend(tolerances(group).into_iter().find_map(differs));
        }
    }
    all.into_iter().sorted_by_key(|own| own.row.id).collect()
}
