//! A mean of logarithms or a difference of two, with its standard error, and the t-test on it.
//!
//! The independent samples, called units here, are launches or whole runs and never iterations. The
//! iterations of one launch are correlated, so a test on them would usually find a binary to be
//! different from itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::criteria::{Criteria, Judgement, MIN_SEQUENTIAL_REPEATS, Verdict};
use super::summaries::{MIN_NOISE, mean};
use super::weighting::log_of_mean;
use super::wild::{MIN_DISTANCE, wild_indices};

/// The fewest units on each side that allow a verdict. With only two, a chance agreement between
/// them would look like certainty.
pub const MIN_UNITS: usize = 3;
/// The relative noise between launches that is assumed while there are too few to estimate it.
const USUAL_NOISE: f64 = 0.05;
const MAX_REPEATS: usize = 1000;
const MAX_WILD_EXCESS: f64 = 0.15;
/// A trimmed mean leaves out this share of the pairs at each end, and needs this many pairs.
const TRIMMED_SHARE: f64 = 0.3;
const MIN_PAIRS_TO_TRIM: usize = 16;
/// The trimmed mean is tried only if a fifth of the pairs are this far (20%) from the mean. With ordinary
/// noise it would look more precise only by chance.
const FAR: f64 = 0.18;
/// The trimmed mean's error is widened by this factor, because that mean is chosen when its error looks small.
const TRIMMED_ERROR_FACTOR: f64 = 1.15;

/// A launch or a run: its run's id, and its repeat or else 0.
pub type Unit = (i64, i64);

/// The mean of some units' values, without the wild ones.
#[derive(Clone, Debug)]
pub(super) struct Mean {
    pub value: f64,
    /// Each unit's distance from the mean, scaled so that the squares add up to the mean's variance.
    influences: BTreeMap<Unit, f64>,
    units: usize,
    /// The degrees of freedom of its variance.
    freedom: f64,
    wild: usize,
    /// How many more of the wild units lie above the mean than below it.
    wild_above: f64,
}

impl Mean {
    pub fn of_all(values: &[(Unit, f64)]) -> Self {
        let (value, count) =
            (mean(&values.iter().map(|one| one.1).collect_vec()), values.len() as f64);
        let scale = (count * (count - 1.0)).sqrt().max(1.0);
        let influences = values.iter().map(|&(unit, own)| (unit, (own - value) / scale)).collect();
        let (units, freedom) = (values.len(), count - 1.0);
        Self { value, influences, units, freedom, wild: 0, wild_above: 0.0 }
    }

    /// The mean without the wild values. Where other tenants slow many launches of both sides, too
    /// many pairs differ to be called wild, and their trimmed mean is used if it is much more precise.
    pub fn robust(values: &[(Unit, f64)], are_differences: bool) -> Self {
        let plain = Self::without_wild(values, are_differences);
        let far = values.iter().filter(|one| (one.1 - plain.value).abs() > FAR).count();
        let has_tails = values.len() >= MIN_PAIRS_TO_TRIM && 5 * far >= values.len();
        let trimmed =
            (are_differences && has_tails).then(|| Self::trimmed(values, TRIMMED_ERROR_FACTOR));
        let is_better = |trimmed: &Self| {
            trimmed.variance() < 0.6 * plain.variance()
                && trimmed.wild_above.abs() < MAX_WILD_EXCESS * values.len() as f64
        };
        trimmed.filter(is_better).unwrap_or(plain)
    }

