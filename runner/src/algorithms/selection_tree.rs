//! Adds rules to one of MPICH's selection trees. A tree is a JSON object whose keys are conditions. The
//! first that holds is followed, and there is no way back, so each branch repeats the usual choice.

use halobench_dataset::Rule;
use halobench_model::Op;
use itertools::Itertools;
use serde_json::{Map, Value as Json};

/// The name of MPICH's size condition for `op`, and whether it tests the case's `size` times the number of
/// ranks. The other collectives have no such condition, or one on which the ranks of a call may disagree.
pub fn size_condition(op: Op) -> Option<(&'static str, bool)> {
    match op {
        Op::Bcast | Op::Reduce | Op::Allreduce | Op::Alltoall => Some(("avg_msg_size", false)),
        Op::ReduceScatter | Op::ReduceScatterBlock => Some(("total_msg_size", false)),
        Op::Allgather => Some(("total_msg_size", true)),
        _ => None,
    }
}

/// Chooses among `ranges` of the quantity `name`, which are in ascending order and include both ends.
fn by_range(name: &str, ranges: impl Iterator<Item = ([u64; 2], Json)>, usual: &Json) -> Json {
    let (mut branches, mut next) = (Map::new(), 0);
    for ([from, to], branch) in ranges {
        // MPICH reads each limit as an `int`.
        let [from, to] = [from, to].map(|limit| limit.min(i32::MAX as u64));
        if from > next {
            branches.insert(format!("{name}<{from}"), usual.clone());
        }
        branches.entry(format!("{name}<={to}")).or_insert(branch);
        next = to + 1;
    }
    branches.insert(format!("{name}=any"), usual.clone());
    branches.into()
}

/// The text of `tree`, in which the calls under each rule take `branch(rule, the usual branch)`.
pub fn with_rules(
    mut tree: Json,
    by_op: &[(Op, Vec<&Rule>)],
    branch: impl Fn(&Rule, &Json) -> Json,
) -> String {
    for (op, rules) in by_op {
        let Some(usual) = tree.pointer_mut(&format!("/collective={op}/comm_type=intra")) else {
            continue;
        };
        let by_ranks = rules.iter().copied().into_group_map_by(|rule| rule.ranks.unwrap_or(0));
        let by_size = |(ranks, rules): (u64, Vec<&Rule>)| {
            let Some((name, is_total)) = size_condition(*op) else {
                return ([ranks; 2], branch(rules[0], usual));
            };
            let factor = if is_total { ranks } else { 1 };
            let range = |(rule, [from, to]): (&Rule, [Option<u64>; 2])| {
                (
                    [from.unwrap_or(0) * factor, to.map_or(u64::MAX, |to| (to + 1) * factor - 1)],
                    branch(rule, usual),
                )
            };
            ([ranks; 2], by_range(name, Rule::with_bytes(&rules).map(range), usual))
        };
        *usual = by_range(
            "comm_size",
            by_ranks.into_iter().sorted_by_key(|own| own.0).map(by_size),
            usual,
        );
    }
    format!("{tree:#}\n")
}
