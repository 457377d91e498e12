//! What `accept` takes: the levels that `check` judges, and what fails it without being slower.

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
    /// By the id of the run that has each point's latest result.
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
        // A suite that has stopped while others go on is retired. Without others, nothing is measured.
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
