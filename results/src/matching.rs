//! Which baseline point each candidate point is held against.

use std::collections::{HashMap, HashSet};

use halobench_model::Key;

use crate::{Column, Point};

/// The keys that may differ between partners, those that mean least first: what follows from `by`,
/// then how a case was run rather than what it measured.
fn negotiable(by: Column) -> Vec<Column> {
    let followers: &[Key] = match by {
        Column::Key(Key::Backend) => &[Key::Route, Key::Tile, Key::Method],
        Column::Key(Key::Method) => &[Key::Route],
        Column::Key(Key::Ranks) => &[Key::Grid, Key::Nodes],
        Column::Key(Key::Nodes | Key::RanksPerNode) => &[Key::Grid, Key::Ranks],
        Column::Key(Key::Grid) => &[Key::Ranks],
        Column::Key(Key::Axis | Key::Scaling | Key::Size | Key::Dims) | Column::Shape => {
            &[Key::Grid]
        }
        Column::Key(Key::Problem) => &[Key::Periodic],
        Column::Key(Key::Op) => &[Key::Reduce],
        _ => &[],
    };
    let mut columns = match by {
        Column::Key(Key::Size | Key::Dims) => vec![Column::Shape],
        Column::Shape => vec![Column::Key(Key::Size)],
        Column::MpiVersion => vec![Column::Mpi],
        _ => Vec::new(),
    };
    columns.extend(followers.iter().map(|&key| Column::Key(key)));
    // Within one run these differ only on purpose, and other tools' logs do not tell them.
    if by.belongs_to_run() || matches!(by, Column::Mpi | Column::MpiVersion) {
        let circumstances =
            [Key::Warmup, Key::Iters, Key::Threads, Key::Bind, Key::RanksPerNode, Key::Nodes];
        columns.extend(circumstances.map(Column::Key));
    }
    columns
}

/// The index of each candidate's partner. Equal points pair first; the rest then give up one
/// negotiable key after another, and pair where that leaves exactly one baseline to choose.
pub fn partners(baselines: &[&Point], candidates: &[&Point], by: Column) -> Vec<Option<usize>> {
    let negotiable = negotiable(by);
    let mut partners = vec![None; candidates.len()];
    for given_up in (0..=negotiable.len()).map(|count| &negotiable[..count]) {
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        if taken.len() == baselines.len() || partners.iter().all(Option::is_some) {
            break;
        }
        let mut free: HashMap<Point, Option<usize>> = HashMap::new();
        for (index, point) in
            baselines.iter().enumerate().filter(|(index, _)| !taken.contains(index))
        {
            free.entry(point.without(given_up))
                .and_modify(|only| *only = None)
                .or_insert(Some(index));
        }
        for (partner, point) in
            partners.iter_mut().zip(candidates).filter(|(partner, _)| partner.is_none())
        {
            *partner = free.get(&point.without(given_up)).copied().flatten();
        }
    }
    partners
}
