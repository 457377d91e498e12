//! Ranks the candidates against the default, at each point and over all points.

use std::collections::BTreeMap;

use halobench_model::{Key, Parameters, Status, UNSET, Value};
use itertools::Itertools;
use serde::Serialize;

use super::Alternatives;
use super::alternatives::Point;
use crate::Group;
use crate::analysis::statistics::{
    Contrast, Criteria, Estimate, Judgement, Verdict, judge_together,
};

/// A candidate whose time is beyond the margin of the best one's is still tied with it, if that
/// difference is less than this many standard errors.
const TIED_ERRORS: f64 = 2.0;
/// Stands for the overall default's value of a key whose default differs between points.
const DEFAULT: &str = "default";

/// The name of each key that was ranked, with a value as text.
pub type Candidate = BTreeMap<&'static str, String>;

pub struct RankingOptions {
    pub over: Vec<Key>,
    pub metric: String,
    pub margin: f64,
}

#[derive(Serialize)]
pub struct Ranking {
    pub over: Vec<Key>,
    pub metric: String,
    pub margin: f64,
    /// Whether the verdicts come only from the launches that confirmed the winners of a race.
    pub confirmed: bool,
    /// Whether the keys' default is disqualified, so that the first other candidate stands for it.
    pub default_failed: bool,
    pub overall: Choice,
    /// The points at which the overall winner is not a good choice.
    pub losses: Vec<Loss>,
    pub points: Vec<PointChoice>,
    pub disqualified: Vec<Disqualified>,
}

#[derive(Clone, Serialize)]
pub struct Choice {
    /// The default, unless a candidate is `faster`.
    pub best: Candidate,
    pub default: Candidate,
    /// The other candidates that cannot be told from `best`.
    pub tied: Vec<Candidate>,
    /// Of `best` against the default.
    #[serde(flatten)]
    pub judgement: Judgement,
    /// Every candidate, the quickest first.
    pub ranking: Vec<Ranked>,
}

#[derive(Clone, Serialize)]
pub struct Ranked {
    pub candidate: Candidate,
    /// Against the default. A candidate that `tune` did not confirm has a ratio but no verdict.
    #[serde(flatten)]
    pub judgement: Judgement,
    pub repeats: usize,
    pub points: usize,
}

#[derive(Serialize)]
pub struct PointChoice {
    #[serde(flatten)]
    pub point: Parameters,
    #[serde(flatten)]
    pub choice: Choice,
}

#[derive(Serialize)]
pub struct Loss {
    #[serde(flatten)]
    pub point: Parameters,
    /// The best candidate at this point, and the overall winner's time over its time.
    pub best: Candidate,
    pub ratio: f64,
}

#[derive(Serialize)]
pub struct Disqualified {
    pub candidate: Candidate,
    pub status: Status,
    pub reason: String,
}

type Verdicts = BTreeMap<usize, (Estimate, Judgement)>;

/// Each candidate against the default, from the repeats that may give verdicts.
pub(super) struct Evidence {
    pub at_points: Vec<Verdicts>,
    /// Only candidates that have a verdict at all their points have one here.
    pub overall: Verdicts,
}

/// The estimate of `candidate` against `other` at `point`, from the repeats since `from`.
fn estimate(
    point: &Point,
    [other, candidate]: [usize; 2],
    from: u32,
    is_sequential: bool,
) -> Option<Estimate> {
    let sample = |own| {
        let sample =
            point.entries.get(&own)?.repeats(|repeat| from == 0 || repeat >= i64::from(from));
        (!sample.is_empty()).then_some(sample)
    };
    Some(Contrast::new(&sample(other)?, &sample(candidate)?, is_sequential).estimate)
}

impl Point {
    fn challengers(&self) -> impl Iterator<Item = usize> {
        self.entries.keys().copied().filter(|&candidate| candidate != self.default)
    }
}

