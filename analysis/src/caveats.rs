//! The caveats on a verdict: reasons why the two sides may differ other than the key that is being
//! compared. Either a measurement was disturbed, or the sides were not measured in the same way.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Group, MCA_SETTINGS};
use halobench_model::{Disturbance, Key, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Baseline,
    Candidate,
    Both,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    Disturbed(Side, Disturbance),
    /// This side's time is a mean over the ranks, and the other's is the slowest rank's.
    MeanOverRanks(Side),
    /// The values that the baseline and the candidate had.
    DifferentValues(Key, [BTreeSet<Value>; 2]),
    DifferentMcaFiles,
    /// Too few launches of the sides share a state of the machine.
    DifferentStates,
}

impl Caveat {
    /// Adds it to the caveats of several points. A disturbance stays one caveat, with every side that had it.
    pub(crate) fn add_to(&self, all: &mut BTreeSet<Self>) {
        let mut joined = self.clone();
        if let Self::Disturbed(side, cause) = &mut joined {
            for other in [Side::Baseline, Side::Candidate, Side::Both] {
                if all.remove(&Self::Disturbed(other, cause.clone())) && other != *side {
                    *side = Side::Both;
                }
            }
        }
        all.insert(joined);
    }
}

const COMPARED_KEYS: [Key; 3] = [Key::Nodes, Key::Iters, Key::Warmup];

/// How the measurements of one side of a verdict were made.
#[derive(Clone, Default)]
pub struct Conditions {
    disturbances: BTreeSet<Disturbance>,
    /// For [`COMPARED_KEYS`]: the nodes that were used, and the iterations that were asked for. A
    /// number that comes from a time budget differs in every launch, and deserves no caveat.
    values: [BTreeSet<Value>; 3],
    mca_settings: BTreeSet<Rc<str>>,
    are_means: BTreeSet<bool>,
}

/// Whether both sides have values and those differ. A side with no values is unknown rather than
/// different: an imported log may not record its nodes, and MPICH has no MCA parameters.
fn differ<T: PartialEq>(before: &BTreeSet<T>, after: &BTreeSet<T>) -> bool {
    !before.is_empty() && !after.is_empty() && before != after
}

impl Conditions {
    pub fn add(&mut self, group: &Group, data: &dyn Dataset) -> Result<()> {
        let [nodes, iters, warmup] = &mut self.values;
        iters.insert(group.case.get(Key::Iters).clone());
        warmup.insert(group.case.get(Key::Warmup).clone());
        self.are_means.extend(group.is_mean_over_ranks);
        for row in group.measured() {
            self.disturbances.extend(row.disturbances.iter().cloned());
            nodes.extend(row.nodes.map(Value::Integer));
            let settings = row.launch.map(|launch| data.launch_fact(launch, MCA_SETTINGS));
            self.mca_settings.extend(settings.transpose()?.flatten());
        }
        Ok(())
    }

    /// A copy that lists only the disturbances in `kept`. Launches with other disturbances were not used.
    pub fn with_only(&self, kept: &[Disturbance]) -> Self {
        let disturbances =
            self.disturbances.iter().filter(|own| kept.contains(own)).cloned().collect();
        Self { disturbances, ..self.clone() }
    }

    /// The caveats on comparing `after` with this baseline. The key `by` differs on purpose.
    pub fn caveats(&self, after: &Self, by: Key, in_different_states: bool) -> BTreeSet<Caveat> {
        let side = |of_baseline, of_candidate| match (of_baseline, of_candidate) {
            (true, true) => Side::Both,
            (true, false) => Side::Baseline,
            _ => Side::Candidate,
        };
        let mut caveats =
            BTreeSet::from_iter(in_different_states.then_some(Caveat::DifferentStates));
        for cause in self.disturbances.union(&after.disturbances) {
            let side = side(self.disturbances.contains(cause), after.disturbances.contains(cause));
            caveats.insert(Caveat::Disturbed(side, cause.clone()));
        }
        if differ(&self.are_means, &after.are_means) {
            caveats.insert(Caveat::MeanOverRanks(side(self.are_means.contains(&true), false)));
        }
        let on_purpose = if by == Key::RanksPerNode { Key::Nodes } else { by };
        for (key, (before, after)) in
            COMPARED_KEYS.into_iter().zip(self.values.iter().zip(&after.values))
        {
            if key != on_purpose && differ(before, after) {
                caveats.insert(Caveat::DifferentValues(key, [before.clone(), after.clone()]));
            }
        }
        caveats.extend(
            differ(&self.mca_settings, &after.mca_settings).then_some(Caveat::DifferentMcaFiles),
        );
        caveats
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disturbance_of_either_side_at_different_points_is_one_caveat() {
        let of = |side| Caveat::Disturbed(side, Disturbance::Oversubscribed);
        for (sides, joined) in [
            ([Side::Candidate, Side::Candidate], Side::Candidate),
            ([Side::Candidate, Side::Baseline], Side::Both),
            ([Side::Both, Side::Baseline], Side::Both),
        ] {
            let mut all = BTreeSet::new();
            sides.into_iter().for_each(|side| of(side).add_to(&mut all));
            assert_eq!(all, [of(joined)].into());
        }
    }
}
