//! Analyses one point's time over a series of nights (runs): it finds lasting shifts, and judges
//! the last night. A level is a stretch of nights over which the time is steady.

use halobench_model::median;
use itertools::Itertools;
use serde::Serialize;

use super::criteria::{Criteria, Judgement, Verdict};
use super::drift::Drift;
use super::levels::{nightly_noise, partition};
use super::summaries::{MIN_NOISE, mean, squares_about_mean};

/// The number of earlier nights that a level needs before it serves as the baseline. Until a shift
/// has lasted that long, the last night is compared with the level before the shift. For a slower
/// level the nights must be on different days, so that running again and again does not pass.
pub const LEVEL_NIGHTS: usize = 5;
/// The most nights that are averaged into an accepted level, or into the level compared with it.
pub const REFERENCE_NIGHTS: usize = 10;
/// The fewest nights that a change must last to count as a shift. Shorter ones are outliers.
const LASTING_NIGHTS: usize = 3;
/// The largest change that may be called `same` on account of noise, as a multiple of the margin.
const MARGINS_OF_NOISE: f64 = 3.0;
/// The furthest that the interval of a `same` may reach, as a multiple of the margin.
const MARGINS_OF_INTERVAL: f64 = 5.0;
/// The least noise between nights that is assumed while there are too few to estimate it.
const USUAL_NOISE: Noise = Noise { deviation: 0.03, freedom: 30.0 };

#[derive(Clone, Copy, Debug)]
pub struct Night {
    /// The logarithm of the time.
    pub log: f64,
    /// Any number that is equal for the nights of one day, and only for those.
    pub day: u32,
}

/// Why a point is `slower`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Step,
    Drift,
    /// It breaks a limit of `expect`.
    Expect,
}

/// A lasting shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The index of the first night on the new level.
    pub night: usize,
    pub ratio: f64,
}

/// A level that was accepted.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// The logarithm of the time, and the number of nights that it is the mean of.
    pub log: f64,
    pub nights: usize,
    /// The number of the history's nights that came after the accepted one.
    pub later_nights: usize,
}

impl Reference {
    /// `nights` ends with the accepted night. The nights before it make the level more exact if
    /// they agree with it. If they were quicker, it is their slowdown that was accepted, and they
    /// do not count.
    pub fn of(nights: &[f64], later_nights: usize, criteria: Criteria) -> Self {
        let (accepted, margin) = (nights[nights.len() - 1], criteria.log_margin());
        let reach = (3.0 * nightly_noise(nights)).max(margin / 2.0);
        let alike = nights
            .iter()
            .rev()
            .take(REFERENCE_NIGHTS)
            .take_while(|&night| (night - accepted).abs() <= reach);
        let alike = Some(alike.copied().collect_vec())
            .filter(|alike| accepted - mean(alike) <= margin / 2.0);
        let alike = alike.unwrap_or(vec![accepted]);
        Self { log: mean(&alike), nights: alike.len(), later_nights }
    }
}

/// The standard deviation of one night, and its degrees of freedom.
#[derive(Clone, Copy)]
struct Noise {
    deviation: f64,
    freedom: f64,
}

/// One point's nightly times, divided into levels.
pub struct History {
    /// The logarithm of each night's time, oldest first. The last is the night to judge.
    nights: Vec<f64>,
    days: Vec<u32>,
    /// The indices of the nights in each level, oldest first. Outliers belong to no level.
    levels: Vec<Vec<usize>>,
    criteria: Criteria,
    min_noise: f64,
}

impl History {
    pub fn new(nights: &[Night], criteria: Criteria) -> Self {
        Self::of_means(nights, 1, criteria)
    }

    /// The history of the mean of `points` points, which can be steadier than any one of them.
    pub fn of_means(nights: &[Night], points: usize, criteria: Criteria) -> Self {
        let (nights, days) = nights.iter().map(|night| (night.log, night.day)).unzip();
        let min_noise = MIN_NOISE / (points as f64).sqrt().min(3.0);
        let mut history = Self { nights, days, levels: Vec::new(), criteria, min_noise };
        if history.nights.len() <= LEVEL_NIGHTS {
            return history;
        }
        let penalty = history.penalty();
        for part in partition(&history.nights, penalty)
            .into_iter()
            .filter(|part| part.len() >= LASTING_NIGHTS)
        {
            let is_new = history.levels.last().is_none_or(|last| {
                let change = mean(&history.nights[part.clone()]) - mean(&history.values(last));
                let weight = (part.len() * last.len()) as f64 / (part.len() + last.len()) as f64;
                change.abs() > criteria.log_margin() && change * change * weight > penalty
            });
            if is_new {
                history.levels.push(Vec::new());
            }
            history.levels.last_mut().expect("the first is new").extend(part);
        }
        history
    }

