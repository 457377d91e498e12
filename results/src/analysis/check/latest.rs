//! Chooses the results to check, and notices those that used to be there.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Parameters, TIME_US};
use itertools::Itertools;

use super::nights::Calendar;
use crate::analysis::matching::Counterparts;
use crate::{Database, Filter, Group, Run};

/// Each point's group in the latest of `runs` that has one. `runs` must end with the latest.
pub fn latest_results(
    database: &Database,
    runs: &[Rc<Run>],
    filter: &Filter,
    metric: &str,
) -> Result<Vec<Group>> {
    let (mut latest, mut seen) = (Vec::<Group>::new(), HashSet::new());
    for run in runs.iter().rev() {
        let mut groups = database.groups(run, filter)?;
        // A failed launch of a program that prints a table is made good by a later table.
        let has_later_table = |group: &Group| {
            let is_table = |later: &Group| {
                (&later.planned_case, &later.mpi, &later.run.machine)
                    == (&group.planned_case, &group.mpi, &run.machine)
            };
            group.is_failed_table() && latest.iter().any(is_table)
        };
        groups.retain(|group| {
            !has_later_table(group) && seen.insert((&run.machine, group.case_id, group.mpi.clone()))
        });
        database.load_metric(metric, &mut groups)?;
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
    database: &Database,
    calendar: &Calendar,
    checked: &[Rc<Run>],
    groups: &[Group],
    filter: &Filter,
) -> Result<Vec<Parameters>> {
    let mut absent = Vec::new();
    for run in checked.iter().unique_by(|run| (&run.machine, &run.suite)) {
        let earlier = &calendar.runs[..calendar.night_of(run) as usize];
        let Some(last) = earlier
            .iter()
            .rfind(|other| (&other.machine, &other.suite) == (&run.machine, &run.suite))
        else {
            continue;
        };
        let before = database.groups(last, filter)?;
        let (mut counterparts, mut continued) = (Counterparts::of(&before), BTreeSet::new());
        for own in groups
            .chunk_by(|a, b| a.run.id == b.run.id)
            .filter(|own| own[0].run.machine == run.machine)
        {
            continued.extend(counterparts.among(own).into_iter().map(|pair| pair.0));
        }
        let gone = (0..)
            .zip(&before)
            .filter(|(index, group)| group.spread(TIME_US).is_some() && !continued.contains(index));
        absent.extend(gone.map(|(_, group)| group.identity()));
    }
    Ok(absent)
}
