//! Where a point stands after its last night, and the lasting steps that led there.

use itertools::Itertools;

use super::alarm::{Alarm, onset};
use super::levels::{level, partition};
use super::noise::Spread;
use super::reference::Level;
use super::{Night, drift};
use crate::statistics::criteria::{Cause, Judgement, Verdict};
use crate::statistics::summaries::{mean, squares_about_mean};

/// The fewest nights that a change must last to be listed as a step.
const LASTING_NIGHTS: usize = 3;
/// The most nights on either side of an onset in which a drift or further steps are sought.
const SEARCHED_NIGHTS: usize = 60;
/// The largest change that may be called `same` on account of noise, as a multiple of the margin.
const MARGINS_OF_NOISE: f64 = 3.0;
/// The furthest that the interval of a `same` may reach, as a multiple of the margin.
const MARGINS_OF_INTERVAL: f64 = 5.0;

/// A lasting shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The place in the series of the first night on the new level.
    pub night: usize,
    pub ratio: f64,
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub judgement: Judgement,
    pub cause: Option<Cause>,
    /// Whether the last night is slower, but still looks like a spike that may pass by itself.
    pub is_pending: bool,
    /// The place of the night since which the point has been `slower` or `faster`.
    pub since: Option<usize>,
    pub steps: Vec<Step>,
    /// The place at which each reference took effect, and its level.
    pub references: Vec<(usize, f64)>,
    /// For each night, whether a check of it would have said `slower`.
    pub was_slower: Vec<bool>,
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            judgement: Judgement::undecided(None),
            cause: None,
            is_pending: false,
            since: None,
            steps: Vec::new(),
            references: vec![(0, f64::NAN)],
            was_slower: Vec::new(),
        }
    }
}

fn logs(nights: &[Night]) -> Vec<f64> {
    nights.iter().map(|night| night.log).collect()
}

/// The index at which the drift that raised `alarm` began, or `None` if the rise was a step.
fn drift_onset(nights: &[Night], alarm: Alarm, spread: &Spread) -> Option<usize> {
    let first = alarm.onset.saturating_sub(SEARCHED_NIGHTS);
    let around = &nights[first..nights.len().min(alarm.onset + SEARCHED_NIGHTS)];
    let begun = alarm
        .has_lasted(nights)
        .then(|| drift::beginning(&logs(around), spread.deviation, spread.penalty()))?;
    begun.map(|place| first + place).filter(|&place| place <= alarm.onset)
}

/// Splits the latest nights of `alarm` into steady stretches, and returns the first index and level of each.
fn stretches(nights: &[Night], alarm: Alarm, spread: &Spread) -> Vec<(usize, Level)> {
    let first = alarm.onset.max(nights.len().saturating_sub(SEARCHED_NIGHTS));
    let logs = logs(&nights[first..]);
    let parts = partition(&logs, spread.penalty()).into_iter();
    parts
        .map(|part| (first + part.start, Level { nights: part.len(), log: mean(&logs[part]) }))
        .collect()
}

impl Standing {
    pub(super) fn note(&mut self, is_slower: bool, reference: Option<f64>) {
        self.was_slower.push(is_slower);
        self.references.last_mut().expect("never empty").1 = reference.unwrap_or(f64::NAN);
    }

    pub(super) fn begin_reference(&mut self, place: usize) {
        self.references.retain(|earlier| earlier.0 < place);
        self.references.push((place, f64::NAN));
    }

    /// The place at which the present reference took effect.
    pub(super) fn reference_start(&self) -> usize {
        self.references[self.references.len() - 1].0
    }

    /// The reference that held at `place`.
    pub fn reference_at(&self, place: usize) -> f64 {
        self.references.iter().rfind(|own| own.0 <= place).expect("one begins at 0").1
    }

    /// Lists `gain` as a step. If it begins on the night that ended a rise, the two steps are merged.
    pub(super) fn add_gain(&mut self, gain: Step) {
        match self.steps.last_mut() {
            Some(last) if last.night >= gain.night => last.ratio *= gain.ratio,
            _ => self.steps.push(gain),
        }
    }

    /// Lists the step that raised `alarm`, and the further ones while it held. Returns the last level.
    pub(super) fn add_steps(
        &mut self,
        nights: &[Night],
        alarm: Option<Alarm>,
        spread: &Spread,
        margin: f64,
    ) -> Option<f64> {
        let alarm = alarm.filter(|&alarm| drift_onset(nights, alarm, spread).is_none())?;
        let mut lasting = stretches(nights, alarm, spread);
        lasting.retain(|stretch| stretch.1.nights >= LASTING_NIGHTS);
        let whole = || level(logs(&nights[alarm.onset..]), 0.5, spread.deviation);
        let mut latest = lasting.first().map_or_else(whole, |first| first.1.log);
        self.steps.push(Step { night: alarm.onset, ratio: (latest - alarm.reference.log).exp() });
        for (night, Level { log, .. }) in lasting {
            if (log - latest).abs() > margin {
                self.steps.push(Step { night, ratio: (log - latest).exp() });
                latest = log;
            }
        }
        Some(latest)
    }

