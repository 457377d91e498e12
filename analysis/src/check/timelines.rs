//! Each point's nights over the last year, for the report.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use halobench_dataset::Run;
use halobench_model::{Parameters, median};
use itertools::Itertools;

use super::Timeline;
use super::calendar::Calendar;
use super::points::Point;
use crate::statistics::{LEVEL_NIGHTS, Night};

const DAYS: u32 = 365;

/// `judged` has the point's index among those with a verdict, its typical times and its reference.
pub fn of(point: &Point, subject: Parameters, judged: Option<(usize, &[Night], f64)>) -> Timeline {
    let typical = judged.map_or(&[][..], |own| own.1);
    let nights = point.records.iter().map(|record| {
        let usual = typical.binary_search_by_key(&record.night, |night| night.index).ok();
        let costs = || median(&point.repeats(record).iter().map(|one| one.cost).collect_vec());
        let time = usual.map_or_else(costs, |place| typical[place].log.exp()) as f32;
        (record.night, if record.is_measured() { Ok(time) } else { Err(record.status) })
    });
    let nights = nights.collect_vec();
    let first = nights.iter().filter_map(|night| night.1.ok()).take(LEVEL_NIGHTS).map(f64::from);
    let reference = judged.map_or_else(|| median(&first.collect_vec()), |own| own.2.exp());
    let reference = Some(reference).filter(|time| time.is_finite());
    Timeline { point: subject, checked: judged.map(|own| own.0), reference, nights }
}

/// Cuts `timelines` to the year up to the night `last`, and returns the runs that they then refer to.
pub fn last_year(timelines: &mut [Timeline], calendar: &Calendar, last: u32) -> Vec<Rc<Run>> {
    let nights = timelines.iter().flat_map(|own| &own.nights).map(|night| night.0).chain([last]);
    let mut nights = BTreeSet::from_iter(nights);
    let first_day =
        nights.iter().rev().map(|&night| calendar.entry(night).day).dedup().nth(DAYS as usize);
    nights.retain(|&night| Some(calendar.entry(night).day) >= first_day);
    let places: BTreeMap<u32, u32> = nights.iter().copied().zip(0..).collect();
    for timeline in timelines {
        timeline
            .nights
            .retain_mut(|night| places.get(&night.0).map(|&place| night.0 = place).is_some());
    }
    nights.into_iter().map(|night| Rc::clone(calendar.run(night))).collect()
}
