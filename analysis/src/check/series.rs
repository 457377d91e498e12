//! Turns a point's repeats into the series that the gate judges. The typical time leaves out stalls,
//! slow launches and the states of the machine, so those have series of their own.

use halobench_model::{Disturbance, median};
use indexmap::IndexSet;
use itertools::Itertools;

use super::calendar::Calendar;
use super::points::{Causes, Point, Record, Repeat};
use super::states::Offsets;
use crate::statistics::{ACCEPTED_NIGHTS, LEVEL_NIGHTS, Night, mean};

/// A launch that is further than this (50%) from its night's median is wild, and says nothing about that
/// median's error.
const WILD_LAUNCH: f64 = 0.4;

/// A point's four series, in the order of [`ASPECTS`](super::judge::ASPECTS): its typical time, and what
/// stalls, slow launches and machine states each add to it.
pub type Aspects = [Vec<Night>; 4];

pub struct Series {
    pub aspects: Aspects,
    /// The median of the latest night's repeats.
    pub cost: f64,
    /// The disturbances that earlier nights may have and still count.
    pub tolerated: Vec<Disturbance>,
    /// Whether the latest night is only in states that earlier nights seldom had.
    pub in_different_states: bool,
}

/// The disturbances that are now normal for this point, and so do not disqualify a launch. Each affects
/// every launch of the latest night, and either comes from the setup or has lasted five nights.
pub fn standing_causes(point: &Point, causes: &IndexSet<Disturbance>) -> Causes {
    let measured = point.records.iter().rev().filter(|record| record.is_measured());
    let of_all =
        |record| point.repeats(record).iter().fold(Causes::MAX, |all, one| all & one.causes);
    let latest = measured.map(of_all).take(LEVEL_NIGHTS).collect_vec();
    let of_setup =
        causes.iter().take(Causes::BITS as usize).positions(Disturbance::is_of_the_setup);
    let of_setup = of_setup.fold(0, |all, place| all | 1 << place);
    let lasting = latest.iter().fold(Causes::MAX, |all, own| all & own);
    latest.first().map_or(0, |last| last & of_setup)
        | if latest.len() == LEVEL_NIGHTS { lasting } else { 0 }
}

/// The records of the latest day and at most `days` earlier ones. The nights behind the latest accepted
/// level are kept however old they are.
fn records_within<'a>(
    point: &'a Point,
    calendar: &Calendar,
    days: Option<usize>,
) -> Vec<&'a Record> {
    let day = |record: &Record| calendar.entry(record.night).day;
    let first_day = days.and_then(|days| point.records.iter().rev().map(day).dedup().nth(days));
    let accepted = point.records.iter().rposition(|record| record.acceptance.is_some());
    let counts = |&(place, record): &(usize, &Record)| {
        Some(day(record)) >= first_day
            || accepted.is_some_and(|last| (place..place + ACCEPTED_NIGHTS).contains(&last))
    };
    point.records.iter().enumerate().filter(counts).map(|own| own.1).collect()
}

/// One night for each record that has values. A night's `least` is its quickest launch plus the usual gap
/// between the quickest launch and the median, but no more than its median.
fn medians(calendar: &Calendar, values: impl Iterator<Item = (u32, bool, Vec<f64>)>) -> Vec<Night> {
    let night = |(index, is_accepted, logs): (u32, bool, Vec<f64>)| {
        let (least, day) = (logs.iter().copied().reduce(f64::min)?, calendar.entry(index).day);
        let (log, count) = (median(&logs), logs.len() as f64);
        let squares: f64 = logs
            .iter()
            .map(|own| (own - log).abs())
            .filter(|&own| own < WILD_LAUNCH)
            .map(|own| own * own)
            .sum();
        let error = (squares / count / (count - 1.0).max(1.0)).sqrt();
        Some(Night { index, day, log, least, error, is_rerun: false, is_accepted })
    };
    let mut nights = values.filter_map(night).collect_vec();
    nights.shrink_to_fit();
    let usual = median(&nights.iter().map(|night| night.log - night.least).collect_vec());
    let mut last_day = None;
    for night in &mut nights {
        night.least = night.log.min(night.least + usual);
        // An imported log's start may be only that of the import.
        night.is_rerun = last_day.replace(night.day) == Some(night.day)
            && calendar.run(night.index).version.is_some();
    }
    nights
}

