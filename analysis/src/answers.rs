//! Compares a program's answers, such as an energy, with its baseline's. A faster MPI that changes the
//! answer is no gain.

use halobench_dataset::{Group, Row};
use halobench_model::{Key, Status, Value};
use itertools::Itertools;

/// A row whose answer is not that of the reference.
pub struct Disagreement<'a> {
    pub group: &'a Group,
    pub row: &'a Row,
    pub metric: &'a str,
    pub tolerance: f64,
    /// The row's answer, and the reference's.
    pub values: [f64; 2],
    pub reference: (&'a Group, &'a Row),
}

/// Keys that say how a program runs, and not what it computes. The number of ranks may be part of the problem.
fn is_setting(key: Key) -> bool {
    key.variable().is_some()
        || matches!(key, Key::Nodes | Key::RanksPerNode | Key::Bind | Key::CoresPerRank)
}

/// `tolerances` names each answer of a group's program, with its relative tolerance. Among the rows that
/// solve the same problem, the reference is the one that matches `baselines` best, earlier entries counting
/// more. Ties go to the earliest repeat.
pub fn disagreements<'a>(
    groups: &'a [Group],
    baselines: &[(Key, Value)],
    tolerances: impl Fn(&Group) -> Vec<(&'a str, f64)>,
) -> Vec<Disagreement<'a>> {
    let problem = |group: &&Group| {
        Vec::from_iter(group.case.iter().filter(|own| !is_setting(own.0)).cloned())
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
                let values @ [own, right] = [row.value(metric)?, reference.1.value(metric)?];
                ((own - right).abs() > tolerance * right.abs()).then_some(Disagreement {
                    group,
                    row,
                    metric,
                    tolerance,
                    values,
                    reference,
                })
            };
            all.extend(tolerances(group).into_iter().find_map(differs));
        }
    }
    all.into_iter().sorted_by_key(|own| own.row.id).collect()
}
