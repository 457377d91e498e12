//! Checks the data that the usual estimate leaves out. Taking medians, dropping wild launches and pairing
//! by machine state make the estimate more precise, but must not hide a slowdown.

use std::collections::BTreeSet;

use halobench_dataset::{States, Weight};
use halobench_model::median;
use itertools::Itertools;

use super::contrast::{Observation, Sample};
use super::criteria::{Cause, Criteria, Judgement, Verdict};
use super::estimate::{Estimate, MIN_UNITS, Mean, Part, Unit};
use super::summaries::{in_quadrature, mean};
use super::weighting::{AddedTime, Weighting, log_of_mean};

/// A launch is grossly slow at this distance (a factor of 1.8) from the others in its state.
const GROSS: f64 = 0.6;
/// The test for slow launches is a second chance of a false alarm, so its error rate is divided by this.
const SHARE_OF_ERROR_RATE: usize = 5;
/// If the left-out data add more than this many standard errors, they can rule out `same` and `faster`.
const DOUBT: f64 = 2.0;

/// A candidate against its baseline: the usual estimate, and what that leaves out.
#[derive(Clone, Debug)]
pub struct Contrast {
    pub estimate: Estimate,
    /// The estimate from all launches in all states, using the mean of each one's iterations if that is known.
    unfiltered: Estimate,
    /// The ratio of the sides' tails, which are their iterations' means over their medians.
    tails: Option<Estimate>,
    /// The log ratio of the sides' lower terciles, which slow launches and slow states do not move.
    core: f64,
    /// The grossly slow launches of the baseline and of the candidate.
    gross: [BTreeSet<Unit>; 2],
    /// How often an application makes the call, and the mean of the baseline's logarithms.
    weight: Option<(Weight, Option<Mean>)>,
}

fn gross(sample: &Sample) -> BTreeSet<Unit> {
    let within = |own: Vec<(&Unit, &Observation)>| {
        let usual = median(&own.iter().map(|one| one.1.log).collect_vec());
        own.into_iter().filter(move |one| one.1.log - usual > GROSS).map(|one| *one.0).collect_vec()
    };
    States::partition(sample.iter().collect(), |one| one.1.core_latency_ns)
        .into_iter()
        .flat_map(within)
        .collect()
}

fn lower_tercile(sample: &Sample) -> f64 {
    let sorted = sample.values().map(|one| one.log).sorted_by(f64::total_cmp);
    sorted.as_slice()[(sorted.len() - 1) / 3]
}

/// The log ratio of the sides' lower terciles. It uses only launches in the baseline's most common state,
/// unless the candidate has none in that state.
fn core(sides: [&Sample; 2]) -> f64 {
    let states =
        States::of(sides.iter().flat_map(|side| side.values()).map(|one| one.core_latency_ns));
    let state = |one: &Observation| states.index(one.core_latency_ns);
    let usual =
        state(States::most_common(sides[0].values().collect(), |one| one.core_latency_ns)[0]);
    let within = sides.map(|side| {
        Sample::from_iter(side.clone().into_iter().filter(|one| state(&one.1) == usual))
    });
    let [before, after] = if within[1].is_empty() { sides } else { within.each_ref() };
    lower_tercile(after) - lower_tercile(before)
}

impl Contrast {
    /// See [`Estimate::between`].
    pub fn between(baseline: &Sample, candidate: &Sample, is_sequential: bool) -> Option<Self> {
        let estimate = Estimate::between(baseline, candidate, is_sequential)?;
        let is_paired = estimate.is_paired();
        let mut sides = [baseline.clone(), candidate.clone()];
        for side in sides.iter_mut().filter(|_| is_paired) {
            side.retain(|unit, _| baseline.contains_key(unit) && candidate.contains_key(unit));
        }
        let sides = sides.each_ref();
        let has_tails = sides.iter().flat_map(|side| side.values()).all(|one| one.tail.is_some());
        let tail = |one: &Observation| one.tail.filter(|_| has_tails).unwrap_or(0.0);
        let with = |log: &dyn Fn(&Observation) -> f64| {
            sides.map(|side| {
                Sample::from_iter(
                    side.iter().map(|(&unit, one)| (unit, Observation { log: log(one), ..*one })),
                )
            })
        };
        Some(Self {
            estimate,
            unfiltered: Estimate::unfiltered(
                with(&|one| one.log + one.excess + tail(one)).each_ref(),
                is_paired,
            ),
            tails: has_tails.then(|| Estimate::filtered(with(&tail).each_ref(), is_paired)),
            core: core(sides),
            gross: sides.map(gross),
            weight: None,
        })
    }

