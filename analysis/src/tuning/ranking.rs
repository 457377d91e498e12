//! Ranks the candidates against the default, at each point and over all points.

use halobench_dataset::Group;
use halobench_model::{Key, Parameters, UNSET, Value};
use itertools::Itertools;

use super::Alternatives;
use super::alternatives::Point;
use crate::statistics::{Contrast, Criteria, Estimate, Judged, Judgement, Verdict, Verdicts};
use crate::{Evidence, Finding, Gap};

/// A candidate whose time is beyond the margin of the best one's is still tied with it, if that
/// difference is less than this many standard errors.
const TIED_ERRORS: f64 = 2.0;
/// Shown as the overall default of a key whose default differs between points.
pub const VARYING_DEFAULT: &str = "default";

/// The candidates in order of speed. Each finding's subject is a candidate: one value for each key in `over`.
pub struct Ranking {
    pub over: Vec<Key>,
    pub metric: String,
    pub margin: f64,
    /// Whether the verdicts come only from the launches that confirmed the winners of a race.
    pub confirmed: bool,
    /// Whether the keys' default is disqualified, so that the first other candidate stands for it.
    pub default_failed: bool,
    /// The number of points at which the keys' default was skipped. The first other candidate stands for it there.
    pub default_skipped: usize,
    pub overall: Choice,
    /// The points at which the overall winner is not a good choice.
    pub losses: Vec<Loss>,
    pub points: Vec<(Parameters, Choice)>,
    pub disqualified: Vec<Gap>,
}

pub struct Choice {
    /// The default, unless a candidate is `faster`.
    pub best: Finding,
    pub default: Parameters,
    /// The other candidates that cannot be told from `best`.
    pub tied: Vec<Parameters>,
    /// Every candidate against the default, the quickest first. One that `tune` did not confirm has a
    /// ratio but no verdict.
    pub ranking: Vec<Finding>,
}

impl Ranking {
    /// Whether the best candidate should replace `current`, the values in force. It was chosen against the
    /// default, so it must also beat `current`, unless that is the default or has failed.
    pub fn replaces(&self, current: &Parameters) -> bool {
        let Choice { best, default, ranking, tied } = &self.overall;
        let own = ranking.iter().find(|one| one.subject == *current);
        let ratios = own.and_then(|own| own.judgement.ratio).zip(best.judgement.ratio);
        [&best.subject, default].contains(&current)
            || self.disqualified.iter().any(|gap| gap.subject == *current)
            || (!tied.contains(current) && ratios.is_some_and(|(own, best)| best < own))
    }
}

pub struct Loss {
    pub point: Parameters,
    /// The best candidate at this point, and the overall winner's time over its time.
    pub best: Parameters,
    pub ratio: f64,
}

impl Point {
    fn challengers(&self) -> impl Iterator<Item = usize> {
        self.entries.keys().copied().filter(|&candidate| candidate != self.default)
    }

    /// The second candidate against the first, from the repeats since `from`.
    fn contrast(&self, pair: [usize; 2], from: i64, is_sequential: bool) -> Option<Contrast> {
        let [other, own] =
            pair.map(|own| Some(self.entries.get(&own)?.repeats(|repeat| repeat >= from)));
        let contrast = Contrast::between(other.as_ref()?, &own?, is_sequential)?;
        Some(contrast.weighted(self.weight.as_ref(), &other?))
    }
}

impl Alternatives {
    /// Compares each candidate with the default, using the repeats since `from`. A candidate gets an
    /// overall verdict only if it has a verdict at all its points.
    pub(super) fn verdicts(&self, margin: f64, is_sequential: bool, from: i64) -> Verdicts<usize> {
        let places = self.points.iter().enumerate();
        let places = places
            .flat_map(|(index, point)| point.challengers().map(move |own| (own, index)))
            .collect_vec();
        let contrast = |&(own, index): &(usize, usize)| {
            let point = &self.points[index];
            Some(((own, index), point.contrast([point.default, own], from, is_sequential)?))
        };
        let mut verdicts =
            Verdicts::of(places.iter().filter_map(contrast).collect(), margin, is_sequential);
        let counts = places.iter().counts_by(|place| place.0);
        verdicts.overall.retain(|candidate, judged| judged.points == counts[candidate]);
        verdicts
    }
}

struct Chooser<'a> {
    candidates: &'a [Parameters],
    over: &'a [Key],
    margin: f64,
    is_sequential: bool,
}