    /// The squared error that a shift must explain.
    fn penalty(&self) -> f64 {
        // A shift could begin on any night of any point, so Bonferroni's correction counts them all.
        let count = self.nights.len();
        let everywhere = Criteria { points: self.criteria.points * count, ..self.criteria };
        (everywhere.critical_value(count as f64 / 2.0 + 1.0, count) * self.noise_between_nights())
            .powi(2)
    }

    fn noise_between_nights(&self) -> f64 {
        nightly_noise(&self.nights).max(self.min_noise)
    }

    fn tonight(&self) -> usize {
        self.nights.len() - 1
    }

    fn values(&self, nights: &[usize]) -> Vec<f64> {
        nights.iter().map(|&night| self.nights[night]).collect()
    }

    pub fn steps(&self) -> Vec<Step> {
        let level = |nights: &[usize]| mean(&self.values(nights));
        let step = |pair: &[Vec<usize>]| Step {
            night: pair[1][0],
            ratio: (level(&pair[1]) - level(&pair[0])).exp(),
        };
        self.levels.windows(2).map(step).collect()
    }

    /// Whether these nights are on enough days before today to make a slowdown the new level.
    fn has_aged(&self, nights: &[usize]) -> bool {
        let days = nights.iter().map(|&night| self.days[night]);
        days.filter(|&day| day != self.days[self.tonight()]).dedup().count() >= LEVEL_NIGHTS
    }

    /// The latest established level before tonight, with its number of nights, and the noise of one
    /// night. There must be `LEVEL_NIGHTS` earlier nights.
    fn established(&self) -> (f64, usize, Noise) {
        let earlier = self.tonight();
        let mut levels = Vec::from_iter(
            self.levels
                .iter()
                .map(|level| level.strip_suffix(&[earlier]).unwrap_or(level).to_vec()),
        );
        // Frequent outliers are part of the machine's normal noise, and must widen the interval.
        let outliers = earlier - levels.iter().map(Vec::len).sum::<usize>();
        let frequent = outliers > (earlier / 10).max(LASTING_NIGHTS);
        if frequent || levels.iter().all(|level| level.len() < LEVEL_NIGHTS) {
            let since =
                self.levels.last().filter(|_| self.levels.len() > 1).map_or(0, |level| level[0]);
            let (recent, before) = (Vec::from_iter(since..earlier), Vec::from_iter(0..since));
            levels = match () {
                () if self.has_aged(&recent) => vec![recent],
                () if before.len() >= LEVEL_NIGHTS => vec![before],
                () => vec![Vec::from_iter(0..earlier)],
            };
        }
        let replaces = |old: &[usize], new: &[usize]| {
            self.has_aged(new) || mean(&self.values(new)) < mean(&self.values(old))
        };
        let lasting = levels.iter().filter(|level| level.len() >= LEVEL_NIGHTS);
        let level = self.values(
            lasting
                .reduce(|old, new| if replaces(old, new) { new } else { old })
                .expect("ensured above"),
        );
        let freedom = levels.iter().map(|level| level.len() - 1).sum::<usize>() as f64;
        let variance =
            levels.iter().map(|level| squares_about_mean(&self.values(level))).sum::<f64>()
                / freedom;
        // Frequent outliers were included in the level above. They would pull a mean towards them,
        // so the median is used instead.
        let centre = if frequent { median(&level) } else { mean(&level) };
        (centre, level.len(), Noise { deviation: variance.sqrt().max(self.min_noise), freedom })
    }