impl Evidence {
    pub fn of(
        alternatives: &Alternatives,
        margin: f64,
        is_sequential: bool,
        from: Option<u32>,
    ) -> Self {
        let mut estimates = Vec::new();
        for (index, point) in alternatives.points.iter().enumerate() {
            let of = |own| {
                Some((
                    index,
                    own,
                    estimate(point, [point.default, own], from.unwrap_or(0), is_sequential)?,
                ))
            };
            estimates.extend(point.challengers().filter_map(of));
        }
        let criteria = Criteria { margin, points: estimates.len(), is_sequential };
        let judgements =
            judge_together(&estimates.iter().map(|one| &one.2).collect_vec(), criteria);
        let mut at_points = vec![Verdicts::new(); alternatives.points.len()];
        for ((index, candidate, estimate), judgement) in estimates.into_iter().zip(judgements) {
            at_points[index].insert(candidate, (estimate, judgement));
        }
        let combined = |candidate: usize| {
            let own = alternatives
                .points
                .iter()
                .zip(&at_points)
                .filter(|(point, _)| point.challengers().contains(&candidate));
            let own: Vec<_> = own
                .map(|(_, verdicts)| Some(&verdicts.get(&candidate)?.0))
                .collect::<Option<_>>()?;
            (!own.is_empty()).then(|| (candidate, Estimate::overall(&own)))
        };
        let combined = (0..alternatives.candidates.len()).filter_map(combined).collect_vec();
        let criteria = Criteria { points: combined.len(), ..criteria };
        let judged = |(candidate, estimate): (usize, Estimate)| {
            (candidate, (estimate.clone(), estimate.judge(criteria)))
        };
        let overall = match &at_points[..] {
            [only] => only.clone(),
            _ => combined.into_iter().map(judged).collect(),
        };
        Self { at_points, overall }
    }
}

struct Chooser<'a> {
    alternatives: &'a Alternatives,
    options: &'a RankingOptions,
    is_sequential: bool,
}

impl Chooser<'_> {
    fn named(&self, candidate: usize) -> Candidate {
        let text = |key: Key| match self.alternatives.candidates[candidate].get(key) {
            Value::Null => UNSET.to_owned(),
            value => value.to_string(),
        };
        self.options.over.iter().map(|&key| (key.name(), text(key))).collect()
    }

    /// `candidate` against `other` over those of `points` that have both, from all repeats. `None`
    /// stands for each point's default.
    fn between(
        &self,
        points: &[&Point],
        [other, candidate]: [Option<usize>; 2],
    ) -> Option<(Estimate, usize)> {
        let at = |point: &&Point| {
            let pair = [other, candidate].map(|own| own.unwrap_or(point.default));
            estimate(point, pair, 0, self.is_sequential).filter(|_| pair[0] != pair[1])
        };
        let all = points.iter().filter_map(at).collect_vec();
        (!all.is_empty()).then(|| (Estimate::overall(&all.iter().collect_vec()), all.len()))
    }

    fn is_tied(&self, against_best: &Estimate) -> bool {
        let noise = against_best.standard_error().map_or(0.0, |error| TIED_ERRORS * error);
        against_best.log_ratio().abs() <= noise.max(self.options.margin.ln_1p())
    }

    /// The choice over `points`, and its winner unless that is the default.
    fn choose(&self, points: &[&Point], verdicts: &Verdicts) -> (Choice, Option<usize>) {
        let defaults = points
            .iter()
            .map(|point| point.default)
            .unique()
            .map(|own| self.named(own))
            .collect_vec();
        let mut default = defaults[0].clone();
        for (key, value) in &mut default {
            if defaults.iter().any(|other| other[key] != *value) {
                *value = DEFAULT.into();
            }
        }
        let ranked = |candidate: usize| {
            let (all_repeats, points) = self.between(points, [None, Some(candidate)])?;
            let unconfirmed =
                (all_repeats.clone(), Judgement::undecided(Some(all_repeats.log_ratio())));
            let (estimate, judgement) = verdicts.get(&candidate).unwrap_or(&unconfirmed);
            Some((
                Some(candidate),
                Ranked {
                    candidate: self.named(candidate),
                    judgement: *judgement,
                    repeats: estimate.units(),
                    points,
                },
            ))
        };
        let repeats = points
            .iter()
            .map(|point| point.entries[&point.default].sample.len())
            .min()
            .unwrap_or(0);
        let itself = Ranked {
            candidate: default.clone(),
            judgement: Judgement::IDENTICAL,
            repeats,
            points: points.len(),
        };
        let others =
            points.iter().flat_map(|point| point.challengers()).unique().filter_map(ranked);
        // A gain counts once for each point, so a candidate that applies to few of them is not favoured.
        let gain = |one: &Ranked| one.judgement.ratio.map_or(0.0, f64::ln) * one.points as f64;
        let ranking = [(None, itself)]
            .into_iter()
            .chain(others)
            .sorted_by(|a, b| gain(&a.1).total_cmp(&gain(&b.1)))
            .collect_vec();

        let faster = ranking.iter().find(|one| one.1.judgement.verdict == Verdict::Faster);
        let (winner, best) = faster
            .or(ranking.iter().find(|one| one.0.is_none()))
            .expect("the default is ranked")
            .clone();
        let is_tied = |other: Option<usize>| {
            let is_shown_slower = other.is_none() && winner.is_some();
            !is_shown_slower
                && self
                    .between(points, [winner, other])
                    .is_some_and(|(estimate, _)| self.is_tied(&estimate))
        };
        let tied = ranking
            .iter()
            .filter(|one| is_tied(one.0))
            .map(|one| one.1.candidate.clone())
            .collect();
        let ranking = ranking.into_iter().map(|one| one.1).collect();
        (Choice { best: best.candidate, default, tied, judgement: best.judgement, ranking }, winner)
    }
}

