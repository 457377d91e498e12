//! The schedule of `repeats: auto` and of `tune`. After each repeat, a [`Strategy`] looks at the
//! results and chooses what to measure in the next, until it wants nothing or the budget is spent.
//!
//! Every choice follows from the stored rows alone, so a resumed run goes on as if it had not been
//! interrupted.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use halobench_dataset::{Adaptive, Group};
use halobench_model::{Case, Status as RowStatus};
use itertools::Itertools;

use super::queue::LaunchQueue;
use super::{DoneRows, LaunchSpec, Place, Places, Repeat, Scheduler, Status, StoredResults};

/// A case is not launched again once this many of its launches in a row have failed.
const MAX_FAILURES: usize = 2;

pub trait Strategy {
    /// Chooses the groups to measure in the repeat `number`, as indices into `groups`, and updates `status`.
    /// `groups` has the rows of the earlier repeats, and an empty group for each optional case not yet
    /// measured. Each inner list, such as a baseline and its candidate, is measured either whole or not at
    /// all.
    fn choose(&self, groups: &[Group], number: u32, status: &mut Status) -> Vec<Vec<usize>>;
}

pub struct AdaptiveScheduler<'a, S> {
    strategy: S,
    queue: LaunchQueue<'a>,
    places: Places,
    /// The optional cases, those after the first [`Adaptive::required_cases`], each with an empty group.
    optional: Vec<(Place, Group)>,
    status: Status,
    seconds_before: f64,
    /// Failed rows that `resume --retry-failed` measures again, whatever is left of the budget.
    retries: LaunchQueue<'a>,
    /// The number of the repeat in progress, and what it is to measure. None before the first call.
    current: Option<(u32, HashSet<Place>)>,
    /// The places that have a row.
    tried: HashSet<Place>,
    /// The places that were asked for and got no row, because this allocation is too small.
    left_out: HashSet<Place>,
}

/// For each place, the best status among its rows in each repeat.
type Outcomes = HashMap<Place, BTreeMap<i64, RowStatus>>;

fn is_hopeless(repeats: &BTreeMap<i64, RowStatus>) -> bool {
    let failures = repeats.values().rev().take_while(|status| status.failed()).count();
    failures >= MAX_FAILURES
        || repeats.values().next_back() == Some(&RowStatus::Skipped)
        || repeats.values().any(|&status| status == RowStatus::Wrong)
}

impl<'a, S: Strategy> AdaptiveScheduler<'a, S> {
    pub fn new(
        strategy: S,
        cases: &'a [Case],
        mpis: &[String],
        seed: u32,
        adaptive: Adaptive,
    ) -> Self {
        let optional =
            cases.iter().enumerate().skip(adaptive.required_cases.unwrap_or(cases.len()));
        let optional = optional.cartesian_product(mpis.iter().enumerate()).map(
            |((index, case), (mpi, name))| {
                (
                    (index, mpi),
                    Group { case: case.parameters().into(), mpi: name.clone(), ..Group::default() },
                )
            },
        );
        Self {
            optional: optional.collect(),
            strategy,
            queue: LaunchQueue::new(cases, mpis.len(), seed),
            places: Places::new(cases, mpis.to_vec()),
            seconds_before: adaptive.spent_s,
            status: Status { adaptive, ..Status::default() },
            retries: LaunchQueue::new(cases, mpis.len(), seed),
            current: None,
            tried: HashSet::new(),
            left_out: HashSet::new(),
        }
    }

    fn outcomes(&self, groups: &[Group]) -> Outcomes {
        let mut outcomes = Outcomes::new();
        for (group, place) in
            groups.iter().filter_map(|group| Some((group, self.places.of(group)?)))
        {
            for row in &group.rows {
                let best =
                    outcomes.entry(place).or_default().entry(row.repeat).or_insert(row.status);
                *best = row.status.min(*best);
            }
        }
        outcomes
    }

