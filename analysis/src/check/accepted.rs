//! Finds the accepted level that applies to each checked point. It may be older than the history
//! that `check` otherwise reads.

use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Acceptance, Dataset, Detail, Group};
use itertools::Itertools;

use super::Accepted;
use super::nights::{Calendar, Counterparts, NightlyTime, earlier_nights};
use crate::statistics::REFERENCE_NIGHTS;

/// One point's accepted level.
#[derive(Clone)]
pub struct AcceptedNights {
    pub night: u32,
    acceptance: Rc<Acceptance>,
    /// The times of the accepted night and of a few before it, the latest first.
    pub times: Vec<NightlyTime>,
}

/// For each of `groups`, the latest acceptance of its own run or an earlier one on its machine.
pub fn references(
    data: &dyn Dataset,
    calendar: &Calendar,
    groups: &[Group],
    metric: &str,
) -> Result<Vec<Option<AcceptedNights>>> {
    let (mut references, mut counterparts) = (vec![None; groups.len()], Counterparts::of(groups));
    for acceptance in data.acceptances()?.into_iter().rev().map(Rc::new) {
        let Some(run) = calendar.runs.iter().find(|run| run.id == acceptance.run) else { continue };
        let night = calendar.night_of(run);
        let is_wanted = |index: usize| {
            let own = &groups[index].run;
            references[index].is_none()
                && own.machine == run.machine
                && calendar.night_of(own) >= night
        };
        if !(0..groups.len()).any(is_wanted) {
            continue;
        }
        let mut accepted = data.groups_where(run, &[], Detail::needed_for(metric))?;
        accepted.retain(|group| acceptance.points.contains(&(group.case_id, group.mpi.clone())));
        let pairs = counterparts
            .among(&accepted)
            .filter(|(index, group)| is_wanted(*index) && group.costs(metric).next().is_some());
        let (indices, own): (Vec<_>, Vec<_>) =
            pairs.map(|(index, group)| (index, group.clone())).unzip();
        let earlier = earlier_nights(data, calendar, &own, metric, REFERENCE_NIGHTS)?;
        for ((index, group), earlier) in indices.into_iter().zip(&own).zip(earlier) {
            let times = [NightlyTime::of(group, night, metric), earlier.times].concat();
            references[index] =
                Some(AcceptedNights { night, acceptance: acceptance.clone(), times });
        }
    }
    Ok(references)
}

/// The acceptances among `references`, the earliest run first.
pub fn in_force(calendar: &Calendar, references: &[Option<AcceptedNights>]) -> Vec<Accepted> {
    let calls =
        references.iter().flatten().sorted_by_key(|own| (own.night, &own.acceptance.accepted));
    let accepted = |(points, own): (usize, &AcceptedNights)| {
        let (run, Acceptance { accepted, note, .. }) = (calendar.run(own.night), &*own.acceptance);
        let (started, accepted) = (run.started.clone(), accepted.clone());
        Accepted { run: run.id, started, accepted, note: note.clone(), points }
    };
    calls
        .dedup_by_with_count(|a, b| Rc::ptr_eq(&a.acceptance, &b.acceptance))
        .map(accepted)
        .collect()
}
