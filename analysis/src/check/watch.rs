//! Decides which points are judged, and which are missing or failing. A point is watched once its
//! machine and suite have measured it on five nights.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use halobench_dataset::Trouble;
use halobench_model::{Status, median};
use itertools::Itertools;

use super::Scope;
use super::calendar::Calendar;
use super::points::{Point, Record};
use crate::GapKind;
use crate::statistics::LEVEL_NIGHTS;

const DAY_S: f64 = 86_400.0;
/// The number of latest nights from which the usual gap between them is taken.
const USUAL_OF: usize = 11;
/// The results of a suite are stale after this many of its usual gaps.
const STALE_GAPS: f64 = 3.0;

/// What `check` does with one point.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    pub is_judged: bool,
    /// Whether the point is reported as absent, because its suite has since run without it.
    pub is_absent: bool,
    /// What fails the check, unless it is acknowledged.
    pub trouble: Option<Trouble>,
    pub is_acknowledged: bool,
    /// The last night of the point's suite, if the point is watched and that suite has stopped running.
    pub stale_since: Option<u32>,
}

pub struct Watcher<'a> {
    calendar: &'a Calendar,
    scope: &'a Scope,
    /// The nights that are looked at.
    pub chosen: Vec<u32>,
    /// The chosen nights of each suite on each machine.
    schedules: BTreeMap<(u32, &'a str), Vec<u32>>,
    /// The days whose results are judged even for unwatched points: the day of the latest run, and the day
    /// of the latest run that was not imported.
    recent_days: Vec<u32>,
}

fn usual_gap(values: impl DoubleEndedIterator<Item = f64>) -> Option<f64> {
    let gaps = values.rev().take(USUAL_OF).tuple_windows().map(|(later, earlier)| later - earlier);
    Some(median(&gaps.collect_vec())).filter(|gap| gap.is_finite())
}

impl<'a> Watcher<'a> {
    pub fn new(calendar: &'a Calendar, scope: &'a Scope) -> Self {
        let chosen = match scope {
            Scope::Latest { runs, .. } => {
                runs.iter().map(|run| calendar.night_of(run)).collect_vec()
            }
            Scope::Run(run) => {
                let (last, suite) = (calendar.night_of(run), |night| calendar.entry(night).suite);
                (0..=last).filter(|&night| suite(night) == suite(last)).collect()
            }
        };
        let mut schedules = BTreeMap::<_, Vec<u32>>::new();
        for &night in &chosen {
            schedules
                .entry((calendar.entry(night).suite, &*calendar.run(night).machine))
                .or_default()
                .push(night);
        }
        let measured = chosen.iter().rfind(|&&night| !calendar.run(night).is_imported());
        let recent_days = chosen
            .last()
            .into_iter()
            .chain(measured)
            .map(|&night| calendar.entry(night).day)
            .collect();
        Self { calendar, scope, chosen, schedules, recent_days }
    }

    pub fn last_night(&self) -> u32 {
        self.chosen[self.chosen.len() - 1]
    }

    pub fn is_recent(&self, night: u32) -> bool {
        match self.scope {
            Scope::Run(_) => night == self.last_night(),
            Scope::Latest { .. } => self.recent_days.contains(&self.calendar.entry(night).day),
        }
    }

    /// The last night of each suite on each machine, if it is recent.
    pub fn recent_last_nights(&self) -> impl Iterator<Item = u32> {
        self.schedules.values().map(|own| own[own.len() - 1]).filter(|&night| self.is_recent(night))
    }

    fn schedules_of(&self, suite: u32) -> impl Iterator<Item = (&str, &[u32])> {
        self.schedules.range((suite, "")..(suite + 1, "")).map(|(key, own)| (key.1, &own[..]))
    }

    /// The later runs of `suite` that should have measured `point` and did not. It may skip as many runs as
    /// usually lie between two of its `nights`, since a suite may be split into jobs or partly run again. Runs
    /// on a machine that first appears after the point's last night count too: that is probably a rename.
    fn missed(&self, point: &Point, suite: u32, nights: &[u32]) -> Vec<u32> {
        let (last, machine) = (point.last().night, &*point.latest.run.machine);
        let Some(own) = self.schedules.get(&(suite, machine)) else { return Vec::new() };
        let heirs =
            self.schedules_of(suite).filter(|other| other.0 == machine || other.1[0] > last);
        let later = heirs.map(|other| &other.1[other.1.partition_point(|&night| night <= last)..]);
        let place = |night: &u32| own.partition_point(|other| other < night) as f64;
        let between = usual_gap(nights.iter().map(place)).map_or(0, |gap| gap.floor() as usize - 1);
        let entry = |night: u32| self.calendar.entry(night);
        let gap_s =
            usual_gap(nights.iter().map(|&night| entry(night).start_s as f64)).unwrap_or(DAY_S);
        let is_due = |&night: &u32| {
            (entry(night).start_s - entry(last).start_s) as f64 >= gap_s / 2.0
                && (entry(night).day != entry(last).day || gap_s < DAY_S / 2.0)
        };
        // The last few runs are enough: the caller asks only whether none, one or more were missed, and
        // whether the latest run is among them.
        let ends = later.flat_map(|own| &own[own.len().saturating_sub(between + 2)..]);
        ends.copied().sorted().skip(between).filter(is_due).collect()
    }

