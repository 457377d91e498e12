//! Reads what the earlier nights recorded for each checked point.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_model::{Key, Status, Value, is_same_state};
use itertools::Itertools;

use super::CheckOptions;
use crate::analysis::caveats::{Conditions, McaSettings};
use crate::analysis::matching::Counterparts;
use crate::analysis::statistics::LEVEL_NIGHTS;
use crate::{Database, Group, Run};

/// All runs in the order of their start, and the day of each.
pub struct Calendar {
    pub runs: Vec<Rc<Run>>,
    nights: HashMap<i64, u32>,
    days: Vec<u32>,
}

impl Calendar {
    pub fn of(database: &Database) -> Result<Self> {
        let runs = database.runs()?;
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
        let time = |group: &Group| {
            let core_latency_ns = group.core_latency_ns().map(|latency| latency as f32);
            Some(Self {
                night,
                launch: group.measured().find_map(|row| row.launch),
                cost: group.median_cost(metric)?,
                core_latency_ns,
            })
        };
        let states = group.states();
        if !states.are_several() {
            return Vec::from_iter(time(group));
        }
        let parts = group.by_state(&states).into_iter().map(|part| part.1);
        parts
            .sorted_by_key(|part| std::cmp::Reverse(part.rows.len()))
            .filter_map(|part| time(&part))
            .collect()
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
    /// For a failed launch of a program that prints a table, the latest night with such a table.
    last_table: Option<u32>,
    pub conditions: Conditions,
    /// A value of `pages` other than the checked group's, if one occurs in the latest
    /// [`LEVEL_NIGHTS`] nights that have a time.
    pub other_pages: Option<Value>,
}

impl EarlierNights {
    pub fn last_pass(&self) -> Option<u32> {
        self.times.first().map(|time| time.night).or(self.last_table)
    }

    fn add(&mut self, night: u32, group: &Group, checked: &Group, metric: &str) {
        let pages = group.case.get(Key::WILDCARD_IF_NULL);
        let is_recent = || self.times.iter().map(|time| time.night).dedup().count() < LEVEL_NIGHTS;
        if pages != checked.case.get(Key::WILDCARD_IF_NULL) && is_recent() {
            self.other_pages.get_or_insert_with(|| pages.clone());
        }
        self.nights.push(night);
        let failure = group.worst_row().filter(|_| group.measured().next().is_none());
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
    database: &Database,
    calendar: &Calendar,
    groups: &[Group],
    options: &CheckOptions,
    days: usize,
) -> Result<Vec<EarlierNights>> {
    let mut histories = vec![EarlierNights::default(); groups.len()];
    let (mut counterparts, mut mca_settings) = (Counterparts::of(groups), McaSettings::default());
    let own_nights = groups.iter().map(|group| calendar.night_of(&group.run)).collect_vec();
    let failed_tables = groups.iter().positions(Group::is_failed_table).collect_vec();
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
            let mut earlier = database.unsorted_groups(calendar.run(night), &options.filter)?;
            database.load_metric(&options.metric, &mut earlier)?;
            let mut is_night = false;
            for &index in failed_tables.iter().filter(|&&index| is_earlier(index)) {
                let Group { planned_case, mpi, .. } = &groups[index];
                let mut tables = earlier.iter().filter(|group| group.measured().next().is_some());
                if tables.any(|group| (&group.planned_case, &group.mpi) == (planned_case, mpi)) {
                    histories[index].last_table.get_or_insert(night);
                    is_night = true;
                }
            }
            for (index, group) in
                counterparts.among(&earlier).into_iter().filter(|pair| is_earlier(pair.0))
            {
                histories[index].add(night, group, &groups[index], &options.metric);
                histories[index].conditions.add(group, database, &mut mca_settings)?;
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
