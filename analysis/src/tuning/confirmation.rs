//! The second stage of `tune`: the winners of the race are measured against the default on new
//! launches. The best of many candidates owes part of its lead to luck, which these do not share.

use std::collections::HashMap;

use halobench_dataset::Group;
use halobench_model::{Key, Parameters};
use itertools::Itertools;

use super::Alternatives;
use super::alternatives::candidate_of;
use crate::statistics::{Judged, MIN_SEQUENTIAL_REPEATS, Verdict};

/// The confirmation ends once a gain beyond the margin is this many standard errors away. Ending it
/// early can only miss a gain, never invent one.
const HOPELESS_ERRORS: f64 = 1.3;

/// Whether further launches may still give the verdict `faster` (if `sign` is -1) or `slower` (if it is 1).
pub fn may_become(sign: f64, Judged { contrast, judgement, .. }: &Judged, log_margin: f64) -> bool {
    let estimate = &contrast.estimate;
    let reach = estimate.standard_error().filter(|_| estimate.units() >= MIN_SEQUENTIAL_REPEATS);
    judgement.verdict == Verdict::Inconclusive
        && reach
            .is_none_or(|error| sign * estimate.log_ratio() + HOPELESS_ERRORS * error > log_margin)
}

impl Alternatives {
    /// Pairs of the default's group and the winner's, at the sizes that the race did not measure. The race
    /// ended before the repeat `from`.
    pub fn untried_pairs(
        &self,
        groups: &[Group],
        over: &[Key],
        from: u32,
        margin: f64,
    ) -> Vec<Vec<usize>> {
        let Some(standings) = self.standings(i64::from(from) - 1, margin.ln_1p()) else {
            return Vec::new();
        };
        let untried = groups.iter().positions(|group| group.rows.is_empty()).collect_vec();
        let places: HashMap<Parameters, usize> =
            untried.iter().map(|&index| (groups[index].identity(), index)).collect();
        let is_skipped = |line: Parameters| {
            !groups.iter().any(|own| own.is_measured() && own.identity().curve() == line)
        };
        let pair = |&own: &usize| {
            let identity = Some(groups[own].identity())
                .filter(|own| candidate_of(own, over) == self.candidates[standings.leader])?;
            let default = *places.get(
                &groups[own].case.with_defaults(over).with(Key::Mpi, groups[own].mpi.as_str()),
            )?;
            (default != own && !is_skipped(identity.curve())).then(|| vec![default, own])
        };
        untried.iter().filter_map(pair).collect()
    }

    /// The pairs of groups that the confirmation, which began with the repeat `from`, must measure next.
    pub fn still_unconfirmed(&self, from: u32, margin: f64) -> Vec<Vec<usize>> {
        let log_margin = margin.ln_1p();
        let Some(standings) = self.standings(i64::from(from) - 1, log_margin) else {
            return Vec::new();
        };
        let verdicts = self.verdicts(margin, true, from.into());
        let overall = verdicts.overall.get(&standings.leader);
        let is_overall_open = overall.is_none_or(|judged| may_become(-1.0, judged, log_margin));
        let has_won = overall.is_some_and(|judged| judged.judgement.verdict == Verdict::Faster);
        let mut wanted = Vec::new();
        for (index, point) in self.points.iter().enumerate() {
            let finalists = [standings.leader]
                .into_iter()
                .chain(standings.local_leaders[index].first().copied());
            for candidate in
                finalists.filter(|&own| own != point.default && point.entries.contains_key(&own))
            {
                let is_leader = candidate == standings.leader;
                let is_open = verdicts.points.get(&(candidate, index)).is_none_or(|judged| {
                    let may = |sign| may_become(sign, judged, log_margin);
                    may(-1.0) || (is_leader && has_won && may(1.0))
                });
                if is_open || (is_leader && is_overall_open) {
                    wanted.push(
                        [point.default, candidate].map(|own| point.entries[&own].group).into(),
                    );
                }
            }
        }
        wanted
    }
}
