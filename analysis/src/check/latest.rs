//! Chooses the results to check, and notices those that used to be there.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Detail, Group, Run};
use itertools::Itertools;

use super::nights::{Calendar, Counterparts};
use crate::{Gap, GapKind};

/// Each point's group in the latest of `runs` that has one. `runs` must end with the latest.
pub fn latest_results(data: &dyn Dataset, runs: &[Rc<Run>], metric: &str) -> Result<Vec<Group>> {
    let (mut latest, mut seen) = (Vec::new(), HashSet::new());
    for run in runs.iter().rev() {
        let mut groups = data.groups(run, Detail::needed_for(metric))?;
        groups.retain(|group| seen.insert((&run.machine, group.case_id, group.mpi.clone())));
        latest.splice(..0, groups);
    }
    Ok(latest)
}

/// The runs that have some of `groups`, and the latest run of each suite on each machine, which may
/// have stopped before its first row. The other runs have been repeated since.
pub fn runs_that_count(runs: &[Rc<Run>], groups: &[Group]) -> Vec<Rc<Run>> {
    let mut ids = BTreeSet::from_iter(groups.iter().map(|group| group.run.id));
    ids.extend(runs.iter().rev().unique_by(|run| (&run.machine, &run.suite)).map(|run| run.id));
    runs.iter().filter(|run| ids.contains(&run.id)).cloned().collect()
}

/// The points that the previous run of a checked suite on its machine measured and `groups` lacks.
/// Without this list, an MPI that is no longer on `PATH` or was renamed would go unnoticed.
pub fn absent(
    data: &dyn Dataset,
    calendar: &Calendar,
    checked: &[Rc<Run>],
    groups: &[Group],
) -> Result<Vec<Gap>> {
    let mut absent = Vec::new();
    for run in checked.iter().unique_by(|run| (&run.machine, &run.suite)) {
        let is_alike = |other: &&Rc<Run>| other.machine == run.machine && other.suite == run.suite;
        let Some(last) = calendar.runs[..calendar.night_of(run) as usize].iter().rfind(is_alike)
        else {
            continue;
        };
        let before = data.groups(last, Detail::Times)?;
        let own = groups.iter().filter(|own| own.run.machine == run.machine).cloned().collect_vec();
        let continued =
            BTreeSet::from_iter(Counterparts::of(&before).among(&own).map(|pair| pair.0));
        let gone = (0..)
            .zip(&before)
            .filter(|(index, group)| group.is_measured() && !continued.contains(index));
        let gap = |group: &Group| Gap::new(group.identity(), GapKind::Absent, false);
        absent.extend(gone.map(|(_, group)| gap(group)));
    }
    Ok(absent)
}