impl Chooser<'_> {
    /// Each key's value among `candidates`, or `VARYING_DEFAULT` for a key in which they differ.
    fn named(&self, candidates: impl Iterator<Item = usize> + Clone) -> Parameters {
        let value = |key: Key| match candidates
            .clone()
            .map(|own| self.candidates[own].get(key))
            .all_equal_value()
        {
            Ok(Value::Null) => UNSET.into(),
            Ok(value) => value.clone(),
            Err(_) => VARYING_DEFAULT.into(),
        };
        self.over.iter().map(|&key| (key, value(key))).collect()
    }

    /// The second of `pair` against the first at those of `points` that have both, from all repeats.
    /// `None` stands for each point's default.
    fn contrasts(&self, points: &[Point], pair: [Option<usize>; 2]) -> Vec<Contrast> {
        let at = |point: &Point| {
            let pair = pair.map(|own| own.unwrap_or(point.default));
            point.contrast(pair, i64::MIN, self.is_sequential).filter(|_| pair[0] != pair[1])
        };
        points.iter().filter_map(at).collect()
    }

    fn between(&self, points: &[Point], pair: [Option<usize>; 2]) -> Option<Estimate> {
        let all = self.contrasts(points, pair);
        (!all.is_empty()).then(|| Contrast::overall(&all.iter().collect_vec()).estimate)
    }

    fn is_tied(&self, against_best: &Estimate) -> bool {
        let noise = against_best.standard_error().map_or(0.0, |error| TIED_ERRORS * error);
        against_best.log_ratio().abs() <= noise.max(self.margin.ln_1p())
    }

    /// The choice over `points`, and its winner unless that is the default.
    fn choose<'v>(
        &self,
        points: &[Point],
        verdict: impl Fn(usize) -> Option<&'v Judged>,
    ) -> (Choice, Option<usize>) {
        let default = self.named(points.iter().map(|point| point.default));
        let ranked = |candidate: usize| {
            let subject = self.named([candidate].into_iter());
            if let Some(judged) = verdict(candidate) {
                return Some((Some(candidate), Finding::of(subject, judged)));
            }
            let all = Some(self.contrasts(points, [None, Some(candidate)]))
                .filter(|all| !all.is_empty())?;
            let all = all.iter().collect_vec();
            let estimate = Contrast::overall(&all).estimate;
            let judgement = Judgement::undecided(Some(estimate.log_ratio()));
            let application =
                Contrast::added_time(&all, &judgement, Criteria::fixed(self.margin, 1));
            let evidence = Evidence {
                points: all.len(),
                units: estimate.units(),
                application,
                ..Evidence::default()
            };
            Some((Some(candidate), Finding::new(subject, judgement, evidence)))
        };
        let units = points.iter().map(|point| point.entries[&point.default].sample.len()).min();
        let evidence =
            Evidence { points: points.len(), units: units.unwrap_or(0), ..Evidence::default() };
        let mut ranking =
            vec![(None, Finding::new(default.clone(), Judgement::IDENTICAL, evidence))];
        ranking.extend(points.iter().flat_map(Point::challengers).unique().filter_map(ranked));
        // With weights a gain is the time that the application saves.
        let has_weights = ranking.iter().any(|one| one.1.evidence.application.is_some());
        let gain = |one: &Finding| match has_weights {
            true => one.evidence.application.as_ref().map_or(0.0, |own| own.added_s),
            false => one.total_log_ratio(),
        };
        ranking.sort_by(|a, b| gain(&a.1).total_cmp(&gain(&b.1)));

        let faster = ranking.iter().find(|one| one.1.judgement.verdict == Verdict::Faster);
        let best = faster.or(ranking.iter().find(|one| one.0.is_none()));
        let (winner, best) = best.expect("the default is ranked").clone();
        // If there is a winner, the default has been shown to be slower.
        let is_tied = |other: Option<usize>| {
            other.and(self.between(points, [winner, other])).is_some_and(|own| self.is_tied(&own))
        };
        let tied =
            ranking.iter().filter(|one| is_tied(one.0)).map(|one| one.1.subject.clone()).collect();
        (
            Choice { best, default, tied, ranking: ranking.into_iter().map(|one| one.1).collect() },
            winner,
        )
    }
}

/// Ranks the candidates of one run, or returns `None` if no point has times and two candidates.
pub fn rank(groups: &[Group], over: &[Key], metric: &str, margin: f64) -> Option<Ranking> {
    let alternatives = Alternatives::of(groups, over, metric);
    alternatives.points.first()?;
    let adaptive = groups[0].run.adaptive.as_ref();
    let raced = adaptive.filter(|run| run.raced_keys().iter().sorted().eq(over.iter().sorted()));
    // A race that has not ended has confirmed nothing.
    let from = raced.map_or(i64::MIN, |run| run.confirmed_from.map_or(i64::MAX, i64::from));
    let (candidates, is_sequential) = (&alternatives.candidates, adaptive.is_some());
    let verdicts = alternatives.verdicts(margin, is_sequential, from);
    let chooser = Chooser { candidates, over, margin, is_sequential };

    let (overall, winner) = chooser.choose(&alternatives.points, |own| verdicts.overall.get(&own));
    let (mut points, mut losses) = (Vec::new(), Vec::new());
    for (index, only) in alternatives.points.chunks(1).enumerate() {
        let (point, verdict) = (&only[0].keys, |own| verdicts.points.get(&(own, index)));
        let (choice, own_winner) = chooser.choose(only, verdict);
        let is_slower =
            winner.and_then(verdict).is_some_and(|one| one.judgement.verdict == Verdict::Slower);
        if let Some(behind) = chooser.between(only, [own_winner, winner])
            && (is_slower
                || (own_winner.is_some() && behind.log_ratio() > 0.0 && !chooser.is_tied(&behind)))
        {
            let (best, ratio) = (choice.best.subject.clone(), behind.log_ratio().exp());
            losses.push(Loss { point: point.clone(), best, ratio });
        }
        points.push((point.clone(), choice));
    }
    let gap = |(&candidate, row)| Gap::of_row(chooser.named([candidate].into_iter()), row, true);
    Some(Ranking {
        over: over.to_vec(),
        metric: metric.into(),
        margin,
        confirmed: raced.is_some(),
        default_failed: alternatives.points.iter().any(|point| point.default_failed),
        default_skipped: alternatives.points.iter().filter(|point| point.default_skipped).count(),
        overall,
        losses,
        points,
        disqualified: alternatives.disqualified.iter().map(gap).collect(),
    })
}
