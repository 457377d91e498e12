//! Reads what the earlier nights recorded for each checked point.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Detail, Group, Row, Run, States};
use halobench_model::{Parameters, Status, is_same_state, median};
use itertools::Itertools;

use crate::caveats::Conditions;
use crate::pairing::pair;
use crate::rules;
use crate::statistics::LEVEL_NIGHTS;

/// Finds the counterparts of some groups in other runs.
pub struct Counterparts {
    points: Vec<Parameters>,
    /// The cases and MPI builds of the last other run, and each point's partner among them. Most nights
    /// have the same as the one before.
    last: (Vec<(i64, String)>, Vec<Option<usize>>),
}

impl Counterparts {
    pub fn of(groups: &[Group]) -> Self {
        Self { points: groups.iter().map(Group::identity).collect(), last: Default::default() }
    }

    /// The index of each group that has a counterpart in `others`, with that counterpart.
    pub fn among<'a>(&mut self, others: &'a [Group]) -> impl Iterator<Item = (usize, &'a Group)> {
        let places = others.iter().map(|group| (group.case_id, group.mpi.clone())).collect_vec();
        if places != self.last.0 {
            let theirs = others.iter().map(Group::identity).collect_vec();
            let [theirs, ours] = [&theirs, &self.points].map(|side| side.iter().collect_vec());
            self.last = (places, pair(&theirs, &ours, &rules::between_nights()));
        }
        (0..).zip(&self.last.1).filter_map(|(index, partner)| Some((index, &others[(*partner)?])))
    }
}

/// All runs in the order of their start, and the day of each.
pub struct Calendar {
    pub runs: Vec<Rc<Run>>,
    nights: HashMap<i64, u32>,
    days: Vec<u32>,
}

impl Calendar {
    pub fn of(data: &dyn Dataset) -> Result<Self> {
        let runs = data.runs()?;
        let by_day = runs.chunk_by(|a, b| a.day() == b.day()).zip(0..);
        let days = by_day.flat_map(|(own, day)| vec![day; own.len()]).collect();
        Ok(Self { nights: runs.iter().map(|run| run.id).zip(0..).collect(), days, runs })
    }

    pub fn night_of(&self, run: &Run) -> u32 {
        self.nights[&run.id]
    }

    pub fn run(&self, night: u32) -> &Rc<Run> {
        &self.runs[night as usize]
    }

    pub fn day(&self, night: u32) -> u32 {
        self.days[night as usize]
    }
}

/// One night's median time in one state of the machine.
#[derive(Clone, Copy)]
pub struct NightlyTime {
    pub night: u32,
    pub cost: f64,
    pub core_latency_ns: Option<f32>,
    /// One of the launches that measured it.
    pub launch: Option<i64>,
}

impl NightlyTime {
    /// One for each state that `group` was measured in, the most common first.
    pub fn of(group: &Group, night: u32, metric: &str) -> Vec<Self> {
        let time = |own: Vec<(&Row, f64)>| {
            let latency =
                median(&own.iter().filter_map(|(row, _)| row.core_latency_ns).collect_vec());
            let cost = median(&own.iter().map(|(_, cost)| *cost).collect_vec());
            let core_latency_ns = latency.is_finite().then_some(latency as f32);
            Some(Self { night, cost, core_latency_ns, launch: own.first()?.0.launch })
        };
        let parts =
            States::partition(group.costs(metric).collect(), |(row, _)| row.core_latency_ns);
        parts.into_iter().filter_map(time).collect()
    }

    /// An unknown state, such as that of an imported row, counts as any.
    pub fn shares_state(&self, other: &Self) -> bool {
        self.core_latency_ns
            .zip(other.core_latency_ns)
            .is_none_or(|(own, theirs)| is_same_state(own.into(), theirs.into()))
    }
}

/// What the earlier nights recorded for one checked group.
#[derive(Clone, Default)]
pub struct EarlierNights {
    /// The nights that have a row for the case, the latest first.
    pub nights: Vec<u32>,
    /// The times of those nights, the latest first.
    pub times: Vec<NightlyTime>,
    /// The nights that have a row and no time, each with its status.
    pub failures: Vec<(u32, Status)>,
    pub conditions: Conditions,
}

impl EarlierNights {
    pub fn last_pass(&self) -> Option<u32> {
        self.times.first().map(|time| time.night)
    }

    fn add(&mut self, night: u32, group: &Group, metric: &str) {
        self.nights.push(night);
        let failure = group.worst_row().filter(|_| !group.is_measured());
        self.failures.extend(failure.map(|row| (night, row.status)));
        self.times.extend(NightlyTime::of(group, night, metric));
    }

    /// Keeps the latest `count` nights, and of each further day only its first few. Many runs on one
    /// day then neither push the older days out of the history nor make it slow to analyse.
    fn thin_out(&mut self, count: usize, calendar: &Calendar) {
        let older = self.nights.split_off(count.min(self.nights.len()));
        for day in older.chunk_by(|&a, &b| calendar.day(a) == calendar.day(b)) {
            self.nights.extend(&day[day.len().saturating_sub(LEVEL_NIGHTS)..]);
        }
        let is_kept = |own: u32| self.nights.binary_search_by(|night| own.cmp(night)).is_ok();
        self.times.retain(|time| is_kept(time.night));
        self.failures.retain(|failure| is_kept(failure.0));
    }
}

/// Collects the history of each of `groups`, from at most `days` days before its own. Earlier runs
/// are read one at a time. The search ends after `days` days that have any of the groups, so a run
/// of an unrelated suite does not count.
pub fn earlier_nights(
    data: &dyn Dataset,
    calendar: &Calendar,
    groups: &[Group],
    metric: &str,
    days: usize,
) -> Result<Vec<EarlierNights>> {
    let mut histories = vec![EarlierNights::default(); groups.len()];
    let mut counterparts = Counterparts::of(groups);
    let own_nights = groups.iter().map(|group| calendar.night_of(&group.run)).collect_vec();
    let latest = own_nights.iter().copied().max().unwrap_or(0);
    for machine in groups.iter().map(|group| &group.run.machine).unique() {
        let (mut days_read, mut last_day) = (0, None);
        for night in (0..latest).rev().filter(|&night| calendar.run(night).machine == *machine) {
            let day = calendar.day(night);
            let is_new_day = day != calendar.day(latest) && Some(day) != last_day;
            if is_new_day && days_read == days {
                break;
            }
            let is_earlier =
                |index: usize| night < own_nights[index] && groups[index].run.machine == *machine;
            let earlier = data.groups(calendar.run(night), Detail::needed_for(metric))?;
            let mut is_night = false;
            for (index, group) in counterparts.among(&earlier).filter(|pair| is_earlier(pair.0)) {
                histories[index].add(night, group, metric);
                histories[index].conditions.add(group, data)?;
                is_night = true;
            }
            if is_night && is_new_day {
                (days_read, last_day) = (days_read + 1, Some(day));
            }
        }
    }
    histories.iter_mut().for_each(|history| history.thin_out(days, calendar));
    Ok(histories)
}
