//! Checks an MPI build against itself. If `reduce` takes longer than `allreduce`, which does more, it is
//! slower than it need be. Showing that takes neither a baseline nor a history.

mod relations;

use halobench_dataset::Group;
use halobench_model::{Key, Parameters, TIME_US, is_same_state};
use indexmap::IndexMap;
use itertools::Itertools;
pub use relations::Guideline;
use relations::{Relation, relations};

use crate::sides::sample_of;
use crate::statistics::{
    Criteria, Estimate, Judgement, Observation, Sample, judge_with_pooled_noise,
};

/// A smaller excess is seldom worth a rule, and may come from where the buffers happen to lie.
pub const GUIDELINE_MARGIN: f64 = 0.1;

/// One curve that breaks one relation.
#[derive(Clone)]
pub struct SlowOperation {
    pub guideline: Guideline,
    /// The case with its MPI, at the size that shows it most.
    pub case: Parameters,
    pub beaten_by: Vec<Parameters>,
    /// Its time over that of `beaten_by` together.
    pub judgement: Judgement,
    /// Every size at which it is slower, in ascending order.
    pub sizes: Vec<i64>,
    pub library: Option<String>,
}

#[derive(Default)]
pub struct Guidelines {
    /// The slowest first.
    pub slow: Vec<SlowOperation>,
    /// The number of relations that had enough repeats for a verdict, and of those that had not.
    pub judged: usize,
    pub unjudged: usize,
}

/// The sum of the times in each repeat that both have.
fn together(first: Sample, second: Sample) -> Sample {
    let sum = |one: Observation, other: &Observation| Observation {
        log: (one.log.exp() + other.log.exp()).ln(),
        core_latency_ns: one
            .core_latency_ns
            .filter(|&own| other.core_latency_ns.is_some_and(|theirs| is_same_state(own, theirs))),
        ..one
    };
    first.into_iter().filter_map(|(unit, one)| Some((unit, sum(one, second.get(&unit)?)))).collect()
}

fn estimate(Relation { subject, rivals, .. }: &Relation) -> Option<Estimate> {
    let rivals = rivals.iter().map(|group| sample_of(group, TIME_US)).reduce(together)?;
    Estimate::between(&rivals, &sample_of(subject, TIME_US), subject.run.adaptive.is_some())
}

impl Guidelines {
    /// The keys in which an operation and its rivals differ.
    pub const RIVAL_KEYS: [Key; 5] = [Key::Op, Key::Reduce, Key::Counts, Key::Size, Key::Method];

    /// Holds each of `groups` that `is_chosen` against all of them. They must be of one run.
    pub fn of(groups: &[Group], is_chosen: impl Fn(&Group) -> bool) -> Self {
        let all = relations(groups)
            .into_iter()
            .filter(|own| is_chosen(own.subject))
            .filter_map(|own| Some((estimate(&own)?, own)))
            .collect_vec();
        // Fixed-sample criteria suffice even with `repeats: auto`, because these verdicts do not decide
        // when it stops.
        let criteria = Criteria::fixed(GUIDELINE_MARGIN, all.iter().map(|own| own.1.tests).sum());
        let judgements =
            judge_with_pooled_noise(&all.iter().map(|own| &own.0).collect_vec(), criteria);
        let judged = judgements.iter().filter(|own| own.is_made()).count();
        let mut curves = IndexMap::<_, Vec<_>>::new();
        for ((estimate, relation), judgement) in all.iter().zip(judgements) {
            let limit = (1.0 + GUIDELINE_MARGIN)
                * (1.0 + (relation.allowance_us / estimate.baseline_time()).min(1.0));
            if judgement.low.is_some_and(|low| low > limit) && !estimate.in_different_states {
                let rivals = relation.rivals.iter().map(|own| own.case.get(Key::Op)).collect_vec();
                curves
                    .entry((relation.subject.identity().curve(), rivals))
                    .or_default()
                    .push((relation, judgement));
            }
        }
        let ratio = |judgement: &Judgement| judgement.ratio.unwrap_or(0.0);
        let slow = curves.into_values().filter_map(|own| {
            let &(worst, judgement) =
                own.iter().max_by(|a, b| ratio(&a.1).total_cmp(&ratio(&b.1)))?;
            Some(SlowOperation {
                guideline: worst.guideline,
                case: worst.subject.identity(),
                beaten_by: worst.rivals.iter().map(|group| group.identity()).collect(),
                judgement,
                sizes: own
                    .iter()
                    .filter_map(|own| own.0.subject.case.get(Key::Size).integer())
                    .sorted()
                    .dedup()
                    .collect(),
                library: worst.subject.mpi_version.clone(),
            })
        });
        let slow =
            slow.sorted_by(|a, b| ratio(&b.judgement).total_cmp(&ratio(&a.judgement))).collect();
        Self { slow, judged, unjudged: all.len() - judged }
    }
}
