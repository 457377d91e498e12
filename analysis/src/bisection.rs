//! The search behind `bisect`. Each step compares one value with the first, on interleaved launches, until
//! it is known whether the slowdown exceeds the margin.

use std::collections::HashMap;

use halobench_dataset::{Bisection, Group, Step};
use halobench_model::{Key, Parameters, Status, TIME_US};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::pairing::pair;
use crate::rules;
use crate::sides::sample_of;
use crate::statistics::{Criteria, Estimate, Judgement, MIN_SEQUENTIAL_REPEATS, Verdict};

/// A step is tested after every repeat, and a search has several steps. So each test's error rate is
/// divided by this.
const LOOKS: usize = 25;
const MIN_REPEATS: usize = 4;
/// A value that lies on the margin never settles, so after this many repeats its estimate decides.
const MAX_REPEATS: usize = 60;
const MAX_REVERSALS: u32 = 3;

/// The groups of a run by point and value, with the state of its search.
pub struct Search<'a> {
    groups: &'a [Group],
    /// For each point's name, the index of each value's group.
    points: IndexMap<String, HashMap<usize, usize>>,
    margin: f64,
    pub state: Bisection,
}

/// What a search has found. Values are named as in [`Bisection`].
pub struct Bisected {
    pub state: Bisection,
    pub margin: f64,
    /// The first slower value against the first value, from the launches that confirmed it.
    pub judgement: Option<Judgement>,
    /// The values between the last good one and the first slower one, none of which could be measured.
    pub untested: Vec<usize>,
    /// The last good value against the first, if part of the slowdown is already there.
    pub before: Option<Judgement>,
    /// The last value against the first slower one, if it is slower still.
    pub after: Option<Judgement>,
    /// The points that were followed, if there were others.
    pub points: Vec<Parameters>,
}

impl<'a> Search<'a> {
    /// `groups` include those of the plan that have no rows yet.
    pub fn of(groups: &'a [Group], state: &Bisection, margin: f64) -> Self {
        let key = Key::any(&state.key);
        let by_value =
            (0..groups.len()).into_group_map_by(|&index| groups[index].value(key).to_string());
        let keys = groups.iter().map(|group| group.identity().without(&[key])).collect_vec();
        let keys_of = |indices: &[usize]| indices.iter().map(|&index| &keys[index]).collect_vec();
        let sides = state
            .values
            .iter()
            .enumerate()
            .filter_map(|(place, value)| Some((place, by_value.get(value)?)))
            .collect_vec();
        let firsts = sides.first().map_or(&[][..], |side| side.1);
        let mut points = vec![HashMap::new(); firsts.len()];
        for (place, side) in &sides {
            let partners =
                pair(&keys_of(side), &keys_of(firsts), &rules::between_candidates(&[key]));
            points
                .iter_mut()
                .zip(partners)
                .for_each(|(point, own)| point.extend(own.map(|own| (*place, side[own]))));
        }
        let names = firsts.iter().map(|&first| {
            keys[first].iter().map(|(key, value)| format!("{key}={value}")).join(" ")
        });
        Self { groups, points: names.zip(points).collect(), margin, state: state.clone() }
    }

    fn followed(&self) -> impl Iterator<Item = (&String, &HashMap<usize, usize>)> {
        self.points
            .iter()
            .filter(|point| self.state.points.is_empty() || self.state.points.contains(point.0))
    }

    /// Compares `value` with `baseline` at each point that has times for both, using the current
    /// step's repeats.
    fn estimates(&self, [baseline, value]: [usize; 2]) -> Vec<(&String, Estimate)> {
        let sample = |group: &usize| {
            sample_of(&self.groups[*group], TIME_US)
                .into_iter()
                .filter(|own| own.0.1 >= self.state.from.into())
                .collect()
        };
        let at = |point: &HashMap<usize, usize>| {
            Estimate::between(&sample(point.get(&baseline)?), &sample(point.get(&value)?), true)
        };
        self.followed()
            .filter(|point| !self.has_failed(point.1, baseline) && !self.has_failed(point.1, value))
            .filter_map(|(name, point)| Some((name, at(point)?)))
            .collect()
    }