    /// The error follows from the winsorised values, as in Yuen's test (1974), times `widening`. Only
    /// the values that are not trimmed give degrees of freedom.
    pub fn trimmed(values: &[(Unit, f64)], widening: f64) -> Self {
        let sorted = values.iter().map(|one| one.1).sorted_by(f64::total_cmp).collect_vec();
        let cut = (TRIMMED_SHARE * sorted.len() as f64) as usize;
        let middle = &sorted[cut..sorted.len() - cut];
        let (value, low, high) = (mean(middle), middle[0], middle[middle.len() - 1]);
        let [all, kept] = [sorted.len(), middle.len()].map(|count| count as f64);
        let scale = widening * (all * (all - 1.0) / (kept * (kept - 1.0))).sqrt();
        let winsorised = values.iter().map(|&(unit, own)| (unit, scale * own.clamp(low, high)));
        let far =
            sorted.iter().map(|own| own - value).filter(|distance| distance.abs() > MIN_DISTANCE);
        Self {
            value,
            freedom: kept - 1.0,
            wild_above: far.map(f64::signum).sum(),
            ..Self::of_all(&winsorised.collect_vec())
        }
    }

    fn without_wild(values: &[(Unit, f64)], are_differences: bool) -> Self {
        let wild = wild_indices(&values.iter().map(|one| one.1).collect_vec(), are_differences);
        let kept =
            (0..values.len()).filter(|index| !wild.contains(index)).map(|index| values[index]);
        match Self::of_all(&kept.collect_vec()) {
            // With too few units left for a test, the wild one still counts towards the error.
            kept if kept.units < MIN_UNITS => Self { value: kept.value, ..Self::of_all(values) },
            kept => {
                let wild_above =
                    wild.iter().map(|&index| (values[index].1 - kept.value).signum()).sum();
                Self { wild: wild.len(), wild_above, ..kept }
            }
        }
    }

    /// The sum of `terms`, each times its factor. The points measured in one launch drift together, so
    /// each launch still counts as only one unit.
    fn combined(terms: &[(f64, &Self)]) -> Option<Self> {
        let mut influences = BTreeMap::new();
        for (factor, mean) in terms {
            for (&unit, influence) in &mean.influences {
                *influences.entry(unit).or_default() += factor * influence;
            }
        }
        let sum = |figure: fn(&Self) -> f64| {
            terms.iter().map(|(factor, mean)| factor * figure(mean)).sum()
        };
        let means = terms.iter().map(|term| term.1);
        Some(Self {
            units: means.clone().map(|mean| mean.units).sum::<usize>().checked_div(terms.len())?,
            value: sum(|mean| mean.value),
            influences,
            freedom: (means.clone().map(|mean| mean.freedom).sum::<f64>() / terms.len() as f64)
                .floor(),
            wild: means.map(|mean| mean.wild).sum(),
            wild_above: sum(|mean| mean.wild_above),
        })
    }

    pub fn without_wild_count(self) -> Self {
        Self { wild: 0, wild_above: 0.0, ..self }
    }

    pub fn has(&self, unit: Unit) -> bool {
        self.influences.contains_key(&unit)
    }

    fn variance(&self) -> f64 {
        let squares: f64 = self.influences.values().map(|influence| influence * influence).sum();
        squares.max(MIN_NOISE.powi(2) / self.units as f64)
    }
}

/// A standard error, and its degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub(super) struct Error {
    pub size: f64,
    pub freedom: f64,
}

/// The logarithm of a ratio, with the evidence for it.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    /// The logarithm of the baseline's typical time, in its most common state.
    pub(super) level: f64,
    /// Whether the sides' core latencies differ, and too few launches share a state.
    pub in_different_states: bool,
    /// The mean difference of pairs. An unpaired estimate has the other two means instead.
    pub(super) differences: Option<Mean>,
    pub(super) baseline: Option<Mean>,
    pub(super) candidate: Option<Mean>,
    /// Whether the sides were in different states, in too few launches to rule out chance.
    pub(super) may_be_chance: bool,
}

/// A point's share of a total time, its estimate, and the mean of its baseline's logarithms.
pub(super) type Part<'a> = (f64, &'a Estimate, Option<&'a Mean>);

/// One term of a linear combination of estimates. `factors` multiply the baseline's and the
/// candidate's log time.
struct Term<'a> {
    estimate: &'a Estimate,
    factors: [f64; 2],
    level: Option<&'a Mean>,
}

