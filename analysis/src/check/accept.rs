//! Finds what `accept` can accept: the levels that `check` judges, and the points that are wrong, failing
//! or missing.

use std::collections::BTreeMap;

use anyhow::Result;
use halobench_dataset::{AcceptedPoints, Dataset, Trouble};
use halobench_model::TIME_US;

use super::Scope;
use super::calendar::Calendar;
use super::points::Points;
use super::series::standing_causes;
use super::watch::Watcher;

#[derive(Default)]
pub struct Acceptable {
    /// The points, keyed by the id of the run that has their latest result.
    pub runs: BTreeMap<i64, AcceptedPoints>,
    /// The number of points that are left out because all their launches were disturbed.
    pub disturbed: usize,
}

pub fn acceptable(data: &dyn Dataset, scope: &Scope) -> Result<Acceptable> {
    let (calendar, mut all) = (Calendar::of(data)?, Acceptable::default());
    let watcher = Watcher::new(&calendar, scope);
    let points = Points::load(data, &calendar, &watcher.chosen, TIME_US)?;
    for point in &points.all {
        let (watch, last, group) = (watcher.watch(point), point.last(), &point.latest);
        // A stale suite can be retired only while other suites still run. If the latest run itself is
        // stale, nothing is being measured, and that must keep failing.
        let is_retired = watch.stale_since.is_some_and(|night| night != watcher.last_night());
        let trouble = watch
            .trouble
            .filter(|_| !watch.is_acknowledged)
            .or(is_retired.then_some(Trouble::Missing));
        let standing = standing_causes(point, &points.causes);
        let has_level = point.repeats(last).iter().any(|one| one.causes & !standing == 0);
        if trouble.is_some() || (watch.is_judged && has_level) {
            all.runs
                .entry(group.run.id)
                .or_default()
                .insert((group.case_id, group.mpi.clone()), trouble);
        } else if watch.is_judged && last.is_measured() {
            all.disturbed += 1;
        }
    }
    Ok(all)
}
