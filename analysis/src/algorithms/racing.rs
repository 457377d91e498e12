//! The race at each point: how each algorithm stands against the default, and which need more launches.

use std::collections::BTreeMap;

use halobench_dataset::{Rule, Withheld};
use halobench_model::{Algorithm, TIME_US};
use itertools::Itertools;

use super::curves::{Curve, Curves, Point, is_forced};
use crate::sides::sample_of;
use crate::statistics::race::{Race, in_one_state};

/// The most launches for an algorithm that leads alone, and for algorithms that are close to each other. A
/// wrong choice among close ones costs little.
const LAUNCHES: [usize; 2] = [3, 6];
/// A barred algorithm is reported if it leads all others by this many margins, although that is
/// never confirmed.
const WELL_AHEAD: f64 = 4.0;

/// The logarithm of each eligible algorithm's time over the default's.
pub(super) type Ratios = BTreeMap<String, f64>;

impl Curves<'_> {
    /// The race at `point`, and the default's candidate number. A candidate's number is the index of its group.
    fn race_at(&self, curve: &Curve, point: &Point) -> Option<(Race, usize)> {
        let default = *point.get(Algorithm::DEFAULT.name())?;
        let eligible =
            point.iter().filter(|(name, _)| is_forced(name) && !curve.limits.barred.contains(name));
        let numbers = eligible.map(|own| *own.1).chain([default]).collect_vec();
        let samples =
            numbers.iter().map(|&group| sample_of(&self.groups[group], TIME_US)).collect_vec();
        let times = numbers.into_iter().zip(in_one_state(&samples.iter().collect_vec())).collect();
        let race = Race::new(&times, self.margin.ln_1p());
        race.score(default).map(|_| (race, default))
    }

    /// Each algorithm's worst ratio among the points of this size. An algorithm that lacks times at one of
    /// those points is left out.
    pub(super) fn ratios(&self, curve: &Curve, size: u64) -> Ratios {
        let at = |point: &Point| {
            let Some((race, default)) = self.race_at(curve, point) else { return Ratios::new() };
            let ratio = |(name, &group): (&String, &usize)| {
                Some((name.clone(), race.score(group)?.0 - race.score(default)?.0))
            };
            point.iter().filter(|own| is_forced(own.0)).filter_map(ratio).collect()
        };
        let worst = |some: Ratios, others: Ratios| {
            some.into_iter()
                .filter_map(|(name, own)| Some((others.get(&name)?.max(own), name)))
                .map(|(own, name)| (name, own))
                .collect()
        };
        curve.points[&size].iter().map(at).reduce(worst).unwrap_or_default()
    }

    fn open_at(&self, curve: &Curve, point: &Point) -> Option<Vec<usize>> {
        let (race, default) = self.race_at(curve, point)?;
        let hopeful = point
            .values()
            .copied()
            .filter(|&own| own != default && race.may_catch_up(own, default));
        let leader = race.leader(hopeful.clone())?;
        let mut open =
            hopeful.filter(|&own| own == leader || race.may_catch_up(own, leader)).collect_vec();
        let most = LAUNCHES[usize::from(open.len() > 1)];
        open.retain(|&own| race.score(own).is_some_and(|(_, launches)| launches < most));
        // Every algorithm gets a second launch, so that one wild launch cannot drop it.
        open.extend(
            point
                .values()
                .filter(|&&own| race.score(own).is_some_and(|(_, launches)| launches == 1)),
        );
        (!open.is_empty()).then(|| [open, vec![default]].concat())
    }

    /// Where a proposed rule ends between two raced sizes, the size in the middle joins the race, with the
    /// algorithms that gain on either side.
    fn where_the_winner_changes(&self, curve: &Curve) -> Vec<usize> {
        let (sizes, mut wanted) = (self.raced_sizes(curve), Vec::new());
        let chosen = self.choices(curve, &sizes);
        for ((&below, before), (&above, after)) in sizes.iter().zip(&chosen).tuple_windows() {
            let Some(middle) = curve.size_between(below, above).filter(|_| before != after) else {
                continue;
            };
            let mut names = [below, above]
                .map(|size| self.ratios(curve, size))
                .into_iter()
                .flatten()
                .collect_vec();
            names.retain(|own| own.1 < -self.margin.ln_1p());
            for point in &curve.points[&middle] {
                let own = names.iter().filter_map(|own| point.get(&own.0)).copied().collect_vec();
                wanted.extend(point.get(Algorithm::DEFAULT.name()).filter(|_| !own.is_empty()));
                wanted.extend(own);
            }
        }
        wanted
    }

    /// For each curve, the barred algorithm that gains most, if it is well ahead of all others at some size.
    pub fn withheld(&self) -> Vec<Withheld> {
        let of_curve = |curve: &Curve| {
            let at = |(&size, points): (&u64, &Vec<Point>)| {
                let time = |name: &str| self.groups[*points[0].get(name)?].median(TIME_US);
                let best = self.ratios(curve, size).into_values().fold(0.0, f64::min);
                let working = curve
                    .limits
                    .barred
                    .iter()
                    .filter(|name| is_forced(name) && !self.has_failed(curve, name));
                let ratios = working.filter_map(|name| {
                    Some((time(name)? / time(Algorithm::DEFAULT.name())?, name))
                });
                let ahead =
                    ratios.filter(|own| own.0.ln() < best - WELL_AHEAD * self.margin.ln_1p());
                let why = curve.limits.why_barred;
                ahead
                    .map(|(ratio, name)| Withheld {
                        rule: Rule { sizes: Some([size; 2]), ..curve.rule(name, [size; 2]) },
                        ratio,
                        why: why.into(),
                    })
                    .collect_vec()
            };
            curve.points.iter().flat_map(at).min_by(|a, b| a.ratio.total_cmp(&b.ratio))
        };
        self.all.iter().filter_map(of_curve).collect()
    }

    fn has_failed(&self, curve: &Curve, name: &str) -> bool {
        curve
            .points
            .values()
            .flatten()
            .filter_map(|point| point.get(name))
            .any(|&group| self.groups[group].status().failed())
    }

    /// The groups that the race measures next. There are none once it is decided.
    pub fn still_racing(&self, has_two_repeats: bool) -> Vec<usize> {
        let of_curve = |curve: &Curve| {
            let open = curve
                .points
                .values()
                .flatten()
                .filter_map(|point| self.open_at(curve, point))
                .flatten();
            open.chain(
                has_two_repeats.then(|| self.where_the_winner_changes(curve)).into_iter().flatten(),
            )
            .collect_vec()
        };
        self.all.iter().flat_map(of_curve).unique().collect()
    }
}
