//! Which baseline point each candidate point is held against.

use std::collections::{BTreeMap, HashMap, HashSet};

use halobench_model::{Key, Pages, Value};

use crate::{CaseKeys, Column, Group, Point};

const PAGES: Column = Column::Key(Key::Pages);

/// The values of `pages` that a point with this one pairs with, the best first. Null stands for
/// unknown pages, which pair with any.
pub fn compatible_pages(pages: &Value) -> impl Iterator<Item = Value> {
    let known = Pages::ALL.iter().map(|known| Value::from(known.name()));
    let others = if *pages == Value::Null { known.collect() } else { vec![Value::Null] };
    [pages.clone()].into_iter().chain(others)
}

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
        let circumstances = [
            Key::Pages,
            Key::Warmup,
            Key::Iters,
            Key::Threads,
            Key::Bind,
            Key::RanksPerNode,
            Key::Nodes,
        ];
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
            let point = point.without(given_up);
            let on_pages = |pages: Value| {
                let mut point = point.without(&[PAGES]);
                point.0.extend((pages != Value::Null).then_some((PAGES, pages)));
                free.get(&point).copied()
            };
            *partner = compatible_pages(point.get(PAGES)).find_map(on_pages).flatten();
        }
    }
    partners
}

/// Finds the groups of other runs that continue the history of some groups: those of the same MPI
/// and case. The pages may differ, so that a change of them does not silence a gate.
pub struct Predecessors<'a> {
    groups: &'a [Group],
    /// The indices of the groups of each case, whatever their pages.
    by_case: HashMap<CaseKeys, Vec<usize>>,
    /// The same by a stored case's number, which is much quicker to look up.
    by_number: HashMap<i64, Vec<usize>>,
}

impl<'a> Predecessors<'a> {
    pub fn of(groups: &'a [Group]) -> Self {
        let mut by_case: HashMap<_, Vec<_>> = HashMap::new();
        for (index, group) in groups.iter().enumerate() {
            by_case.entry(group.case.on_pages(Value::Null)).or_default().push(index);
        }
        Self { groups, by_case, by_number: HashMap::new() }
    }

    /// The index of each group that has a counterpart in `others`, which are of one run, with that.
    /// Equal pages pair first, then unknown ones, and then any that no other group has.
    pub fn among<'b>(&mut self, others: &'b [Group]) -> Vec<(usize, &'b Group)> {
        let mut best: BTreeMap<usize, (usize, &Group)> = BTreeMap::new();
        for other in others {
            let alike = self.by_number.entry(other.case_id).or_insert_with(|| {
                self.by_case.get(&other.case.on_pages(Value::Null)).cloned().unwrap_or_default()
            });
            let alike =
                || alike.iter().copied().filter(|&index| self.groups[index].mpi == other.mpi);
            let has_equal = alike().any(|index| self.groups[index].case_id == other.case_id);
            for index in alike() {
                let mut wanted = compatible_pages(self.groups[index].case.get(Key::Pages));
                let rank = wanted.position(|pages| pages == *other.case.get(Key::Pages));
                let Some(rank) = rank.or((!has_equal).then_some(usize::MAX)) else { continue };
                if best.get(&index).is_none_or(|known| rank < known.0) {
                    best.insert(index, (rank, other));
                }
            }
        }
        best.into_iter().map(|(index, (_, other))| (index, other)).collect()
    }
}