impl Estimate {
    /// Combines many estimates into one whose ratio is the geometric mean of theirs.
    pub fn overall(all: &[&Self]) -> Self {
        let factors = [(all.len() as f64).recip(); 2];
        Self::combined(
            &all.iter().map(|&estimate| Term { estimate, factors, level: None }).collect_vec(),
        )
    }

    fn combined(terms: &[Term]) -> Self {
        let of = |side: usize, part: fn(&Self) -> Option<&Mean>| {
            terms.iter().filter_map(move |term| Some((term.factors[side], part(term.estimate)?)))
        };
        // A pair's candidate is its baseline plus its difference.
        let levels = terms.iter().filter(|term| term.estimate.is_paired());
        let levels =
            levels.filter_map(|term| Some((term.factors[1] - term.factors[0], term.level?)));
        Self {
            differences: Mean::combined(
                &of(1, |one| one.differences.as_ref()).chain(levels).collect_vec(),
            ),
            baseline: Mean::combined(&of(0, |one| one.baseline.as_ref()).collect_vec()),
            candidate: Mean::combined(&of(1, |one| one.candidate.as_ref()).collect_vec()),
            may_be_chance: terms.iter().all(|term| term.estimate.may_be_chance),
            ..Self::default()
        }
    }

    /// Linearises the points' total time, relative to the baseline's total. The candidate's factors are divided
    /// by `divisor`: the total's ratio to get the error of a log ratio, or 1 to get that of a difference.
    fn terms<'a>(points: &[Part<'a>], divisor: f64) -> Vec<Term<'a>> {
        let term = |&(part, estimate, level): &Part<'a>| Term {
            estimate,
            factors: [part, part * estimate.log_ratio().exp() / divisor],
            level,
        };
        points.iter().map(term).collect()
    }

    /// Combines many estimates into an estimate for their total time. Its error comes from the delta method.
    pub(super) fn of_total(points: &[Part]) -> Self {
        let log_ratio = log_of_mean(points.iter().map(|own| (own.0, own.1.log_ratio())));
        let mut total = Self::combined(&Self::terms(points, log_ratio.exp()));
        let correction = log_ratio - total.log_ratio();
        if let Some(mean) = total.differences.as_mut().or(total.candidate.as_mut()) {
            mean.value += correction;
        }
        total
    }

    /// The half-width of the interval for the time that the candidate adds, as a share of the baseline's
    /// total. Unlike the interval of a ratio, it depends on how well the baseline's time is known.
    pub(super) fn doubt_of_added_time(points: &[Part], criteria: Criteria) -> Option<f64> {
        let added = Self::combined(&Self::terms(points, 1.0));
        let error = added.error_for(criteria)?;
        Some(error.size * criteria.critical_value(error.freedom, added.units()))
    }

    fn means(&self) -> impl Iterator<Item = &Mean> {
        [&self.differences, &self.baseline, &self.candidate].into_iter().flatten()
    }

    pub fn is_paired(&self) -> bool {
        self.baseline.is_none()
    }

    fn candidate_less_baseline(&self, figure: fn(&Mean) -> f64) -> f64 {
        let of = |mean: &Option<Mean>| mean.as_ref().map_or(0.0, figure);
        of(&self.differences) + of(&self.candidate) - of(&self.baseline)
    }

    pub fn log_ratio(&self) -> f64 {
        self.candidate_less_baseline(|mean| mean.value)
    }

    /// The typical time of the baseline.
    pub fn baseline_time(&self) -> f64 {
        self.level.exp()
    }

    /// Whether one side has many more wild units than the other. The sides are then not the same,
    /// however well their other units agree.
    pub(super) fn is_wilder_on_one_side(&self) -> bool {
        let excess = self.candidate_less_baseline(|mean| mean.wild_above).abs();
        excess >= (MAX_WILD_EXCESS * self.units() as f64).max(2.0)
    }

    /// The number of units that count, on the side that has fewer.
    pub fn units(&self) -> usize {
        self.means().map(|mean| mean.units).min().unwrap_or(0)
    }

    /// The number of units that were left out as wild.
    pub fn wild(&self) -> usize {
        self.means().map(|mean| mean.wild).sum()
    }

    /// The error for a paired t-test, or else for Welch's. It is `None` if there are too few units.
    pub(super) fn error(&self) -> Option<Error> {
        let variance: f64 = self.means().map(Mean::variance).sum();
        let parts = self.means().map(|mean| mean.variance().powi(2) / mean.freedom);
        // The 1e-9 keeps rounding from turning 5 degrees of freedom into 4.999, which would be floored to 4.
        let freedom = variance.powi(2) / parts.sum::<f64>() + 1e-9;
        (self.units() >= MIN_UNITS).then(|| Error { size: variance.sqrt(), freedom })
    }

    pub fn standard_error(&self) -> Option<f64> {
        self.error().map(|error| error.size)
    }

    fn error_for(&self, criteria: Criteria) -> Option<Error> {
        let is_early = self.units() < MIN_SEQUENTIAL_REPEATS || self.may_be_chance;
        self.error().filter(|_| !(criteria.is_sequential && is_early))
    }

    /// Whether the estimate is known to within the margin.
    pub fn is_precise(&self, criteria: Criteria) -> bool {
        self.has_room(criteria.log_margin(), criteria)
    }

    /// How far the true log ratio may lie from the estimate, on one side. This is the test for `same`.
    pub(super) fn reach(&self, criteria: Criteria) -> Option<f64> {
        let error = self.error_for(criteria)?;
        Some(error.size * criteria.critical_value_for_same(error.freedom, self.units()))
    }

    fn has_room(&self, room: f64, criteria: Criteria) -> bool {
        self.reach(criteria).is_some_and(|reach| reach <= room)
    }

    pub fn judge(&self, criteria: Criteria) -> Judgement {
        self.judge_with(criteria, |own| own)
    }

    /// Like `judge`, but `improved` may replace the error behind `low` and `high`, such as by a pooled one.
    pub(super) fn judge_with(
        &self,
        criteria: Criteria,
        improved: impl Fn(Error) -> Error,
    ) -> Judgement {
        let log_ratio = self.log_ratio();
        let Some(Error { size, freedom }) = self.error_for(criteria).map(improved) else {
            return Judgement::undecided(Some(log_ratio));
        };
        let is_same = self.has_room(criteria.log_margin() - log_ratio.abs(), criteria)
            && !self.is_wilder_on_one_side();
        Judgement::of(
            log_ratio,
            size * criteria.critical_value(freedom, self.units()),
            is_same,
            criteria.log_margin(),
        )
    }

    /// Estimates how many repeats would settle an inconclusive verdict, assuming that its ratio and
    /// noise stay the same. A ratio exactly on the margin would never settle, so its distance from
    /// the margin is taken to be at least half the margin.
    pub fn repeats_needed(&self, judgement: &Judgement, criteria: Criteria) -> Option<usize> {
        if judgement.verdict != Verdict::Inconclusive {
            return None;
        }
        let noise = self
            .error()
            .map_or(USUAL_NOISE * 2_f64.sqrt(), |error| error.size * (self.units() as f64).sqrt());
        let beyond = self.log_ratio().abs() - criteria.log_margin();
        let critical =
            if beyond > 0.0 { Criteria::critical_value } else { Criteria::critical_value_for_same };
        let room = beyond.abs().max(criteria.log_margin() / 2.0);
        let enough = |&count: &usize| {
            critical(criteria, count as f64 - 1.0, count) * noise / (count as f64).sqrt() < room
        };
        let fewest = if criteria.is_sequential { MIN_SEQUENTIAL_REPEATS } else { MIN_UNITS };
        Some(((self.units() + 1).max(fewest)..MAX_REPEATS).find(enough).unwrap_or(MAX_REPEATS))
    }
}
