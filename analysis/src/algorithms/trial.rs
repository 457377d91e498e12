//! Confirms the proposed rules: new launches under the written rule files are compared with the default.

use std::collections::HashMap;

use halobench_dataset::{Dropped, Group, Rule, RuleRace};
use halobench_model::{Algorithm, Key, Parameters, TIME_US};
use itertools::Itertools;

use super::curves::{Curves, Elsewhere, algorithm_of, size_of};
use crate::sides::sample_of;
use crate::statistics::{Contrast, Criteria, Verdict, Verdicts};
use crate::tuning::may_become;

/// How one size performs under the rule files, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Gains,
    /// Any loss is shown to be within the margin.
    Harmless,
    /// Not shown to be harmless, but it does not seem to lose either.
    Doubtful,
    Loses,
    Fails,
}

/// Compares the rules with the default, using the repeats since `from`. A point is identified by the index
/// of its `tuned` group.
pub(super) struct Trial<'a> {
    groups: &'a [Group],
    rules: &'a [Rule],
    margin: f64,
    /// The verdicts, keyed by the rule's index. Rules that only fill a gap have none.
    pub verdicts: Verdicts<usize>,
    of_gaps: HashMap<usize, Contrast>,
}

impl<'a> Trial<'a> {
    pub fn of(groups: &'a [Group], rules: &'a [Rule], from: u32, margin: f64) -> Self {
        let point = |group: &Group| group.identity().without(&[Key::Algorithm]);
        let with = |algorithm: Algorithm| {
            groups.iter().enumerate().filter(move |own| algorithm_of(own.1) == algorithm.name())
        };
        let defaults: HashMap<Parameters, &Group> =
            with(Algorithm::DEFAULT).map(|own| (point(own.1), own.1)).collect();
        let contrast = |(index, tuned): (usize, &Group)| {
            let rule = rules.iter().position(|rule| rule.covers(&tuned.mpi, &tuned.case))?;
            let [usual, own] = [*defaults.get(&point(tuned))?, tuned].map(|group| {
                sample_of(group, TIME_US)
                    .into_iter()
                    .filter(|(unit, _)| unit.1 >= from.into())
                    .collect()
            });
            Some(((rule, index), Contrast::between(&usual, &own, true)?))
        };
        let (gaps, others): (Vec<_>, _) =
            with(Algorithm::TUNED).filter_map(contrast).partition(|own| rules[own.0.0].fills_gap);
        let of_gaps = gaps.into_iter().map(|((_, index), contrast)| (index, contrast)).collect();
        Self { groups, rules, margin, verdicts: Verdicts::of(others, margin, true), of_gaps }
    }

    fn is_faster(&self, rule: usize) -> bool {
        self.verdicts.overall.get(&rule).is_some_and(|own| own.judgement.verdict == Verdict::Faster)
    }

    /// Whether more repeats could show the rule to be faster.
    fn may_win(&self, rule: usize) -> bool {
        self.verdicts
            .overall
            .get(&rule)
            .is_none_or(|own| may_become(-1.0, own, self.margin.ln_1p()))
    }

    fn standing(&self, rule: usize, tuned: usize) -> Standing {
        let (judged, limit) = (self.verdicts.points.get(&(rule, tuned)), self.margin.ln_1p());
        if self.groups[tuned].status().failed() {
            return Standing::Fails;
        }
        let Some(contrast) = judged.map(|own| &own.contrast).or(self.of_gaps.get(&tuned)) else {
            return Standing::Doubtful;
        };
        let (ratio, criteria) = (
            contrast.estimate.log_ratio(),
            Criteria { margin: self.margin, points: 1, is_sequential: true },
        );
        let among_gaps = Criteria::fixed(self.margin, self.of_gaps.len());
        let is_clear = contrast.estimate.judge(among_gaps).low.is_some_and(|low| low > 1.0);
        match () {
            () if judged.is_some_and(|own| own.judgement.verdict == Verdict::Slower) => {
                Standing::Loses
            }
            () if ratio < -limit => Standing::Gains,
            () if contrast.ratio_at_most(criteria).is_some_and(|most| most.ln() <= limit) => {
                Standing::Harmless
            }
            // A gap's true ratio is often exactly 1, so the test `ratio <= 0.0` below would fail it half
            // the time.
            () if self.rules[rule].fills_gap && (ratio <= limit || !is_clear) => Standing::Doubtful,
            () if ratio <= 0.0 => Standing::Doubtful,
            () => Standing::Loses,
        }
    }
}