/// Ranks the candidates of one run, or returns `None` if no point has times and two candidates.
/// `groups` must be in the order in which their cases were written.
pub fn rank(groups: &[Group], options: &RankingOptions) -> Option<Ranking> {
    let RankingOptions { over, metric, margin } = options;
    let alternatives = Alternatives::of(groups, over, metric);
    alternatives.points.first()?;
    let adaptive = groups[0].run.adaptive.as_ref();
    let raced = adaptive.filter(|run| {
        run.over.iter().map(|name| Key::any(name)).sorted().eq(over.iter().copied().sorted())
    });
    // A race that has not ended has confirmed nothing.
    let from = raced.map(|run| run.confirmed_from.unwrap_or(u32::MAX));
    let evidence = Evidence::of(&alternatives, *margin, adaptive.is_some(), from);
    let chooser =
        Chooser { alternatives: &alternatives, options, is_sequential: adaptive.is_some() };

    let (overall, winner) =
        chooser.choose(&alternatives.points.iter().collect_vec(), &evidence.overall);
    let (mut points, mut losses) = (Vec::new(), Vec::new());
    for (point, verdicts) in alternatives.points.iter().zip(&evidence.at_points) {
        let (choice, own_winner) = chooser.choose(&[point], verdicts);
        let is_slower = winner
            .and_then(|winner| verdicts.get(&winner))
            .is_some_and(|one| one.1.verdict == Verdict::Slower);
        let behind = chooser.between(&[point], [own_winner, winner]).map(|found| found.0);
        let is_beaten = |behind: &Estimate| {
            own_winner.is_some() && behind.log_ratio() > 0.0 && !chooser.is_tied(behind)
        };
        if let Some(behind) = behind.filter(|behind| is_slower || is_beaten(behind)) {
            losses.push(Loss {
                point: point.keys.clone(),
                best: choice.best.clone(),
                ratio: behind.log_ratio().exp(),
            });
        }
        points.push(PointChoice { point: point.keys.clone(), choice });
    }
    let disqualified = alternatives.disqualified.iter().map(|(&candidate, row)| Disqualified {
        candidate: chooser.named(candidate),
        status: row.status,
        reason: row.reason.clone().unwrap_or_default(),
    });
    Some(Ranking {
        over: over.clone(),
        metric: metric.clone(),
        margin: *margin,
        confirmed: raced.is_some(),
        default_failed: alternatives.points.iter().any(|point| point.default_failed),
        overall,
        losses,
        points,
        disqualified: disqualified.collect(),
    })
}
