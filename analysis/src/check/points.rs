//! Judges one point against its earlier nights.

use anyhow::Result;
use halobench_dataset::{Dataset, Group, Spread};
use halobench_model::{Key, Parameters, TIME_US};
use itertools::Itertools;

use super::Timeline;
use super::accepted::AcceptedNights;
use super::nights::{Calendar, EarlierNights, NightlyTime};
use crate::caveats::Conditions;
use crate::statistics::{Cause, Criteria, History, LEVEL_NIGHTS, Night, Reference, Step, Verdict};
use crate::{Breach, Evidence, Finding, Gap};

/// The nights that a point was judged on, ending with the checked one.
pub struct Series {
    pub nights: Vec<Night>,
    pub reference: Option<Reference>,
}

/// A lasting shift of one point: the last night before it, the first night after it, and its ratio.
pub type PointShift = ([u32; 2], f64);

pub struct JudgedPoint {
    pub finding: Finding,
    pub series: Series,
    pub shifts: Vec<PointShift>,
    pub times: Vec<NightlyTime>,
}

pub struct Judge<'a> {
    pub data: &'a dyn Dataset,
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
        let (night, failed) =
            (self.calendar.night_of(&group.run), group.worst_row().filter(|_| judged.is_none()));
        let failures =
            earlier.failures.iter().copied().chain(failed.map(|row| (night, row.status)));
        let measured = times.iter().map(|time| (time.night, Ok(time.cost as f32)));
        let first = times.iter().take(LEVEL_NIGHTS).map(|time| time.cost);
        let accepted =
            judged.and_then(|(_, own)| own.series.reference).map(|level| level.log.exp());
        Timeline {
            point: self.keys(group),
            checked: judged.map(|(index, _)| index),
            reference: accepted.or(Spread::of(first).map(|spread| spread.median)),
            nights: measured.chain(failures.map(|(night, status)| (night, Err(status)))).collect(),
        }
    }

    /// The number of days before that of `group` on which `nights` lie.
    fn days(&self, nights: impl Iterator<Item = u32>, group: &Group) -> usize {
        let today = self.calendar.day(self.calendar.night_of(&group.run));
        nights.map(|night| self.calendar.day(night)).filter(|&day| day != today).dedup().count()
    }

    /// A newly skipped case counts as a failure at first. After `LEVEL_NIGHTS` days without a pass
    /// the skip is accepted, since the cause, such as a removed GPU, may be permanent.
    pub fn failure(&self, group: &Group, earlier: &EarlierNights) -> Option<Gap> {
        let (row, last_pass) = (group.worst_row()?, earlier.last_pass()?);
        let since = earlier.nights.iter().copied().take_while(|&night| night > last_pass);
        let last_passed = Some((group.run.id, self.calendar.run(last_pass).started.clone()));
        let is_news = row.status.failed() || self.days(since, group) < LEVEL_NIGHTS;
        is_news.then(|| Gap { last_passed, ..Gap::of_row(self.keys(group), row, true) })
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
        earlier: &EarlierNights,
        accepted: Option<&AcceptedNights>,
        breaches: Vec<Breach>,
    ) -> Result<Option<JudgedPoint>> {
        let own = NightlyTime::of(group, self.calendar.night_of(&group.run), self.metric);
        let like = own.iter().find(|time| self.can_compare_in(time, group, earlier, accepted));
        let Some(&tonight) = like.or(own.first()) else { return Ok(None) };
        let times = [one_a_night(&earlier.times, like), vec![tonight]].concat();
        let log = |time: &NightlyTime| time.cost.ln();
        let reference = accepted.map(|accepted| {
            let later_nights = times.iter().filter(|time| time.night > accepted.night).count();
            let logs = one_a_night(&accepted.times, like).iter().map(log).collect_vec();
            Reference::of(&logs, later_nights, self.criteria)
        });
        let night =
            |time: &NightlyTime| Night { log: log(time), day: self.calendar.day(time.night) };
        let nights = times.iter().map(night).collect_vec();
        let history = History::new(&nights, self.criteria);
        let (mut judgement, mut cause) =
            reference.map_or_else(|| history.judge(), |own| history.judge_against(own));
        if !breaches.is_empty() {
            (judgement.verdict, cause) = (Verdict::Slower, Some(Cause::Expect));
        }

        let (cost, mut conditions) = (tonight.cost, Conditions::default());
        conditions.add(group, self.data)?;
        let evidence = Evidence {
            points: 1,
            units: times.len() - 1,
            values: [
                None,
                Some(if group.is_higher_better(self.metric) { cost.recip() } else { cost }),
            ],
            time_us: if self.metric == TIME_US { Some(cost) } else { group.median(TIME_US) },
            run: Some(group.run.id),
            accepted_run: accepted.map(|accepted| self.calendar.run(accepted.night).id),
            breaches,
            ..Evidence::default()
        };
        let caveats = earlier.conditions.caveats(&conditions, Key::Run, like.is_none());
        let finding = Finding { subject: self.keys(group), judgement, cause, caveats, evidence };
        let shift =
            |Step { night, ratio }| ([night - 1, night].map(|index| times[index].night), ratio);
        let shifts = history.steps().into_iter().map(shift).collect();
        Ok(Some(JudgedPoint { finding, shifts, series: Series { nights, reference }, times }))
    }
}
