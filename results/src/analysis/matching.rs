//! Which baseline point each candidate point is held against.

use std::collections::{BTreeMap, HashMap, HashSet};

use halobench_model::{Key, Parameters};

use crate::Group;

/// The keys that may differ between partners, the least important first.
fn negotiable(by: Key) -> Vec<Key> {
    // Within one run the circumstances differ only on purpose, and other tools' logs do not tell them.
    let across_setups = by.belongs_to_run() || matches!(by, Key::Mpi | Key::MpiVersion);
    [by.followers(), if across_setups { Key::CIRCUMSTANCES } else { &[] }].concat()
}

/// The index of each candidate's partner. Equal points pair first; the rest then give up one
/// negotiable key after another, and pair where that leaves exactly one baseline to choose.
pub fn partners(
    baselines: &[&Parameters],
    candidates: &[&Parameters],
    by: Key,
) -> Vec<Option<usize>> {
    let negotiable = negotiable(by);
    let mut partners = vec![None; candidates.len()];
    for given_up in (0..=negotiable.len()).map(|count| &negotiable[..count]) {
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        if taken.len() == baselines.len() || partners.iter().all(Option::is_some) {
            break;
        }
        let mut free: HashMap<Parameters, Option<usize>> = HashMap::new();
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
            *partner = point.compatible().find_map(|variant| free.get(&variant).copied()).flatten();
        }
    }
    partners
}

/// Finds the groups of other runs that continue the history of some groups: those of the same MPI
/// and case. The pages may differ, so that a change of them does not silence a gate.
pub struct Predecessors<'a> {
    groups: &'a [Group],
    /// The indices of the groups of each case, whatever their pages.
    by_case: HashMap<Parameters, Vec<usize>>,
    /// The same by a stored case's number, which is much quicker to look up.
    by_number: HashMap<i64, Vec<usize>>,
}

impl<'a> Predecessors<'a> {
    pub fn of(groups: &'a [Group]) -> Self {
        let mut by_case: HashMap<_, Vec<_>> = HashMap::new();
        for (index, group) in groups.iter().enumerate() {
            by_case.entry(group.case.without(&[Key::OFTEN_UNKNOWN])).or_default().push(index);
        }
        Self { groups, by_case, by_number: HashMap::new() }
    }

    /// The index of each group that has a counterpart in `others`, which are of one run, with that.
    /// Equal pages pair first, then unknown ones, and then any that no other group has.
    pub fn among<'b>(&mut self, others: &'b [Group]) -> Vec<(usize, &'b Group)> {
        let mut best: BTreeMap<usize, (usize, &Group)> = BTreeMap::new();
        for other in others {
            let alike = self.by_number.entry(other.case_id).or_insert_with(|| {
                self.by_case
                    .get(&other.case.without(&[Key::OFTEN_UNKNOWN]))
                    .cloned()
                    .unwrap_or_default()
            });
            let alike =
                || alike.iter().copied().filter(|&index| self.groups[index].mpi == other.mpi);
            let has_equal = alike().any(|index| self.groups[index].case_id == other.case_id);
            for index in alike() {
                let (own, theirs) = (&self.groups[index], other.case.as_ref());
                let rank = (own.case_id == other.case_id)
                    .then_some(0)
                    .or_else(|| own.case.compatible().position(|variant| variant == *theirs));
                let Some(rank) = rank.or((!has_equal).then_some(usize::MAX)) else { continue };
                if best.get(&index).is_none_or(|known| rank < known.0) {
                    best.insert(index, (rank, other));
                }
            }
        }
        best.into_iter().map(|(index, (_, other))| (index, other)).collect()
    }
}
