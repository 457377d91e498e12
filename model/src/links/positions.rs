//! Corrects the times between nodes for each rank's position on its node. For example, ranks on the second
//! socket are further from the network adapter on every node, and that is not a fault.

use std::collections::{BTreeMap, HashMap};

use super::pair::PairTime;

/// Positions whose times differ by less than this factor are treated as one, so that each has enough pairs.
const ALIKE: f64 = 1.04;

/// Each rank's number within its node.
pub(super) fn positions(nodes: &[usize]) -> Vec<usize> {
    let mut counts = HashMap::new();
    nodes
        .iter()
        .map(|node| *counts.entry(node).and_modify(|count| *count += 1).or_insert(0))
        .collect()
}

/// The usual time of each group: the geometric mean of its quicker half. Faults do not reach that half,
/// and unlike a median it does not jump between the levels of a network.
fn usual_times<Group: Ord>(times: impl Iterator<Item = (Group, f64)>) -> BTreeMap<Group, f64> {
    let mut groups: BTreeMap<Group, Vec<f64>> = BTreeMap::new();
    times.for_each(|(group, time)| groups.entry(group).or_default().push(time.ln()));
    let usual = |mut logarithms: Vec<f64>| {
        logarithms.sort_by(f64::total_cmp);
        logarithms.truncate(logarithms.len().div_ceil(2));
        (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
    };
    groups.into_iter().map(|(group, logarithms)| (group, usual(logarithms))).collect()
}

/// Scales each pair between nodes to what it would take if its ranks had the best positions.
pub(super) fn level_positions(nodes: &[usize], pairs: &mut [PairTime]) {
    let positions = positions(nodes);
    let mut between = Vec::from_iter(
        pairs.iter_mut().filter(|pair| nodes[pair.ranks[0]] != nodes[pair.ranks[1]]),
    );
    let ends =
        between.iter().flat_map(|pair| pair.ranks.map(|rank| (positions[rank], pair.time_us)));
    let mut ordered = Vec::from_iter(usual_times(ends));
    ordered.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut classes, mut first) = (HashMap::new(), (0, 0.0));
    for (position, time) in ordered {
        if time > first.1 * ALIKE {
            first = (position, time);
        }
        classes.insert(position, first.0);
    }
    let class = |pair: &PairTime| {
        let [a, b] = pair.ranks.map(|rank| classes[&positions[rank]]);
        [a.min(b), a.max(b)]
    };
    let usual = usual_times(between.iter().map(|pair| (class(pair), pair.time_us)));
    let best = usual.values().copied().fold(f64::INFINITY, f64::min);
    between.iter_mut().for_each(|pair| pair.time_us *= best / usual[&class(pair)]);
}
