//! Finds the accepted level that applies to each checked point. It may be older than the history
//! that `check` otherwise reads.

use anyhow::Result;
use itertools::Itertools;

use super::nights::{Calendar, NightlyTime, earlier_nights};
use super::{Accepted, CheckOptions};
use crate::analysis::matching::Counterparts;
use crate::analysis::statistics::REFERENCE_NIGHTS;
use crate::{Database, Filter, Group};

/// One point's accepted level.
#[derive(Clone)]
pub struct AcceptedNights {
    pub night: u32,
    accepted: String,
    note: Option<String>,
    /// The times of the accepted night and of a few before it, the latest first.
    pub times: Vec<NightlyTime>,
}

/// For each of `groups`, the latest acceptance of its own run or an earlier one on its machine.
pub fn references(
    database: &Database,
    calendar: &Calendar,
    groups: &[Group],
    options: &CheckOptions,
) -> Result<Vec<Option<AcceptedNights>>> {
    let (mut references, mut counterparts) = (vec![None; groups.len()], Counterparts::of(groups));
    for acceptance in database.acceptances()?.into_iter().rev() {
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
        let mut accepted = database.unsorted_groups(run, &Filter::default())?;
        accepted.retain(|group| acceptance.points.contains(&(group.case_id, group.mpi.clone())));
        database.load_metric(&options.metric, &mut accepted)?;
        let pairs = counterparts.among(&accepted).into_iter();
        let pairs = pairs.filter(|(index, group)| {
            is_wanted(*index) && group.median_cost(&options.metric).is_some()
        });
        let (indices, own): (Vec<_>, Vec<_>) =
            pairs.map(|(index, group)| (index, group.clone())).unzip();
        let earlier = earlier_nights(database, calendar, &own, options, REFERENCE_NIGHTS)?;
        for ((index, group), earlier) in indices.into_iter().zip(&own).zip(earlier) {
            references[index] = Some(AcceptedNights {
                night,
                accepted: acceptance.accepted.clone(),
                note: acceptance.note.clone(),
                times: [NightlyTime::of(group, night, &options.metric), earlier.times].concat(),
            });
        }
    }
    Ok(references)
}

/// The acceptances among `references`, the earliest run first.
pub fn in_force(calendar: &Calendar, references: &[Option<AcceptedNights>]) -> Vec<Accepted> {
    let calls = references
        .iter()
        .flatten()
        .map(|one| (one.night, &one.accepted, &one.note))
        .sorted()
        .dedup_with_count();
    let accepted =
        |(points, (night, accepted, note)): (usize, (u32, &String, &Option<String>))| Accepted {
            run: calendar.run(night).id,
            started: calendar.run(night).started.clone(),
            accepted: accepted.clone(),
            note: note.clone(),
            points,
        };
    calls.map(accepted).collect()
}
