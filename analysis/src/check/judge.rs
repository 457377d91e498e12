//! Puts the series of a machine's points through the gate, alone and together, and gives each its verdict.

use std::array;
use std::collections::BTreeMap;

use halobench_dataset::Weight;
use halobench_model::median;
use itertools::Itertools;

use super::series::Aspects;
use crate::statistics::{
    Cause, Gate, Judgement, LEVEL_NIGHTS, Night, Standing, Verdict, Weighting, shared_nights,
};

/// For each series of a point: the cause to report for a rise (`None` lets the gate choose), and whether
/// frequent spikes count as slower. They do not for machine states, because how often a hypervisor chooses
/// a slow state varies by itself.
pub const ASPECTS: [(Option<Cause>, bool); 4] = [
    (None, true),
    (Some(Cause::Tail), true),
    (Some(Cause::Erratic), true),
    (Some(Cause::Erratic), false),
];
const MIN_POINTS_TOGETHER: usize = 3;

/// The standing of each of a point's series that has nights.
pub struct Judged([Option<Standing>; 4]);

pub struct Ruling {
    pub judgement: Judgement,
    pub cause: Option<Cause>,
    pub is_pending: bool,
    /// The last night before the point turned `slower` or `faster`, and the first night after.
    pub since: Option<[u32; 2]>,
}

/// `points` must be from one machine. Each of them is the mean of `averaged` measured points.
pub fn judge(points: &[&Aspects], margin: f64, averaged: usize) -> Vec<Judged> {
    let mut all = points.iter().map(|_| Judged(Default::default())).collect_vec();
    for (aspect, (_, counts_spikes)) in ASPECTS.into_iter().enumerate() {
        let places = points.iter().positions(|own| !own[aspect].is_empty()).collect_vec();
        let series = places.iter().map(|&place| &points[place][aspect][..]).collect_vec();
        let standings = Gate { averaged, counts_spikes, ..Gate::new(margin) }.judge(&series);
        places.into_iter().zip(standings).for_each(|(place, own)| all[place].0[aspect] = Some(own));
    }
    all
}

/// How much the typical time has changed since the night `first`.
fn change_since(typical: &[Night], first: u32) -> f64 {
    let (before, after) = typical.split_at(typical.partition_point(|night| night.index < first));
    let [before, after] = [before, after].map(|own| {
        median(&own.iter().rev().take(LEVEL_NIGHTS).map(|night| night.log).collect_vec())
    });
    after - before
}

impl Judged {
    pub fn typical(&self) -> &Standing {
        self.0[0].as_ref().expect("a judged point has a time")
    }

    /// The ruling of the first series that is slower, or else the ruling of the typical time. `aspects` is
    /// the mean of the points `members`.
    pub fn ruling(
        &self,
        aspects: &Aspects,
        members: &[&Aspects],
        in_different_states: bool,
        margin: f64,
    ) -> Ruling {
        let ruling = |aspect: usize| {
            aspects[aspect]
                .last()
                .filter(|last| Some(last.index) == aspects[0].last().map(|own| own.index))?;
            let Standing { judgement, cause, is_pending, since, .. } = *self.0[aspect].as_ref()?;
            let since = since.map(|place| [place - 1, place].map(|own| aspects[aspect][own].index));
            Some(Ruling {
                judgement,
                cause: cause.and(ASPECTS[aspect].0.or(cause)),
                is_pending,
                since,
            })
        };
        let [typical, tail, wild, states] = array::from_fn(ruling);
        let mut typical = typical.expect("a judged point has a time");
        // If the median improves and the stalls stay, they stand out more, but nothing is slower.
        let costs_time = |own: &Ruling| {
            let gain = own.since.map_or(0.0, |[_, first]| {
                median(&members.iter().map(|own| change_since(&own[0], first)).collect_vec())
                    .min(0.0)
            });
            own.judgement.ratio.is_some_and(|ratio| ratio * gain.exp() > 1.0 + margin)
        };
        // A single slow launch, or a state that is usual, is not worth calling pending.
        let wild = wild.filter(|own| own.cause.is_some());
        let states = states.filter(|own| own.cause.is_some() || in_different_states);
        let others = [tail, wild, states].into_iter().flatten().filter(costs_time);
        let worst = others
            .filter(|own| own.cause.is_some() || own.is_pending)
            .min_by_key(|own| own.is_pending);
        if in_different_states && typical.judgement.verdict == Verdict::Same {
            typical.judgement.verdict = Verdict::Inconclusive;
        }
        worst
            .filter(|own| typical.cause.is_none() && !(typical.is_pending && own.is_pending))
            .unwrap_or(typical)
    }
}

/// A point that was measured tonight.
pub struct Member<'a> {
    pub mpi: &'a str,
    pub aspects: &'a Aspects,
    pub judged: &'a Judged,
    pub weight: Option<&'a Weight>,
    /// The point's reference and tonight's value, both in the same machine state.
    pub costs: [f64; 2],
}

/// A set of points, and their averaged series.
pub struct Together<'a> {
    /// `None` if the set has the points of all MPI builds.
    pub mpi: Option<&'a str>,
    pub members: Vec<&'a Member<'a>>,
    /// The suite and its weighting, if the points are an application's calls.
    pub application: Option<(&'a str, Weighting)>,
    pub aspects: Aspects,
}

/// Forms the sets that get an overall verdict: one for each MPI build and one for all builds, if enough of
/// their points have a verdict. Points with weights instead form one set for each application and build.
/// `points` must be from one machine.
pub fn together<'a>(points: &'a [Member<'a>]) -> Vec<Together<'a>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for point in points.iter().filter(|point| point.judged.typical().judgement.is_made()) {
        let suite = point.weight.map(|own| &*own.application.suite);
        for mpi in suite.is_none().then_some(None).into_iter().chain([Some(point.mpi)]) {
            sets.entry((suite, mpi)).or_default().push(point);
        }
    }
    let has_one_mpi = sets.keys().filter(|set| set.0.is_none()).count() == 2;
    sets.retain(|(suite, mpi), _| suite.is_some() || !(has_one_mpi && mpi.is_some()));
    let shared = |((suite, mpi), members): ((Option<&'a str>, _), Vec<&'a Member>)| {
        let weighting =
            Weighting::of(&members.iter().map(|one| (one.weight, one.costs[0])).collect_vec());
        let fewest = if weighting.is_some() { 1 } else { MIN_POINTS_TOGETHER };
        let aspects: Aspects = array::from_fn(|aspect| {
            let known = members.iter().enumerate().filter_map(|(place, one)| {
                let part = weighting.as_ref().map(|own| own.parts[place]);
                let standing = one.judged.0[aspect].as_ref().filter(|_| part != Some(0.0))?;
                Some((&one.aspects[aspect][..], standing, part))
            });
            Some(known.collect_vec())
                .filter(|own| own.len() >= fewest)
                .map_or(Vec::new(), |own| shared_nights(&own))
        });
        (!aspects[0].is_empty()).then_some(Together {
            mpi,
            members,
            application: suite.zip(weighting),
            aspects,
        })
    };
    sets.into_iter().filter_map(shared).collect()
}
