//! The analysis behind `halobench check`, which compares the latest results with the earlier runs on
//! the same machine.
//!
//! Each run is called a night, and contributes one sample to a point: its median time. In this
//! module a night is an index into the list of all runs, in which a larger index is later.

mod accept;
mod calendar;
mod changes;
mod expectations;
mod gaps;
mod hosts;
mod judge;
mod points;
mod renames;
mod series;
mod states;
mod timelines;
mod types;
mod verdicts;
mod watch;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::Dataset;
use itertools::Itertools;

pub use accept::{Acceptable, acceptable};
pub use changes::{SetupChange, setup_changes};
pub use expectations::{Expectation, Limit};
pub use types::{
    Accepted, Change, Check, CheckOptions, Onset, Scope, Shift, SuspectHost, Timeline,
};

use self::calendar::Calendar;
use self::points::{Point, Points};
use self::verdicts::Verdicts;
use self::watch::Watcher;
use crate::{Against, Findings, Gap, GapKind};

/// The acceptances that set the reference of some point in `judged`, the earliest run first.
fn in_force(calendar: &Calendar, points: &Points, judged: &[&Point]) -> Vec<Accepted> {
    let latest = |point: &&Point| {
        point.records.iter().rev().find_map(|own| Some((own.night, own.acceptance?)))
    };
    let accepted = |(count, (night, call)): (usize, (u32, u32))| {
        let (run, own) = (calendar.run(night), &points.acceptances[call as usize]);
        let (started, accepted) = (run.started.clone(), own.accepted.clone());
        Accepted { run: run.id, started, accepted, note: own.note.clone(), points: count }
    };
    judged.iter().filter_map(latest).sorted().dedup_with_count().map(accepted).collect()
}

/// Judges each point's latest result against its history, and finds what is wrong, failing or missing.
pub fn check(data: &dyn Dataset, scope: &Scope, options: &CheckOptions) -> Result<Check> {
    let (CheckOptions { metric, margin, .. }, calendar) = (*options, Calendar::of(data)?);
    let watcher = Watcher::new(&calendar, scope);
    let points = Points::load(data, &calendar, &watcher.chosen, metric)?;
    let watched = points.all.iter().map(|point| (point, watcher.watch(point))).collect_vec();
    let judged = watched.iter().filter(|own| own.1.is_judged).map(|own| own.0).collect_vec();
    // The latest run of a suite may have stopped before its first row.
    let checked = judged.iter().map(|point| point.last().night).chain(watcher.recent_last_nights());
    let checked = BTreeSet::from_iter(checked);
    let runs = checked.iter().map(|&night| Rc::clone(calendar.run(night))).collect_vec();
    let groups = judged.iter().map(|point| &point.latest).collect_vec();
    let (breaches, mut gaps) = expectations::evaluate(data, &runs, &groups, options.expectations)?;

    let shown = watched
        .iter()
        .filter(|(_, own)| own.is_judged || (own.trouble.is_some() && !own.is_acknowledged));
    let names_machine = !shown.map(|own| &own.0.latest.run.machine).all_equal();
    let mut verdicts = Verdicts::new(data, &calendar, options, names_machine);
    let mut breaches = breaches.into_iter();
    let all = watched
        .iter()
        .map(|&(point, own)| (point, own.is_judged.then(|| breaches.next()).flatten()));
    let machines = all.into_group_map_by(|own| &own.0.latest.run.machine).into_iter();
    let machines = machines.filter(|machine| machine.1.iter().any(|own| own.1.is_some()));
    for (_, own) in machines.sorted_by_key(|own| own.0) {
        verdicts.add_machine(own, &points.causes)?;
    }
    for (point, mut gap) in gaps::of_points(&calendar, &watched, |point| verdicts.subject(point)) {
        if let Some(nights) = gaps::failing_since(point).filter(|_| gap.is_failure) {
            let mpi = &point.latest.mpi;
            gap.differences = verdicts.changes.add_onset(Change::Failing, nights, mpi, 1)?.to_vec();
        }
        gaps.push(gap);
    }
    let Verdicts { overall, points: findings, mut timelines, changes, slow_hosts, .. } = verdicts;
    let is_unjudged = |night| {
        !findings.iter().any(|own| {
            own.is_judged() && own.evidence.run.iter().any(|run| calendar.night_of(run) == night)
        })
    };
    gaps.extend(gaps::of_runs(data, &calendar, &watcher, &watched, &checked, is_unjudged)?);
    gaps.extend(findings.is_empty().then(|| Gap::general(GapKind::NothingJudged, true)));

    let (last, nights) = (watcher.last_night(), judged.iter().flat_map(|point| &point.records));
    let earlier = BTreeSet::from_iter(nights.map(|record| record.night));
    let is_new = judged.iter().all(|point| point.last().night != last || point.records.len() == 1);
    let (change_points, onsets) = changes.explained(calendar.run(last).id)?;
    let (against, metric) = (Against::History, metric.into());
    Ok(Check {
        findings: Findings { against, metric, margin, overall, points: findings, gaps },
        run: Rc::clone(calendar.run(last)),
        checked_runs: runs,
        earlier_runs: earlier.difference(&checked).count(),
        suspect_hosts: slow_hosts.suspects(),
        other_machines: if is_new { watcher.other_machines() } else { BTreeSet::new() },
        accepted: in_force(&calendar, &points, &judged),
        runs: timelines::last_year(&mut timelines, &calendar, last),
        change_points,
        onsets,
        timelines,
    })
}