    /// Judges the difference between the means of two sets of nights, whose sizes are `counts`.
    ///
    /// A single night can never be shown to lie within a margin that is narrower than the noise. So
    /// here `same` means that the change is within the margin or within the noise, as long as that
    /// noise is not so large that it would hide a change that matters.
    fn judge_change(&self, change: f64, counts: [usize; 2], noise: Noise) -> Judgement {
        let error =
            noise.deviation * counts.map(|count| 1.0 / count as f64).iter().sum::<f64>().sqrt();
        let half_width = error * self.criteria.critical_value(noise.freedom, 1);
        let margin = self.criteria.log_margin();
        let is_same = change.abs() <= half_width.clamp(margin, MARGINS_OF_NOISE * margin)
            && change.abs() + half_width <= MARGINS_OF_INTERVAL * margin;
        Judgement::of(change, half_width, is_same, self.criteria)
    }

    /// The verdict `slower` on a drift since the night `first` or since a later shift, if there is
    /// one and tonight has not recovered from it.
    fn drift(&self, first: usize) -> Option<Judgement> {
        self.levels.first()?;
        let (noise, penalty, margin) =
            (self.noise_between_nights(), self.penalty(), self.criteria.log_margin());
        let later = self.levels.iter().skip(1).map(|level| level[0]).filter(|&start| start > first);
        [first].into_iter().chain(later).find_map(|start| {
            let drift = Drift::find(&self.nights[start..], noise, penalty, margin)?;
            let tonight = self.nights[self.tonight()] - drift.start;
            let has_recovered = tonight <= margin && tonight < drift.rise - 2.5 * noise;
            let half_width = drift.error * self.criteria.critical_value(drift.freedom, 1);
            Some(Judgement::of(drift.rise, half_width, false, self.criteria))
                .filter(|judgement| judgement.verdict == Verdict::Slower && !has_recovered)
        })
    }

    /// A drift is the cause unless tonight is a larger step on top of it.
    fn with_cause(&self, step: Judgement, first: usize) -> (Judgement, Option<Cause>) {
        let is_step = step.verdict == Verdict::Slower;
        let reach = (3.0 * self.noise_between_nights()).exp();
        match self.drift(first) {
            Some(drift) if !is_step || step.ratio <= drift.ratio.map(|ratio| ratio * reach) => {
                (drift, Some(Cause::Drift))
            }
            _ => (step, is_step.then_some(Cause::Step)),
        }
    }

    /// Judges the last night against the latest established level, and against the first night.
    pub fn judge(&self) -> (Judgement, Option<Cause>) {
        let (&tonight, earlier) = self.nights.split_last().expect("a night to judge");
        if earlier.len() < LEVEL_NIGHTS {
            return (
                Judgement::undecided((!earlier.is_empty()).then(|| tonight - mean(earlier))),
                None,
            );
        }
        let (level, count, noise) = self.established();
        self.with_cause(self.judge_change(tonight - level, [1, count], noise), 0)
    }

    /// Judges the last night against an accepted level. If that night alone is not enough for the
    /// verdict `slower`, the nights that lead up to it count too.
    pub fn judge_against(&self, reference: Reference) -> (Judgement, Option<Cause>) {
        let (&tonight, earlier) = self.nights.split_last().expect("a night to judge");
        if reference.later_nights == 0 {
            return (Judgement::IDENTICAL, None);
        }
        let noise = match earlier.len() < LEVEL_NIGHTS {
            true => Noise {
                deviation: nightly_noise(earlier).max(USUAL_NOISE.deviation),
                ..USUAL_NOISE
            },
            false => self.established().2,
        };
        let judge = |nights: &[f64]| {
            self.judge_change(mean(nights) - reference.log, [nights.len(), reference.nights], noise)
        };
        let recent = self.nights.iter().rev().take(reference.later_nights.min(REFERENCE_NIGHTS));
        let recent = recent.take_while(|&night| (night - tonight).abs() <= 4.0 * noise.deviation);
        let (alone, together) = (judge(&[tonight]), judge(&recent.copied().collect_vec()));
        let lasts = together.verdict == Verdict::Slower
            && tonight - reference.log > self.criteria.log_margin();
        let step = if lasts && alone.verdict != Verdict::Slower { together } else { alone };
        let first = self.tonight().saturating_sub(reference.later_nights);
        let (_, cause) = self.with_cause(step, first);
        (step, cause.filter(|_| step.verdict == Verdict::Slower))
    }
}
