//! Decides which keys make a figure's curves, and which its panels.

use halobench_model::{Case, Key, Parameters, Value};
use halobench_plots::MAX_CURVES;
use itertools::Itertools;

use super::FigureSpec;
use super::datum::Datum;

/// The keys whose values people want to see side by side, as curves in one panel. Earlier keys are
/// preferred.
const LEGEND_KEYS: [Key; 14] = {
    use Key::*;
    [
        Method, Mpi, Label, Run, Machine, Pages, Route, Enqueue, Layout, Overlap, Tile, Reduce,
        Backend, Program,
    ]
};

/// The number of different values that `data` have for `keys` together.
fn distinct(data: &[&Datum], keys: &[Key]) -> usize {
    data.iter()
        .unique_by(|datum| keys.iter().map(|&key| datum.point.get(key)).collect_vec())
        .count()
}

/// Splits `telling`, the keys that tell the data apart, into the keys of the legend and those of the panels.
/// Together with the key `along` the x axis they identify each datum, so two cases are never drawn as one.
/// The keys in `constant` never change within a curve.
pub fn legend_and_facets(
    data: &[Datum],
    along: Key,
    spec: &FigureSpec,
    telling: &[Key],
    constant: &[Key],
) -> [Vec<Key>; 2] {
    let all = data.iter().collect_vec();
    let (chosen, mut free) = ([&spec.by[..], &spec.facet].concat(), telling.to_vec());
    free.retain(|column| *column != along && !chosen.contains(column));
    // A key that only changes along with x, as the ranks do with the nodes, is dropped.
    // Otherwise it would split each curve into single points.
    for column in free.clone() {
        let others = free.iter().chain(&chosen).copied().filter(|&key| key != column).collect_vec();
        let tells_apart = |more: &[Key]| distinct(&all, &[&others, more].concat()) == all.len();
        let are_placement = matches!(
            [along, column],
            [Key::Nodes, Key::Ranks] | [Key::Ranks, Key::Nodes | Key::RanksPerNode]
        );
        let follows = (tells_apart(&[column]) || are_placement) && !constant.contains(&column);
        if tells_apart(&[along]) && follows && !tells_apart(&[]) {
            free.retain(|&other| other != column);
        }
    }
    let (mut legend, measured) =
        (spec.by.clone(), data.iter().filter(|datum| datum.limit.is_none()).collect_vec());
    let count_with = |legend: &[Key], key: Key| distinct(&measured, &[legend, &[key]].concat());
    if legend.is_empty() {
        let variables = free.iter().copied().filter(|key| key.variable().is_some());
        let wanted =
            LEGEND_KEYS.into_iter().filter(|key| free.contains(key)).chain(variables).collect_vec();
        for &key in if wanted.is_empty() || !spec.facet.is_empty() { &free } else { &wanted } {
            if count_with(&legend, key) <= MAX_CURVES || legend.is_empty() {
                legend.push(key);
            }
        }
    }
    // A key that follows from the curve, as a route may from the method, would only part the curves.
    for &key in &free {
        let is_of_limits = data
            .iter()
            .filter(|datum| datum.limit.is_some())
            .map(|datum| datum.point.get(key))
            .all_equal();
        if !legend.is_empty()
            && !legend.contains(&key)
            && is_of_limits
            && count_with(&legend, key) == distinct(&measured, &legend)
        {
            legend.push(key);
        }
    }
    free.retain(|column| !legend.contains(column));
    [legend, [&spec.facet[..], &free].concat()]
}

/// Whether `point` also belongs in the panel of `other`, because it differs only by keys that do not apply to it.
/// NCCL has no `route`, and is to be seen beside the methods on each route.
pub fn belongs_beside(point: &Parameters, other: &Parameters, facets: &[Key]) -> bool {
    let cannot_be_unset =
        |key: Key| Case::default().get(key).is_some_and(|usual| usual.value() != Value::Null);
    let mut differing = facets.iter().filter(|&&key| point.get(key) != other.get(key)).peekable();
    differing.peek().is_some()
        && differing.all(|&key| *point.get(key) == Value::Null && cannot_be_unset(key))
}