    /// The usual number of days between runs of the suite of the night `last`, if that suite has now not
    /// run for `STALE_GAPS` times as long.
    pub fn usual_days_if_stale(&self, last: u32) -> Option<f64> {
        let (Scope::Latest { now_s, .. }, run) = (self.scope, self.calendar.run(last)) else {
            return None;
        };
        let own = self.schedules.get(&(self.calendar.entry(last).suite, &*run.machine))?;
        let days = own
            .iter()
            .rev()
            .map(|&night| self.calendar.entry(night))
            .dedup_by(|a, b| a.day == b.day);
        let starts = days.take(USUAL_OF).map(|entry| entry.start_s as f64).collect_vec();
        let gap_s = usual_gap(starts.iter().rev().copied())?.max(DAY_S);
        let is_stale =
            starts.len() >= LEVEL_NIGHTS && *now_s as f64 - starts[0] > STALE_GAPS * gap_s;
        (is_stale && !run.is_imported()).then_some(gap_s / DAY_S)
    }

    pub fn watch(&self, point: &Point) -> Watch {
        let (last, suite_of) =
            (point.last(), |record: &Record| self.calendar.entry(record.night).suite);
        let chosen =
            point.records.iter().filter(|own| self.chosen.binary_search(&own.night).is_ok());
        let mut suites: HashMap<_, _> = chosen.into_group_map_by(|own| suite_of(own));
        let is_watching =
            |own: &Vec<&Record>| own.iter().filter(|one| one.is_measured()).count() >= LEVEL_NIGHTS;
        let is_watched = suites.values().any(is_watching);
        suites.retain(
            |&suite, own| if is_watched { is_watching(own) } else { suite == suite_of(last) },
        );
        let missed = |(&suite, own): (&u32, &Vec<&Record>)| {
            self.missed(point, suite, &own.iter().map(|one| one.night).collect_vec())
        };
        let missed = suites.iter().flat_map(missed).collect_vec();

        let (is_recent, is_gone) = (self.is_recent(last.night), !missed.is_empty());
        let is_in_scope = match self.scope {
            Scope::Run(_) => is_recent || missed.contains(&self.last_night()),
            Scope::Latest { .. } => true,
        };
        let is_held = is_watched || point.records.iter().any(|own| own.acceptance.is_some());
        let is_current = if is_gone { is_recent && !is_watched } else { is_recent || is_held };
        let has_passed = || point.records.iter().any(Record::is_measured);
        let trouble = match last.status {
            Status::Wrong => Some(Trouble::Wrong),
            status if status.failed() && (is_watched || is_recent || !is_gone) => {
                Some(Trouble::Failing)
            }
            Status::Skipped if is_current && has_passed() => Some(Trouble::Missing),
            _ => (is_watched && is_gone).then_some(Trouble::Missing),
        };
        let since_ok = point.records.iter().rev().take_while(|own| own.status != Status::Ok);
        let acknowledged = since_ok.chain([last]).map(|own| own.acknowledged).max().flatten();
        let is_retired = acknowledged.is_some() && last.status == Status::Ok;
        let last_night = |suite: &u32| {
            self.schedules.get(&(*suite, &*point.latest.run.machine))?.last().copied()
        };
        let last_night = suites.keys().filter_map(last_night).max();
        let is_judged = is_in_scope && is_current && !is_retired;
        Watch {
            is_judged,
            is_absent: is_in_scope
                && !is_current
                && last.status == Status::Ok
                && (missed.len() == 1 || is_watched && is_gone),
            trouble: trouble.filter(|_| is_in_scope),
            is_acknowledged: acknowledged.is_some() && acknowledged >= trouble,
            stale_since: last_night.filter(|&night| {
                is_judged && is_watched && self.usual_days_if_stale(night).is_some()
            }),
        }
    }

    /// Finds recent suites whose machine name changes so often that no name builds up a history.
    pub fn changing_machines(&self) -> impl Iterator<Item = (u32, GapKind)> {
        self.recent_last_nights().filter_map(|last| {
            let all = self.schedules_of(self.calendar.entry(last).suite);
            let (brief, lasting): (Vec<_>, Vec<_>) =
                all.partition(|own| own.1.len() < LEVEL_NIGHTS);
            let settled = lasting.iter().filter_map(|own| own.1.last()).max();
            let nights = brief.iter().flat_map(|own| own.1).filter(|&night| Some(night) > settled);
            let nights = nights.copied().sorted().rev().collect_vec();
            let days = nights.iter().map(|&night| self.calendar.entry(night).day).dedup().count();
            let machine = |place: usize| self.calendar.run(nights[place]).machine.clone();
            (days > LEVEL_NIGHTS && nights[0] == last && machine(0) != machine(1)).then(|| {
                let suite = self.calendar.run(last).suite.clone();
                (
                    last,
                    GapKind::ChangingMachine {
                        suite,
                        names: (0..nights.len()).map(machine).unique().collect(),
                    },
                )
            })
        })
    }

    /// The other machines that have run the latest run's suite.
    pub fn other_machines(&self) -> BTreeSet<String> {
        let (last, calendar) = (self.last_night(), self.calendar);
        let alike = (0..calendar.runs.len() as u32)
            .filter(|&night| calendar.entry(night).suite == calendar.entry(last).suite);
        let machines = alike.map(|night| &calendar.run(night).machine);
        machines.filter(|&machine| *machine != calendar.run(last).machine).cloned().collect()
    }
}
