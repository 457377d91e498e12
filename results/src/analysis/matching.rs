//! Decides which results are compared with each other: a candidate point with a baseline point for
//! `compare`, and a group with its counterparts in other runs for `check`.

use std::collections::{BTreeMap, HashMap, HashSet};

use halobench_model::{Key, Parameters};

use crate::Group;

/// The keys in which a candidate and its baseline may differ when comparing by `by`, the least
/// important first.
fn ignorable_keys(by: Key) -> Vec<Key> {
    // Keys such as `iters` and `bind` may differ only between runs or MPI builds, where one side
    // may be another tool's log that does not record them. Within one setup they differ only on
    // purpose.
    let across_setups = by.belongs_to_run() || matches!(by, Key::Mpi | Key::MpiVersion);
    [by.dependent_keys(), if across_setups { Key::CIRCUMSTANCES } else { &[] }].concat()
}

/// For each candidate, the index of the baseline to compare it with. Equal points are paired first.
/// The rest are tried again with one more negotiable key ignored in each round, and a candidate is
/// paired when exactly one baseline matches among those that earlier rounds left free. Several
/// candidates may get the same baseline in one round.
pub fn partners(
    baselines: &[&Parameters],
    candidates: &[&Parameters],
    by: Key,
) -> Vec<Option<usize>> {
    let ignorable_keys = ignorable_keys(by);
    let mut partners = vec![None; candidates.len()];
    for given_up in (0..=ignorable_keys.len()).map(|count| &ignorable_keys[..count]) {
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

/// Finds the counterparts of some groups in other runs, that is, the groups with the same MPI and
/// case. `pages` may differ, so that changing it does not leave a nightly `check` with no history
/// to detect a regression against.
pub struct Counterparts<'a> {
    groups: &'a [Group],
    /// The indices into `groups` for each case, with `pages` removed from the case.
    by_case: HashMap<Parameters, Vec<usize>>,
    /// A cache of `by_case` under the case's database id, which is much quicker to look up.
    by_number: HashMap<i64, Vec<usize>>,
}

impl<'a> Counterparts<'a> {
    pub fn of(groups: &'a [Group]) -> Self {
        let mut by_case: HashMap<_, Vec<_>> = HashMap::new();
        for (index, group) in groups.iter().enumerate() {
            by_case.entry(group.case.without(&[Key::WILDCARD_IF_NULL])).or_default().push(index);
        }
        Self { groups, by_case, by_number: HashMap::new() }
    }

    /// Returns the index of each group that has a counterpart in `others`, together with that
    /// counterpart. `others` must all come from one run. A counterpart with equal `pages` is
    /// preferred, then one where either side's `pages` is unknown, and last one with different
    /// `pages` that is not the exact match of another group.
    pub fn among<'b>(&mut self, others: &'b [Group]) -> Vec<(usize, &'b Group)> {
        let mut best: BTreeMap<usize, (usize, &Group)> = BTreeMap::new();
        for other in others {
            let alike = self.by_number.entry(other.case_id).or_insert_with(|| {
                self.by_case
                    .get(&other.case.without(&[Key::WILDCARD_IF_NULL]))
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