    pub fn weighted(self, weight: Option<&Weight>, baseline: &Sample) -> Self {
        let level = || {
            let pairs = self.estimate.differences.as_ref()?;
            let paired =
                Sample::from_iter(baseline.clone().into_iter().filter(|one| pairs.has(one.0)));
            Estimate::of_one_side(&paired).candidate.map(Mean::without_wild_count)
        };
        Self { weight: weight.map(|own| (own.clone(), level())), ..self }
    }

    fn weighting(all: &[&Self]) -> Option<Weighting> {
        let points = all
            .iter()
            .map(|own| (own.weight.as_ref().map(|own| &own.0), own.estimate.baseline_time()));
        Weighting::of(&points.collect_vec())
    }

    /// Applies `estimate` to each point that has a weight. Returns `None` if one of them lacks that estimate.
    fn parts<'a>(
        all: &[&'a Self],
        weighting: &Weighting,
        estimate: fn(&Self) -> Option<&Estimate>,
    ) -> Option<Vec<Part<'a>>> {
        let weighted = all.iter().zip(&weighting.parts).filter(|own| *own.1 > 0.0);
        weighted
            .map(|(own, &part)| Some((part, estimate(own)?, own.weight.as_ref()?.1.as_ref())))
            .collect()
    }

    /// The time that the candidate adds to an application, if the points `all` have weights. `judgement` is
    /// the overall judgement of those points.
    pub fn added_time(
        all: &[&Self],
        judgement: &Judgement,
        criteria: Criteria,
    ) -> Option<AddedTime> {
        let weighting = Self::weighting(all)?;
        let ratios = all.iter().map(|own| own.estimate.log_ratio().exp()).collect_vec();
        let mut added = weighting.added(judgement, &ratios)?;
        let parts = Self::parts(all, &weighting, |own| Some(&own.estimate))?;
        let usual = Estimate::of_total(&parts).log_ratio().exp();
        // A judgement that stalls or slow launches have revised keeps its own interval.
        if (judgement.ratio? / usual - 1.0).abs() < 1e-9 && added.interval_s.is_some() {
            let doubt = Estimate::doubt_of_added_time(&parts, criteria);
            added.interval_s = doubt
                .map(|doubt| [-doubt, doubt].map(|own| added.added_s + own * added.baseline_s));
        }
        Some(added)
    }

    fn of_application(all: &[&Self]) -> Option<Self> {
        let weighting = Self::weighting(all)?;
        let total = |estimate| Some(Estimate::of_total(&Self::parts(all, &weighting, estimate)?));
        let weighted = all.iter().zip(&weighting.parts).filter(|own| *own.1 > 0.0);
        Some(Self {
            estimate: total(|own| Some(&own.estimate))?,
            unfiltered: total(|own| Some(&own.unfiltered))?,
            tails: total(|own| own.tails.as_ref()),
            core: log_of_mean(weighted.clone().map(|(own, &part)| (part, own.core))),
            gross: [0, 1]
                .map(|side| weighted.clone().flat_map(|own| &own.0.gross[side]).copied().collect()),
            weight: None,
        })
    }

    /// The ratio of the application's total time if the points have weights, and else the geometric mean.
    pub fn overall(all: &[&Self]) -> Self {
        if let Some(application) = Self::of_application(all) {
            return application;
        }
        let tails = all.iter().map(|own| own.tails.as_ref()).collect::<Option<Vec<_>>>();
        Self {
            estimate: Estimate::overall(&all.iter().map(|own| &own.estimate).collect_vec()),
            unfiltered: Estimate::overall(&all.iter().map(|own| &own.unfiltered).collect_vec()),
            tails: tails.map(|tails| Estimate::overall(&tails)),
            core: mean(&all.iter().map(|own| own.core).collect_vec()),
            gross: [0, 1]
                .map(|side| all.iter().flat_map(|own| &own.gross[side]).copied().collect()),
            weight: None,
        }
    }

    fn tail(&self) -> f64 {
        self.tails.as_ref().map_or(0.0, Estimate::log_ratio)
    }

    /// How much slow launches add to the usual log ratio. It is `None` unless they add half a margin, and
    /// the ratio with them is beyond the margin.
    fn of_launches(&self, margin: f64) -> Option<f64> {
        let (all, usual) = (self.unfiltered.log_ratio(), self.estimate.log_ratio());
        Some(all - usual - self.tail()).filter(|&added| all > margin && added > margin / 2.0)
    }

    fn stalls(&self, usual: &Judgement, criteria: Criteria) -> Option<Judgement> {
        let (ratio, tails) = (self.estimate.log_ratio(), self.tails.as_ref()?.judge(criteria));
        let half_width = |own: &Judgement| Some((own.ratio? / own.low?).ln());
        let both = in_quadrature(half_width(usual)?, half_width(&tails)?);
        let mean = Judgement::of(ratio + self.tail(), both, false, criteria.log_margin());
        (mean.verdict == Verdict::Slower && tails.low? > 1.0).then_some(mean)
    }

    /// Tests whether slow launches make the candidate slower. They are too few to prove that the margin is
    /// exceeded, so it is enough that the candidate has significantly more of them, and that its ratio with
    /// them is beyond the margin.
    fn slow_launches(&self, criteria: Criteria) -> Option<Judgement> {
        let added = self.of_launches(criteria.log_margin())?;
        let strict = Criteria { points: criteria.points * SHARE_OF_ERROR_RATE, ..criteria };
        let all @ Judgement { ratio, low, .. } = self.unfiltered.judge(strict);
        // If the sides are equal, three grossly slow launches against none has a chance below 5%, at any
        // rate of such launches.
        let is_lopsided =
            self.gross[0].is_empty() && self.gross[1].len() >= MIN_UNITS && !criteria.is_sequential;
        match added > (ratio? / low?).ln() {
            true => Some(Judgement { verdict: Verdict::Slower, ..all }),
            false => is_lopsided.then(|| self.among_slow_launches(criteria)).flatten(),
        }
    }

    /// The verdict `slower`, without an interval, if slow launches take this point beyond the margin. The
    /// caller must already have shown that the candidate has more slow launches than the baseline.
    pub(super) fn among_slow_launches(&self, criteria: Criteria) -> Option<Judgement> {
        self.of_launches(criteria.log_margin())?;
        Some(Judgement::slower(self.unfiltered.log_ratio(), f64::INFINITY))
    }

    /// Whether slow launches or stalls add significantly to the `usual` log ratio, and take it above `limit`.
    fn casts_doubt(&self, usual: f64, limit: f64) -> bool {
        let is_clear = |added: f64, own: &Estimate| {
            usual + added > limit && own.standard_error().is_some_and(|error| added > DOUBT * error)
        };
        is_clear(self.unfiltered.log_ratio() - usual, &self.unfiltered)
            || self.tails.as_ref().is_some_and(|tails| is_clear(self.tail(), tails))
    }

    /// An upper bound on the ratio. The greatest of several points' bounds holds for them all with the
    /// same confidence, since it fails only if that of the truly slowest point does.
    pub fn ratio_at_most(&self, criteria: Criteria) -> Option<f64> {
        let bound = |own: &Estimate| Some(own.log_ratio() + own.reach(criteria)?);
        let (usual, ratio) = (bound(&self.estimate)?, self.estimate.log_ratio());
        let is_doubtful =
            self.estimate.is_wilder_on_one_side() || self.casts_doubt(ratio, criteria.log_margin());
        Some(if is_doubtful { usual.max(bound(&self.unfiltered)?) } else { usual }.exp())
    }

    /// Revises the `usual` judgement, which comes from the filtered medians.
    pub(super) fn revised(
        &self,
        usual: Judgement,
        criteria: Criteria,
    ) -> (Judgement, Option<Cause>) {
        let (ratio, margin) = (self.estimate.log_ratio(), criteria.log_margin());
        let limit = match usual.verdict {
            Verdict::Slower => return (usual, (self.core < ratio / 3.0).then_some(Cause::Erratic)),
            Verdict::Faster => -margin,
            Verdict::Same | Verdict::Inconclusive => margin,
        };
        if let Some(slower) = self.stalls(&usual, criteria) {
            (slower, Some(Cause::Tail))
        } else if let Some(slower) = self.slow_launches(criteria) {
            (slower, Some(Cause::Erratic))
        } else if self.casts_doubt(ratio, limit) {
            (Judgement { verdict: Verdict::Inconclusive, ..self.unfiltered.judge(criteria) }, None)
        } else {
            (usual, None)
        }
    }
}