/// Builds a series of an effect that `typical` leaves out, or an empty one if the effect is always zero.
/// `added` gives `log` and `least` for an index into `typical`. Only each day's last run counts, because a
/// machine state or another tenant often persists through a day.
fn daily(typical: &[Night], added: impl Fn(usize) -> Option<[f64; 2]>) -> Vec<Night> {
    let night = |(place, night): (usize, &Night)| {
        added(place).map(|[log, least]| Night { log, least, error: 0.0, is_rerun: false, ..*night })
    };
    let days = typical.iter().enumerate().filter_map(night).coalesce(|a, b| match a.day == b.day {
        true => Ok(Night { is_accepted: a.is_accepted || b.is_accepted, ..b }),
        false => Err((a, b)),
    });
    Some(days.collect_vec())
        .filter(|all| all.iter().any(|night| night.log != 0.0))
        .unwrap_or_default()
}

impl Series {
    /// It is `None` if no night has a time.
    pub fn of(
        point: &Point,
        calendar: &Calendar,
        causes: &IndexSet<Disturbance>,
        days: Option<usize>,
    ) -> Option<Self> {
        let last = point.records.iter().rfind(|record| record.is_measured())?;
        let standing = standing_causes(point, causes);
        let undisturbed = |record| {
            let own = point
                .repeats(record)
                .iter()
                .filter(|one| one.causes & !standing == 0)
                .collect_vec();
            (!own.is_empty()).then_some((record, own))
        };
        let mut nights =
            records_within(point, calendar, days).into_iter().filter_map(undisturbed).collect_vec();
        // A disturbed night is no reference, but it is judged: the disturbance may be the regression.
        let is_disturbed = nights.last().is_none_or(|night| night.0.night < last.night);
        nights.extend(is_disturbed.then(|| (last, point.repeats(last).iter().collect())));

        let (records, launches): (Vec<_>, Vec<_>) = nights.into_iter().unzip();
        let offsets = Offsets::of(&launches);
        let series = |values: &dyn Fn(&[&Repeat]) -> Vec<f64>| {
            let each = records.iter().zip(&launches);
            medians(
                calendar,
                each.map(|(record, own)| (record.night, record.acceptance.is_some(), values(own))),
            )
        };
        let typical = series(&|own| offsets.in_usual_state(own));
        let tail = series(&|own| own.iter().filter_map(|one| one.tail.map(f64::from)).collect());
        let has_repeats = launches.iter().any(|own| own.len() > 1);
        let wild = daily(if has_repeats { &typical } else { &[] }, |place| {
            let logs =
                offsets.in_usual_state(&launches[place]).into_iter().sorted_by(f64::total_cmp);
            let ratios = logs.map(|log| (log - typical[place].log).exp()).collect_vec();
            // One slow launch on one night is no regression.
            Some([&ratios[..], &ratios[..(ratios.len() - 1).max(1)]].map(|own| mean(own).ln()))
        });
        let states = daily(&typical, |place| offsets.added(place, &launches[place]));
        let tolerated = (0..Causes::BITS).zip(causes).filter(|own| standing & 1 << own.0 != 0);
        Some(Self {
            cost: median(&launches.last()?.iter().map(|one| one.cost).collect_vec()),
            tolerated: tolerated.map(|own| own.1.clone()).collect(),
            in_different_states: offsets.is_unusual(launches.len() - 1),
            aspects: [typical, tail, wild, states],
        })
    }
}
