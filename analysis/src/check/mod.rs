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
use halobench_dataset::{Dataset, Run};
use itertools::Itertools;

pub use changes::{SetupChange, setup_changes};
pub use expectations::{Expectation, Limit};
pub use latest::latest_results;
pub use types::{Accepted, Check, CheckOptions, Shift, SuspectHost, Timeline};

use self::changes::Changes;
use self::nights::Calendar;
use self::points::Judge;
use crate::statistics::Criteria;
use crate::{Against, Findings, Gap, GapKind};

/// Judges each point's latest result in `runs` against its history, and finds new failures and
/// lasting shifts. `runs` must end with the latest.
pub fn check(data: &dyn Dataset, runs: &[Rc<Run>], options: &CheckOptions) -> Result<Check> {
    let CheckOptions { metric, margin, .. } = *options;
    let latest = runs.last().context("there is no run to check")?;
    let (groups, calendar) = (latest_results(data, runs, metric)?, Calendar::of(data)?);
    let checked_runs = latest::runs_that_count(runs, &groups);
    let earlier = nights::earlier_nights(data, &calendar, &groups, metric, options.nights)?;
    let references = accepted::references(data, &calendar, &groups, metric)?;
    let (breaches, mut gaps) =
        expectations::evaluate(data, &checked_runs, &groups, options.expectations)?;

    let measured = groups.iter().filter(|group| group.costs(metric).next().is_some()).count();
    let names_machine = !runs.iter().map(|run| &run.machine).all_equal();
    let judge = Judge {
        data,
        calendar: &calendar,
        metric,
        criteria: Criteria::fixed(margin, measured),
        names_machine,
    };
    let (mut points, mut series, mut timelines) = (Vec::new(), Vec::new(), Vec::new());
    let (mut changes, mut slow_hosts) = (Changes::default(), hosts::SlowHosts::default());
    for (index, ((group, earlier), breaches)) in
        groups.iter().zip(&earlier).zip(breaches).enumerate()
    {
        let failure = judge.failure(group, earlier);
        let judged = judge.point(group, earlier, references[index].as_ref(), breaches)?;
        timelines.push(judge.timeline(
            group,
            earlier,
            judged.as_ref().map(|own| (points.len(), own)),
        ));
        if failure.is_some() || judged.iter().any(|own| own.finding.is_slower()) {
            changes.add_regression(&calendar, group, earlier);
        }
        gaps.extend(failure);
        if let Some(judged) = judged {
            changes.add_shifts(points.len(), &group.mpi, &judged.shifts);
            slow_hosts.add(data, &judged.times, judge.criteria.log_margin())?;
            points.push(judged.finding);
            series.push((group, judged.series));
        }
    }
    let overall = shared::judge(&series, margin);
    for shared in overall.iter().filter(|shared| shared.is_slower()) {
        for (group, earlier) in groups.iter().zip(&earlier) {
            if shared.subject.iter().all(|(key, value)| group.value(*key) == *value) {
                changes.add_regression(&calendar, group, earlier);
            }
        }
    }
    for run in &checked_runs {
        let rows = data.status_counts(run.id)?.missing;
        gaps.extend(
            (rows > 0).then(|| Gap::general(GapKind::Unfinished { run: run.id, rows }, true)),
        );
    }
    gaps.extend(points.is_empty().then(|| Gap::general(GapKind::NothingJudged, true)));
    gaps.extend(latest::absent(data, &calendar, &checked_runs, &groups)?);

    let nights = BTreeSet::from_iter(earlier.iter().flat_map(|earlier| &earlier.nights).copied());
    let own_nights = BTreeSet::from_iter(checked_runs.iter().map(|run| calendar.night_of(run)));
    let places: BTreeMap<u32, u32> = nights.union(&own_nights).copied().zip(0..).collect();
    for night in timelines.iter_mut().flat_map(|timeline| &mut timeline.nights) {
        night.0 = places[&night.0];
    }
    let is_elsewhere = |other: &&Rc<Run>| {
        nights.is_empty()
            && other.suite == latest.suite
            && runs.iter().all(|run| run.machine != other.machine)
    };
    let (change_points, differences) = changes.explained(data, &calendar)?;
    Ok(Check {
        findings: Findings {
            against: Against::History,
            metric: metric.into(),
            margin,
            overall,
            points,
            gaps,
        },
        run: Rc::clone(latest),
        checked_runs: checked_runs.iter().map(|run| run.id).collect(),
        earlier_runs: nights.difference(&own_nights).count(),
        suspect_hosts: slow_hosts.suspects(),
        other_machines: calendar
            .runs
            .iter()
            .filter(is_elsewhere)
            .map(|run| run.machine.clone())
            .collect(),
        accepted: accepted::in_force(&calendar, &references),
        runs: places.into_keys().map(|night| Rc::clone(calendar.run(night))).collect(),
        change_points,
        differences,
        timelines,
    })
}
