//! Judges one point against its earlier nights.

use halobench_model::{Key, Parameters, TIME_US};
use itertools::Itertools;

use super::accepted::AcceptedNights;
use super::nights::{Calendar, EarlierNights, NightlyTime};
use super::{CheckedPoint, NewFailure, Timeline};
use crate::analysis::caveats::{Conditions, caveats, different_states};
use crate::analysis::statistics::{
    Cause, Criteria, History, LEVEL_NIGHTS, Night, Reference, Verdict,
};
use crate::{Group, Spread};

/// The nights that a point was judged on, ending with the checked one.
pub struct Series {
    pub nights: Vec<Night>,
    pub reference: Option<Reference>,
}

/// A lasting shift of one point: the last night before it, the first night after it, and its ratio.
pub type PointShift = ([u32; 2], f64);

pub struct JudgedPoint {
    pub point: CheckedPoint,
    pub series: Series,
    pub shifts: Vec<PointShift>,
    pub times: Vec<NightlyTime>,
}

pub struct Judge<'a> {
    pub calendar: &'a Calendar,
    pub metric: &'a str,
    pub criteria: Criteria,
    /// Whether points from several machines are checked together.
    pub names_machine: bool,
}

/// One of `times` for each night, oldest first: that in the state of `like`, or else the usual one.
fn one_a_night(times: &[NightlyTime], like: Option<&NightlyTime>) -> Vec<NightlyTime> {
    let fits = |time: &&NightlyTime| like.is_none_or(|like| time.shares_state(like));
    times
        .chunk_by(|a, b| a.night == b.night)
        .rev()
        .filter_map(|night| night.iter().find(fits))
        .copied()
        .collect()
}

impl Judge<'_> {
    fn keys(&self, group: &Group) -> Parameters {
        group
            .identity()
            .with(Key::Machine, self.names_machine.then_some(group.run.machine.as_str()))
    }

    /// The nights are those of the calendar. `judged` has the point's index among those with a verdict.
    pub fn timeline(
        &self,
        group: &Group,
        earlier: &EarlierNights,
        judged: Option<(usize, &JudgedPoint)>,
    ) -> Timeline {
        let times =
            judged.map_or_else(|| one_a_night(&earlier.times, None), |(_, own)| own.times.clone());
        let tonight = group
            .worst_row()
            .filter(|_| judged.is_none())
            .map(|row| (self.calendar.night_of(&group.run), row.status));
        let failures = earlier
            .failures
            .iter()
            .copied()
            .chain(tonight)
            .map(|(night, status)| (night, Err(status)));
        let first = times.iter().take(LEVEL_NIGHTS).map(|time| time.cost);
        let accepted =
            judged.and_then(|(_, own)| own.series.reference).map(|level| level.log.exp());
        Timeline {
            point: self.keys(group),
            checked: judged.map(|(index, _)| index),
            reference: accepted.or(Spread::of(first).map(|spread| spread.median)),
            nights: times
                .iter()
                .map(|time| (time.night, Ok(time.cost as f32)))
                .chain(failures)
                .collect(),
        }
    }

    /// The number of days before that of `group` on which `nights` lie.
    fn days(&self, nights: impl Iterator<Item = u32>, group: &Group) -> usize {
        let today = self.calendar.day(self.calendar.night_of(&group.run));
        nights.map(|night| self.calendar.day(night)).filter(|&day| day != today).dedup().count()
    }

    /// A newly skipped case counts as a failure at first. After `LEVEL_NIGHTS` days without a pass
    /// the skip is accepted, since the cause, such as a removed GPU, may be permanent.
    pub fn failure(&self, group: &Group, earlier: &EarlierNights) -> Option<NewFailure> {
        let (row, last_pass) = (group.worst_row()?, earlier.last_pass()?);
        let since = earlier.nights.iter().copied().take_while(|&night| night > last_pass);
        (row.status.failed() || self.days(since, group) < LEVEL_NIGHTS).then(|| NewFailure {
            point: self.keys(group),
            run: group.run.id,
            status: row.status,
            reason: row.reason.clone().unwrap_or_default(),
            last_passed: self.calendar.run(last_pass).started.clone(),
        })
    }

    /// Whether the earlier nights, or the accepted one, were often enough in the state of `time` to
    /// compare within it.
    fn can_compare_in(
        &self,
        time: &NightlyTime,
        group: &Group,
        earlier: &EarlierNights,
        accepted: Option<&AcceptedNights>,
    ) -> bool {
        if let Some(accepted) = accepted {
            return accepted
                .times
                .iter()
                .any(|other| other.night == accepted.night && other.shares_state(time));
        }
        let alike = one_a_night(&earlier.times, Some(time));
        alike.len() == one_a_night(&earlier.times, None).len()
            || self.days(alike.iter().map(|time| time.night), group) >= LEVEL_NIGHTS
    }

    pub fn point(
        &self,
        group: &Group,
        conditions: &Conditions,
        earlier: &EarlierNights,
        accepted: Option<&AcceptedNights>,
        broken_limits: &[String],
    ) -> Option<JudgedPoint> {
        let own = NightlyTime::of(group, self.calendar.night_of(&group.run), self.metric);
        let like = own.iter().find(|time| self.can_compare_in(time, group, earlier, accepted));
        let tonight = *like.or(own.first())?;
        let times = [one_a_night(&earlier.times, like), vec![tonight]].concat();
        let log = |time: &NightlyTime| time.cost.ln();
        let reference = accepted.map(|accepted| {
            let later_nights = times.iter().filter(|time| time.night > accepted.night).count();
            Reference::of(
                &one_a_night(&accepted.times, like).iter().map(log).collect_vec(),
                later_nights,
                self.criteria,
            )
        });
        let nights = times
            .iter()
            .map(|time| Night { log: log(time), day: self.calendar.day(time.night) })
            .collect_vec();
        let history = History::new(&nights, self.criteria);
        let (mut judgement, mut cause) =
            reference.map_or_else(|| history.judge(), |reference| history.judge_against(reference));
        if !broken_limits.is_empty() {
            (judgement.verdict, cause) = (Verdict::Slower, Some(Cause::Expect));
        }

        let usual = accepted
            .map_or(&earlier.times, |accepted| &accepted.times)
            .iter()
            .filter(|time| !time.shares_state(&tonight));
        let usual_ns =
            usual.filter_map(|time| time.core_latency_ns).next().filter(|_| like.is_none());
        let states = usual_ns
            .zip(tonight.core_latency_ns)
            .map(|both| different_states(<[f32; 2]>::from(both).map(f64::from)));
        let others =
            caveats([("earlier runs", &earlier.conditions), ("this run", conditions)], Key::Run);
        let cost = tonight.cost;
        let point = CheckedPoint {
            point: self.keys(group),
            judgement,
            cause,
            run: group.run.id,
            accepted_run: accepted.map(|accepted| self.calendar.run(accepted.night).id),
            broken_limits: broken_limits.to_vec(),
            time_us: if self.metric == TIME_US {
                Some(cost)
            } else {
                group.spread(TIME_US).map(|time| time.median)
            },
            value: if group.is_higher_better(self.metric) { cost.recip() } else { cost },
            nights: times.len() - 1,
            disturbed: Some(others.into_iter().chain(states).join("; "))
                .filter(|text| !text.is_empty()),
        };
        let shifts = history
            .steps()
            .into_iter()
            .map(|step| ([step.night - 1, step.night].map(|index| times[index].night), step.ratio));
        Some(JudgedPoint {
            point,
            shifts: shifts.collect(),
            series: Series { nights, reference },
            times,
        })
    }
}