    fn overall(&self, pair: [usize; 2]) -> Option<Estimate> {
        let all = self.estimates(pair);
        (!all.is_empty()).then(|| Estimate::overall(&all.iter().map(|own| &own.1).collect_vec()))
    }

    fn judge(&self, estimate: &Estimate, tests: usize) -> Judgement {
        estimate.judge(Criteria::fixed(self.margin, LOOKS * tests))
    }

    /// Whether `estimate` is slower by more than the margin, or `None` while that is undecided.
    fn is_slower(&self, estimate: &Estimate, tests: usize, least_repeats: usize) -> Option<bool> {
        let (Judgement { ratio, low, high, .. }, limit) =
            (self.judge(estimate, tests), 1.0 + self.margin);
        let is_settled = low? > limit || high? < limit || estimate.units() >= MAX_REPEATS;
        (is_settled && estimate.units() >= least_repeats).then_some(ratio? > limit)
    }

    /// Whether `value` will get no more launches at `point`: it is absent, wrong, skipped, or failed twice
    /// in a row.
    fn has_failed(&self, point: &HashMap<usize, usize>, value: usize) -> bool {
        point.get(&value).map(|&group| &self.groups[group]).is_none_or(|group| {
            let statuses = group.rows.iter().rev().map(|row| row.status);
            group.is_wrong
                || statuses.clone().next() == Some(Status::Skipped)
                || statuses.take_while(|own| own.failed()).count() >= 2
        })
    }

    fn is_broken(&self, value: usize) -> bool {
        self.followed().all(|point| self.has_failed(point.1, value))
    }

    fn first(&self) -> usize {
        self.state.good[0]
    }

    /// The values on either side of the boundary so far.
    fn boundary(&self) -> Option<[usize; 2]> {
        Some([*self.state.good.last()?, *self.state.slow.last()?])
    }

    fn next_step(&mut self) -> Step {
        let working = (0..self.state.values.len())
            .filter(|value| !self.state.broken.contains(value))
            .collect_vec();
        let [first, .., last] = working[..] else { return Step::TooFewValues };
        if self.state.good.first() != Some(&first) || self.state.slow.is_empty() {
            (self.state.good, self.state.slow) = (vec![first], Vec::new());
        }
        let Some([good, slow]) = self.boundary() else { return Step::Testing(last) };
        let between =
            working.into_iter().filter(|value| (good + 1..slow).contains(value)).collect_vec();
        between.get(between.len() / 2).map_or(Step::Confirming, |&middle| Step::Testing(middle))
    }

    fn measured_values(&self) -> Vec<usize> {
        match (self.state.step, self.boundary()) {
            (Step::Testing(value), _) => vec![self.first(), value],
            (Step::Confirming, Some([good, slow])) => {
                [self.first(), good, slow, self.state.slow[0]].into_iter().dedup().collect()
            }
            _ => Vec::new(),
        }
    }

    /// The first step also selects the points at which the last value is slower. Later steps measure only
    /// those, since other points would dilute the slowdown.
    fn review_last(&mut self, last: usize) -> Option<Step> {
        let (pair, all) = ([self.first(), last], self.estimates([self.first(), last]));
        let verdicts =
            all.iter().map(|own| self.is_slower(&own.1, all.len(), MIN_REPEATS)).collect_vec();
        let together = self.is_slower(&self.overall(pair)?, 1, MIN_REPEATS);
        if together != Some(true) && !verdicts.contains(&Some(true)) {
            return verdicts.iter().all(Option::is_some).then_some(Step::NothingSlower);
        }
        let is_followed = |(own, verdict): &(&(&String, Estimate), &Option<bool>)| {
            **verdict == Some(true)
                || (!verdicts.contains(&Some(true)) && own.1.log_ratio() > self.margin.ln_1p())
        };
        self.state.points =
            all.iter().zip(&verdicts).filter(is_followed).map(|own| own.0.0.clone()).collect();
        self.state.slow.push(last);
        Some(self.next_step())
    }

