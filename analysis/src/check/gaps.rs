//! What fails a check without being slower: points that are wrong, failing or missing, and runs that
//! are unfinished or long ago.

use std::collections::BTreeSet;

use anyhow::Result;
use halobench_dataset::Dataset;
use halobench_model::{Parameters, Status};
use itertools::Itertools;

use super::calendar::Calendar;
use super::points::Point;
use super::renames::likely_renames;
use super::watch::{Watch, Watcher};
use crate::{Gap, GapKind};

/// The last night on which `point` passed, and the next night, on which it did not.
pub fn failing_since(point: &Point) -> Option<[u32; 2]> {
    let last_pass = point.records.iter().rposition(|record| record.status == Status::Ok)?;
    Some([point.records[last_pass].night, point.records.get(last_pass + 1)?.night])
}

/// The gap of each point that has one, with that point.
pub fn of_points<'a>(
    calendar: &Calendar,
    points: &[(&'a Point, Watch)],
    subject: impl Fn(&Point) -> Parameters,
) -> Vec<(&'a Point, Gap)> {
    let last_passed = |night: u32| Some(calendar.run(night).started.clone());
    let failing =
        points.iter().filter(|own| own.1.trouble.is_some()).filter_map(|&(point, watch)| {
            let gap =
                Gap::of_row(subject(point), point.latest.worst_row()?, !watch.is_acknowledged);
            let last_passed = failing_since(point).and_then(|[night, _]| last_passed(night));
            Some((point, Gap { run: Some(point.latest.run.id), last_passed, ..gap }))
        });
    let absent =
        points.iter().filter(|own| own.1.is_absent && !own.1.is_acknowledged).collect_vec();
    let present = points.iter().filter(|own| own.1.is_judged).map(|own| own.0).collect_vec();
    let renames = likely_renames(&absent.iter().map(|own| own.0).collect_vec(), &present);
    let absent = absent.into_iter().zip(renames).map(|(&(point, watch), rename)| {
        let gap = Gap::new(subject(point), GapKind::Absent(rename), watch.trouble.is_some());
        (point, Gap { last_passed: last_passed(point.last().night), ..gap })
    });
    failing.chain(absent).collect()
}

/// The gaps of whole runs, such as unfinished or stale ones. `checked` has the nights that are judged, and
/// `is_unjudged` says whether no point of a night got a verdict.
pub fn of_runs(
    data: &dyn Dataset,
    calendar: &Calendar,
    watcher: &Watcher,
    points: &[(&Point, Watch)],
    checked: &BTreeSet<u32>,
    is_unjudged: impl Fn(u32) -> bool,
) -> Result<Vec<Gap>> {
    let mut kinds = Vec::new();
    for run in
        checked.iter().filter(|&&night| watcher.is_recent(night)).map(|&night| calendar.run(night))
    {
        let rows = data.status_counts(run.id)?.missing;
        kinds.extend((rows > 0).then_some(GapKind::Unfinished { run: run.id, rows }));
    }
    for night in BTreeSet::from_iter(points.iter().filter_map(|own| own.1.stale_since)) {
        let last = calendar.run(night).clone();
        kinds.extend(
            watcher
                .usual_days_if_stale(night)
                .map(|usual_days| GapKind::Stale { last, usual_days }),
        );
    }
    kinds.extend(watcher.changing_machines().filter(|own| is_unjudged(own.0)).map(|own| own.1));
    Ok(kinds.into_iter().map(|kind| Gap::general(kind, true)).collect())
}
