//! Sorts the groups of a race into curves. A curve has all sizes of one operation under one MPI build, and
//! for one rank count if the library's rules can depend on that.

use std::collections::{BTreeMap, HashSet};

use halobench_dataset::{Group, Rule};
use halobench_model::{Algorithm, Key, Op, Parameters};
use indexmap::IndexMap;
use itertools::Itertools;

/// What the rules of one library can say about one operation.
#[derive(Clone, Debug)]
pub struct RuleLimits {
    pub by_size: bool,
    pub by_ranks: bool,
    pub elsewhere: Elsewhere,
    /// The algorithms that no rule may name.
    pub barred: Vec<String>,
    /// Why those algorithms are barred, worded to follow "but" in a sentence.
    pub why_barred: &'static str,
}

/// What happens at the sizes that no rule covers, once their operation has any rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elsewhere {
    Unchanged,
    /// They get the library's built-in choice, instead of what the site's settings would choose.
    LibraryChoice,
    /// They need an explicit algorithm too, because the library cannot fall back to its own choice.
    SomeAlgorithm,
}

/// The index of each algorithm's group at one point.
pub(super) type Point = IndexMap<String, usize>;

pub(super) struct Curve {
    /// A rule that covers the whole curve with the default algorithm. Other rules are built from it.
    pub whole: Rule,
    pub limits: RuleLimits,
    /// The points of each size. There are several if the suite sweeps a key that rules cannot tell
    /// apart, such as `dtype`. A barrier has the size 0.
    pub points: BTreeMap<u64, Vec<Point>>,
}

pub struct Curves<'a> {
    pub(super) groups: &'a [Group],
    pub(super) all: Vec<Curve>,
    pub(super) margin: f64,
}

pub(super) fn algorithm_of(group: &Group) -> String {
    group.case.get(Key::Algorithm).to_string()
}

pub(super) fn size_of(group: &Group) -> u64 {
    group.case.message_bytes().unwrap_or(0) as u64
}

/// Whether `name` is one of the library's algorithms.
pub(super) fn is_forced(name: &str) -> bool {
    ![Algorithm::DEFAULT.name(), Algorithm::TUNED.name()].contains(&name)
}

impl<'a> Curves<'a> {
    /// `groups` include those of the plan that have no rows yet. `limits` gives `None` for an MPI build and
    /// an operation that can have no rules.
    pub fn of(
        groups: &'a [Group],
        margin: f64,
        limits: impl Fn(&str, Op) -> Option<RuleLimits>,
    ) -> Self {
        let line = |group: &Group| group.identity().curve().without(&[Key::Algorithm]);
        let is_usual = |group: &&Group| {
            group.is_measured() && algorithm_of(group) == Algorithm::DEFAULT.name()
        };
        // Ignore curves whose default was never measured: an MPI build skips the suite blocks that set
        // another MPI family's variables.
        let measured: HashSet<Parameters> = groups.iter().filter(is_usual).map(line).collect();
        let own = groups.iter().enumerate().filter(|(_, group)| measured.contains(&line(group)));
        let mut operations = IndexMap::<_, Vec<usize>>::new();
        for (index, group) in own {
            group
                .case
                .op()
                .into_iter()
                .for_each(|op| operations.entry((&group.mpi, op)).or_default().push(index));
        }
        let mut all = Vec::new();
        for ((mpi, op), own) in operations {
            let Some(mut limits) = limits(mpi, op) else { continue };
            let failed =
                own.iter().map(|&index| &groups[index]).filter(|group| group.status().failed());
            limits.barred.extend(failed.map(algorithm_of));
            let ranks = |&index: &usize| {
                groups[index].case.get(Key::Ranks).integer().filter(|_| limits.by_ranks)
            };
            for (ranks, own) in own.into_iter().into_group_map_by(ranks).into_iter().sorted() {
                let mut points = IndexMap::<_, Point>::new();
                for &index in &own {
                    let group = &groups[index];
                    points
                        .entry((size_of(group), line(group)))
                        .or_default()
                        .insert(algorithm_of(group), index);
                }
                let nodes = own
                    .iter()
                    .flat_map(|&index| &groups[index].rows)
                    .filter_map(|row| row.nodes)
                    .max();
                let whole = Rule {
                    mpi: mpi.clone(),
                    op,
                    ranks: ranks.map(|ranks| ranks as u64),
                    nodes: nodes.unwrap_or(1) as u64,
                    sizes: None,
                    above: None,
                    algorithm: Algorithm::DEFAULT.name().into(),
                    fills_gap: false,
                };
                let points =
                    points.into_iter().map(|((size, _), point)| (size, point)).into_group_map();
                all.push(Curve {
                    whole,
                    limits: limits.clone(),
                    points: points.into_iter().collect(),
                });
            }
        }
        Self { groups, all, margin }
    }

    /// The sizes at which algorithms were raced.
    pub(super) fn raced_sizes(&self, curve: &Curve) -> Vec<u64> {
        let is_raced = |(name, &group): (&String, &usize)| {
            is_forced(name) && !self.groups[group].rows.is_empty()
        };
        curve
            .points
            .iter()
            .filter(|(_, own)| own.iter().flatten().any(is_raced))
            .map(|own| *own.0)
            .collect()
    }

    /// The sizes at which rules are confirmed: the raced ones, and one between each two.
    pub(super) fn trial_sizes(&self, curve: &Curve) -> Vec<u64> {
        let raced = self.raced_sizes(curve);
        let between = raced
            .iter()
            .tuple_windows()
            .filter_map(|(&below, &above)| curve.size_between(below, above));
        between.chain(raced.iter().copied()).sorted().collect()
    }
}

impl Curve {
    /// The planned size that lies between these two. If there are several, one at which algorithms can be
    /// raced is preferred.
    pub fn size_between(&self, below: u64, above: u64) -> Option<u64> {
        let can_race =
            |points: &[Point]| points.iter().flat_map(Point::keys).any(|name| is_forced(name));
        self.points.range(below + 1..above).max_by_key(|own| can_race(own.1)).map(|own| *own.0)
    }

    pub fn rule(&self, algorithm: &str, sizes: [u64; 2]) -> Rule {
        Rule {
            algorithm: algorithm.into(),
            sizes: self.limits.by_size.then_some(sizes),
            ..self.whole.clone()
        }
    }
}