    fn review_boundary(&mut self) -> Option<Step> {
        let ([good, slow], first) = (self.boundary()?, self.first());
        let is_slower =
            |value| self.is_slower(&self.overall([first, value])?, 1, MIN_SEQUENTIAL_REPEATS);
        let is_good_slower =
            match (if good == first { false } else { is_slower(good)? }, is_slower(slow)?) {
                (false, true) => return Some(Step::Found),
                _ if self.state.reversals >= MAX_REVERSALS => return Some(Step::Contradictory),
                (is_good_slower, _) => is_good_slower,
            };
        let state = &mut self.state;
        match is_good_slower {
            true => state.slow.extend(state.good.pop()),
            false => state.good.extend(state.slow.pop()),
        }
        state.reversals += 1;
        Some(self.next_step())
    }

    /// The step that follows, if the current one has ended.
    fn review(&mut self) -> Option<Step> {
        if let Some(broken) =
            self.measured_values().into_iter().find(|&value| self.is_broken(value))
        {
            let state = &mut self.state;
            state.broken.push(broken);
            [&mut state.good, &mut state.slow]
                .into_iter()
                .for_each(|own| own.retain(|&value| value != broken));
            return Some(self.next_step());
        }
        match self.state.step {
            Step::Starting => Some(self.next_step()),
            Step::Testing(last) if self.state.slow.is_empty() => self.review_last(last),
            Step::Testing(value) => {
                let is_slower =
                    self.is_slower(&self.overall([self.first(), value])?, 1, MIN_REPEATS)?;
                if is_slower { &mut self.state.slow } else { &mut self.state.good }.push(value);
                Some(self.next_step())
            }
            Step::Confirming => self.review_boundary(),
            _ => None,
        }
    }

    /// Moves on if the current step has ended, and returns the groups to measure in the repeat `number`.
    pub fn advance(&mut self, number: u32) -> Vec<Vec<usize>> {
        while let Some(step) = self.review() {
            self.state.step = step;
            if matches!(step, Step::Testing(_) | Step::Confirming) {
                self.state.from = number;
            }
        }
        let values = self.measured_values();
        let groups =
            self.followed().flat_map(|point| values.iter().filter_map(|value| point.1.get(value)));
        groups.map(|&group| vec![group]).collect()
    }

    pub fn outcome(self) -> Bisected {
        let boundary = self.boundary().filter(|_| self.state.step == Step::Found);
        let judged = |pair: [usize; 2]| {
            Some(self.judge(&self.overall(pair).filter(|_| pair[0] != pair[1])?, 1))
        };
        let is_notable =
            |own: &Judgement| own.low > Some(1.0) && own.ratio > Some(1.0 + self.margin / 2.0);
        let key = Key::any(&self.state.key);
        let followed = self
            .followed()
            .filter_map(|point| point.1.values().next())
            .map(|&group| self.groups[group].identity().without(&[key]));
        Bisected {
            margin: self.margin,
            judgement: boundary.and_then(|[_, slow]| judged([self.first(), slow])),
            untested: boundary.map_or(Vec::new(), |[good, slow]| (good + 1..slow).collect()),
            before: boundary.and_then(|[good, _]| judged([self.first(), good])).filter(is_notable),
            after: boundary
                .and_then(|[_, slow]| judged([slow, self.state.slow[0]]))
                .filter(|own| own.verdict == Verdict::Slower),
            points: if (1..self.points.len()).contains(&self.state.points.len()) {
                followed.collect()
            } else {
                Vec::new()
            },
            state: self.state.clone(),
        }
    }
}