impl Curves<'_> {
    /// The `default` and the `tuned` group of each point at which `rule` is confirmed.
    fn pairs_of(&self, rule: &Rule) -> Vec<[usize; 2]> {
        let curves = self.all.iter().filter(|curve| curve.whole.shares_curve(rule));
        let points = curves.flat_map(|curve| {
            self.trial_sizes(curve)
                .into_iter()
                .filter(|&size| rule.has_size(size))
                .flat_map(|size| &curve.points[&size])
        });
        let pairs = points.filter_map(|point| {
            Some([*point.get(Algorithm::DEFAULT.name())?, *point.get(Algorithm::TUNED.name())?])
        });
        pairs.collect()
    }

    fn elsewhere(&self, rule: &Rule) -> Elsewhere {
        let curve = self.all.iter().find(|curve| curve.whole.shares_curve(rule));
        curve.map_or(Elsewhere::Unchanged, |curve| curve.limits.elsewhere)
    }

    /// The groups that each repeat of the confirmation measures.
    pub fn trial_pairs(&self, rules: &[Rule]) -> Vec<Vec<usize>> {
        rules.iter().flat_map(|rule| self.pairs_of(rule)).map(Vec::from).collect()
    }

    /// Each size of a rule, with the standing of its worst point.
    fn standings(&self, trial: &Trial, rule: usize) -> Vec<(u64, Standing)> {
        let pairs = self.pairs_of(&trial.rules[rule]).into_iter();
        let all =
            pairs.map(|[_, tuned]| (size_of(&self.groups[tuned]), trial.standing(rule, tuned)));
        all.into_grouping_map().max().into_iter().sorted().collect()
    }

    /// Whether further repeats are unlikely to change what becomes of `rules`.
    pub fn is_decided(&self, rules: &[Rule], from: u32) -> bool {
        let trial = Trial::of(self.groups, rules, from, self.margin);
        let is_open = |rule: usize| {
            let standings = self.standings(&trial, rule);
            let has = |standing| standings.iter().any(|own| own.1 == standing);
            let may_win = trial.verdicts.overall.contains_key(&rule) && trial.may_win(rule);
            let counts = trial.is_faster(rule) || rules[rule].fills_gap;
            !has(Standing::Fails) && (may_win || (counts && has(Standing::Doubtful)))
        };
        !(0..rules.len()).any(is_open)
    }

    /// Splits a rule at the sizes where it loses or fails, and keeps the pieces with several sizes. With
    /// `trims`, sizes without a gain are also cut from the ends of each piece, down to two sizes.
    fn pieces(rule: &Rule, standings: &[(u64, Standing)], trims: bool) -> Vec<Rule> {
        let is_whole = |own: &[(u64, Standing)]| own.len() == standings.len();
        let runs = standings.split(|own| own.1 >= Standing::Loses);
        let piece = |mut own: &[(u64, Standing)]| {
            while trims && own.len() > 2 && own[0].1 != Standing::Gains {
                own = &own[1..];
            }
            while trims && own.len() > 2 && own[own.len() - 1].1 != Standing::Gains {
                own = &own[..own.len() - 1];
            }
            Rule { sizes: rule.sizes.map(|_| [own[0].0, own[own.len() - 1].0]), ..rule.clone() }
        };
        runs.filter(|own| {
            !own.is_empty() && (is_whole(own) || (own.len() > 1 && rule.sizes.is_some()))
        })
        .map(piece)
        .collect()
    }

    /// Ends a round of the confirmation, which began with the repeat `from`, and returns whether the rules
    /// changed. If there is no time for another round (`has_time`), it keeps only what this round has measured.
    pub fn revise(&self, race: &mut RuleRace, from: u32, has_time: bool) -> bool {
        let before = race.rules.clone();
        let trial = Trial::of(self.groups, &before, from, self.margin);
        let standings = (0..before.len()).map(|rule| self.standings(&trial, rule)).collect_vec();
        let fault = |own: &[(u64, Standing)]| match own.iter().max_by_key(|own| own.1)? {
            (size, Standing::Fails) => Some(Dropped::FailedAt(*size)),
            (size, Standing::Loses) => Some(Dropped::LostAt(*size)),
            _ => None,
        };
        let shares_op = |a: &Rule, b: &Rule| (&a.mpi, a.op) == (&b.mpi, b.op);
        let mut kept = Vec::new();
        for (rule, own) in before.iter().zip(&standings).filter(|own| !own.0.fills_gap) {
            let gaps = before
                .iter()
                .zip(&standings)
                .filter(|gap| gap.0.fills_gap && shares_op(gap.0, rule));
            let fatal = fault(own)
                .filter(|why| matches!(why, Dropped::FailedAt(_)))
                .or(gaps.filter_map(|gap| fault(gap.1)).next());
            // Do not trim if the freed sizes would need an explicit algorithm anyway: this one is known to
            // be harmless there.
            let trims =
                race.round == 1 && has_time && self.elsewhere(rule) != Elsewhere::SomeAlgorithm;
            let pieces = if fatal.is_some() { Vec::new() } else { Self::pieces(rule, own, trims) };
            // A rule's ends are guesses, so a loss there only shortens it.
            let counted = if pieces.is_empty() {
                &own[..]
            } else {
                own.get(1..own.len() - 1).unwrap_or_default()
            };
            race.dropped.extend(fatal.or(fault(counted)).map(|why| (rule.clone(), why)));
            kept.extend(pieces);
        }
        loop {
            let (all, count) = (kept.clone(), kept.len());
            let trial = Trial::of(self.groups, &all, from, self.margin);
            let changes_gaps = |rule: &Rule| {
                let is_open = self.elsewhere(rule) != Elsewhere::Unchanged;
                is_open
                    && before
                        .iter()
                        .any(|old| shares_op(old, rule) && !old.fills_gap && !all.contains(old))
            };
            kept.clear();
            for (index, rule) in all.iter().enumerate() {
                match () {
                    () if !has_time && !trial.is_faster(index) && trial.may_win(index) => {
                        race.dropped.push((rule.clone(), Dropped::OutOfTime))
                    }
                    () if !trial.is_faster(index) => {
                        race.dropped.push((rule.clone(), Dropped::Unconfirmed))
                    }
                    () if !has_time && changes_gaps(rule) => {
                        race.dropped.push((rule.clone(), Dropped::OutOfTime))
                    }
                    () => kept.push(rule.clone()),
                }
            }
            if kept.len() == count {
                break;
            }
        }
        race.rules = self.completed(&kept);
        race.rules != before
    }
}