    /// Queues the stored rows that are not done, and goes back to the last repeat that has rows,
    /// which may be incomplete.
    fn resume(&mut self, stored: &dyn StoredResults) -> Result<()> {
        let mut undone: BTreeMap<u32, HashSet<Place>> = BTreeMap::new();
        let mut last = 1;
        for ((case, mpi), repeats) in self.outcomes(&stored.groups()?) {
            for number in repeats.into_keys().map(|number| number as u32) {
                last = last.max(number);
                if !stored.done().contains(&(case, Repeat { mpi, number })) {
                    undone.entry(number).or_default().insert((case, mpi));
                }
            }
        }
        undone.iter().for_each(|(&number, places)| {
            self.retries.add_repeat(number, |place| places.contains(&place))
        });
        self.current = Some((last - 1, HashSet::new()));
        Ok(())
    }

    /// Queues the next repeat, and returns whether it has anything to measure.
    fn advance(&mut self, stored: &dyn StoredResults) -> Result<bool> {
        let (last, asked) = self.current.clone().unwrap_or_default();
        let (number, mut groups) = (last + 1, stored.groups()?);
        let outcomes = self.outcomes(&groups);
        let has_row = |place: &Place| {
            outcomes.get(place).is_some_and(|own| own.contains_key(&i64::from(last)))
        };
        if !self.is_spent() {
            self.left_out.extend(asked.into_iter().filter(|place| !has_row(place)));
        }
        self.tried = outcomes.keys().copied().collect();
        // Only a resumed run has rows of this repeat already.
        let is_incomplete = outcomes.values().any(|own| own.contains_key(&i64::from(number)));
        groups.iter_mut().for_each(|group| group.rows.retain(|row| row.repeat < i64::from(number)));

        let untried = self.optional.iter().filter(|own| !self.tried.contains(&own.0));
        groups.extend(untried.map(|own| own.1.clone()));

        let can_run = |place: &Place| {
            !self.left_out.contains(place) && !outcomes.get(place).is_some_and(is_hopeless)
        };
        let is_measured = |place: &Place| {
            outcomes
                .get(place)
                .is_some_and(|own| own.values().any(|&status| status == RowStatus::Ok))
        };
        let mut wanted = HashSet::from_iter(
            self.queue
                .places()
                .filter(|place| self.is_required(*place) && can_run(place) && !is_measured(place)),
        );
        for together in self.strategy.choose(&groups, number, &mut self.status) {
            let places = Vec::from_iter(
                together.into_iter().filter_map(|group| self.places.of(&groups[group])),
            );
            wanted.extend(places.iter().filter(|_| places.iter().all(can_run)));
        }
        if self.is_spent() || number > Adaptive::MAX_REPEATS {
            wanted.retain(|&place| self.is_required(place) && !self.tried.contains(&place));
        }
        self.queue.add_repeat(number, |place| wanted.contains(&place));
        let goes_on = is_incomplete || !wanted.is_empty();
        self.current = Some((number, wanted));
        Ok(goes_on)
    }

    fn is_required(&self, (case, _): Place) -> bool {
        case < self.required_cases()
    }

    fn is_spent(&self) -> bool {
        self.status.adaptive.spent_s >= self.status.adaptive.budget_s
    }
}

impl<S: Strategy> Scheduler for AdaptiveScheduler<'_, S> {
    fn next(&mut self, stored: &dyn StoredResults) -> Result<Option<LaunchSpec>> {
        if self.current.is_none() {
            self.resume(stored)?;
        } else {
            self.status.adaptive.spent_s = self.seconds_before + stored.seconds_spent();
        }
        if let Some(retry) = self.retries.front(stored.done()) {
            return Ok(Some(retry));
        }
        loop {
            if self.is_spent() {
                // A case that was never launched must not vanish from the run in silence.
                let required = self.required_cases();
                self.queue
                    .skip_the_rest(|place| place.0 < required && !self.tried.contains(&place));
            }
            let next = self.queue.front(stored.done());
            if next.is_some() || !self.advance(stored)? {
                self.status.adaptive.missing_rows =
                    (self.queue.row_count() + self.left_out.len()) as u64;
                return Ok(next);
            }
        }
    }

    fn may_launch(&self, _mpi: usize, _done: &DoneRows) -> bool {
        self.required_cases() > 0
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.status)
    }
}
