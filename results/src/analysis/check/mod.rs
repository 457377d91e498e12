//! The analysis behind `halobench check`, which compares the latest results with the earlier runs on
//! the same machine.
//!
//! Each run is called a night, and contributes one sample to a point: its median time. In this
//! module a night is an index into the list of all runs, in which a larger index is later.

mod accepted;
mod changes;
mod expectations;
mod hosts;
mod latest;
mod nights;
mod points;
mod shared;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Context, Result};
use itertools::Itertools;

pub use expectations::{Expectation, Limit, UnmatchedRule};
pub use latest::latest_results;
pub use types::{
    Accepted, Check, CheckOptions, CheckedPoint, NewFailure, SharedChange, Shift, SuspectHost,
    Timeline,
};

use self::changes::Changes;
use self::nights::Calendar;
use self::points::Judge;
use super::statistics::{Criteria, Verdict};
use crate::Run;
use crate::store::Database;

/// Judges each point's latest result in `runs` against its history, and finds new failures and
/// lasting shifts. `runs` must end with the latest.
pub fn check(database: &Database, runs: &[Rc<Run>], options: &CheckOptions) -> Result<Check> {
    let (latest, metric) = (runs.last().context("there is no run to check")?, &options.metric);
    let (groups, calendar) =
        (latest_results(database, runs, &options.filter, metric)?, Calendar::of(database)?);
    let checked_runs = latest::runs_that_count(runs, &groups);
    let earlier = nights::earlier_nights(database, &calendar, &groups, options, options.nights)?;
    let references = accepted::references(database, &calendar, &groups, options)?;
    let (broken_limits, unmatched_rules) =
        expectations::evaluate(database, &checked_runs, &groups, &options.expectations)?;

    let measured = groups.iter().filter(|group| group.median_cost(metric).is_some()).count();
    let judge = Judge {
        calendar: &calendar,
        metric,
        criteria: Criteria::fixed(options.margin, measured),
        names_machine: !runs.iter().map(|run| &run.machine).all_equal(),
    };
    let (mut points, mut failures, mut series) = (Vec::new(), Vec::new(), Vec::new());
    let (mut changes, mut mca_settings) = (Changes::new(database, &calendar), Default::default());
    let mut timelines = Vec::new();
    let mut slow_hosts = hosts::SlowHosts::new(database, judge.criteria.log_margin());
    for (index, (group, earlier)) in groups.iter().zip(&earlier).enumerate() {
        let failure = judge.failure(group, earlier);
        let mut is_worse = failure.is_some();
        failures.extend(failure);
        let mut tonight = super::caveats::Conditions::default();
        tonight.add(group, database, &mut mca_settings)?;
        let judged = judge.point(
            group,
            &tonight,
            earlier,
            references[index].as_ref(),
            &broken_limits[index],
        );
        timelines.push(judge.timeline(
            group,
            earlier,
            judged.as_ref().map(|own| (points.len(), own)),
        ));
        if let Some(judged) = judged {
            is_worse |= judged.point.judgement.verdict == Verdict::Slower;
            changes.add_shifts(points.len(), &group.mpi, &judged.shifts);
            changes.add_pages(group, earlier);
            slow_hosts.add(&judged.times)?;
            points.push(judged.point);
            series.push((group, judged.series));
        }
        if is_worse {
            changes.add_regression(group, earlier);
        }
    }
    let overall = shared::judge(&series, options.margin);
    for (group, earlier) in groups.iter().zip(&earlier) {
        if overall
            .iter()
            .any(|shared| shared.judgement.verdict == Verdict::Slower && shared.covers(group))
        {
            changes.add_regression(group, earlier);
        }
    }

    let nights = BTreeSet::from_iter(earlier.iter().flat_map(|earlier| &earlier.nights).copied());
    let own_nights = checked_runs.iter().map(|run| calendar.night_of(run));
    let earlier_runs = nights.difference(&own_nights.clone().collect()).count();
    let shown = nights.iter().copied().chain(own_nights).sorted().dedup().collect_vec();
    let places: BTreeMap<u32, u32> = shown.iter().copied().zip(0..).collect();
    timelines
        .iter_mut()
        .flat_map(|timeline| &mut timeline.nights)
        .for_each(|night| night.0 = places[&night.0]);
    let elsewhere = calendar.runs.iter().filter(|other| {
        nights.is_empty()
            && other.suite == latest.suite
            && runs.iter().all(|run| run.machine != other.machine)
    });
    let mut missing = 0;
    for run in &checked_runs {
        missing += database.status_counts(run.id)?.missing;
    }
    Ok(Check {
        run: latest.id,
        machine: latest.machine.clone(),
        started: latest.started.clone(),
        checked_runs: checked_runs.iter().map(|run| run.id).collect(),
        earlier_runs,
        margin: options.margin,
        metric: metric.clone(),
        missing,
        overall,
        points,
        timelines,
        failures,
        unmatched_rules,
        suspect_hosts: slow_hosts.suspects(),
        absent: latest::absent(database, &calendar, &checked_runs, &groups, &options.filter)?,
        other_machines: elsewhere.map(|other| other.machine.clone()).collect(),
        accepted: accepted::in_force(&calendar, &references),
        change_points: changes.shifts()?,
        differences: changes.differences()?,
        runs: shown.into_iter().map(|night| Rc::clone(calendar.run(night))).collect(),
    })
}