    /// Like `add_steps` for an alarm that is over. It also lists the step back to the reference.
    pub(super) fn add_passed_steps(
        &mut self,
        nights: &[Night],
        alarm: Alarm,
        spread: &Spread,
        margin: f64,
    ) {
        let slow = level(logs(&nights[alarm.onset..nights.len() - 1]), 0.5, spread.deviation);
        let night = onset(nights, alarm.onset + 1, slow, alarm.reference.log - slow);
        let lasted = (night - alarm.onset >= LASTING_NIGHTS).then_some(alarm);
        if let Some(latest) = self.add_steps(&nights[..night], lasted, spread, margin) {
            self.steps.push(Step { night, ratio: (alarm.reference.log - latest).exp() });
        }
    }

    /// Gives the verdict on the last of `nights`, which was compared with `reference`. `erratic` is the
    /// index of the night since which spikes have been too frequent.
    pub(super) fn conclude(
        &mut self,
        nights: &[Night],
        reference: Option<Level>,
        alarm: Option<Alarm>,
        erratic: Option<usize>,
        spread: &Spread,
        margin: f64,
    ) {
        let (tonight, earlier) = nights.split_last().expect("a night to judge");
        match (reference, erratic, alarm) {
            (None, ..) if tonight.is_accepted => self.judgement = Judgement::IDENTICAL,
            (None, ..) => {
                let change = (!earlier.is_empty()).then(|| tonight.log - mean(&logs(earlier)));
                self.judgement = Judgement::undecided(change);
            }
            (Some(reference), Some(first), _) => {
                let logs = logs(&nights[first..]);
                let error = squares_about_mean(&logs).sqrt() / logs.len() as f64;
                self.judgement =
                    Judgement::slower(mean(&logs) - reference.log, spread.confidence() * error);
                (self.cause, self.since) = (Some(Cause::Erratic), Some(first));
            }
            (_, _, Some(alarm)) => self.conclude_slower(nights, alarm, spread, margin),
            (Some(reference), ..) => self.conclude_passing(nights, reference, spread, margin),
        }
    }

    fn conclude_slower(&mut self, nights: &[Night], alarm: Alarm, spread: &Spread, margin: f64) {
        // Use the last slow stretch: a quick night that did not end the alarm says little about the level.
        let all = stretches(nights, alarm, spread);
        let is_slow = |own: &&(usize, Level)| own.1.log - alarm.reference.log > margin;
        let latest = all.iter().rfind(is_slow).unwrap_or(&all[0]).1;
        let error = spread.error([latest.nights, alarm.reference.nights]);
        self.judgement =
            Judgement::slower(latest.log - alarm.reference.log, spread.confidence() * error);
        let drift = drift_onset(nights, alarm, spread);
        self.cause = Some(if drift.is_some() { Cause::Drift } else { Cause::Step });
        self.since = drift.or(Some(alarm.onset));
        let lasted = (nights.len() - alarm.onset >= LASTING_NIGHTS).then_some(alarm);
        self.add_steps(nights, lasted, spread, margin);
    }

    /// A single night can never be shown to lie within a margin that is narrower than the noise. So
    /// here `same` means that the change is within the margin or within the noise, as long as that
    /// noise is not so large that it would hide a change that matters.
    fn conclude_passing(
        &mut self,
        nights: &[Night],
        reference: Level,
        spread: &Spread,
        margin: f64,
    ) {
        let (change, bound) =
            (nights[nights.len() - 1].log - reference.log, spread.bound([1, reference.nights]));
        self.is_pending = change > bound;
        let half_width = bound - margin;
        let is_same = change.abs() <= bound.min(MARGINS_OF_NOISE * margin)
            && change.abs() + half_width <= MARGINS_OF_INTERVAL * margin;
        self.judgement = Judgement::of(change, half_width, is_same, margin);
        if self.is_pending {
            // The rise may pass, so the interval reaches down to the reference.
            (self.judgement.verdict, self.judgement.low) = (Verdict::Inconclusive, Some(1.0));
        } else if self.judgement.verdict == Verdict::Faster {
            let is_quicker =
                |night: &&Night| night.log - reference.log < -margin.max(-change / 2.0);
            let quicker =
                nights.iter().rev().take_while(is_quicker).map(|night| night.log).collect_vec();
            let night = nights.len() - quicker.len();
            self.since = Some(night);
            if quicker.len() >= LASTING_NIGHTS {
                self.add_gain(Step { night, ratio: (mean(&quicker) - reference.log).exp() });
            }
        }
    }
}
