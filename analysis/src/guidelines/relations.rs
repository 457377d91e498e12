//! The relations that any well-tuned MPI keeps among its own operations, after Träff and Hunold's
//! performance guidelines. Each says that a case needs no more time than some others together.

use std::collections::{BTreeMap, HashMap};

use halobench_dataset::Group;
use halobench_model::Collective::{self, *};
use halobench_model::{
    Algorithm, Counts, Key, KeyValue, Method, Operation, Parameters, TIME_US, Value, Workload,
};
use serde::Serialize;

/// Why the rivals should take no less time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Guideline {
    LargerMessage,
    DoesMore,
    /// Two operations together do the same.
    Composition,
    PackedByHand,
}

/// The size of a rival's message, relative to the subject's.
#[derive(Clone, Copy)]
enum Bytes {
    Same,
    TimesRanks,
    OverRanks,
}
use Bytes::*;

/// Each collective, with others that together give its result.
const RIVALS: &[(Collective, &[(Collective, Bytes)])] = &[
    (Reduce, &[(Allreduce, Same)]),
    (Gather, &[(Allgather, Same)]),
    (Allgather, &[(Alltoall, Same)]),
    (Scatter, &[(Bcast, TimesRanks)]),
    (ReduceScatterBlock, &[(Allreduce, Same)]),
    (Gather, &[(Gatherv, Same)]),
    (Scatter, &[(Scatterv, Same)]),
    (Allgather, &[(Allgatherv, Same)]),
    (Alltoall, &[(Alltoallv, Same)]),
    (ReduceScatterBlock, &[(ReduceScatter, Same)]),
    (NeighborhoodAllgather, &[(NeighborhoodAllgatherv, Same)]),
    (NeighborhoodAlltoall, &[(NeighborhoodAlltoallv, Same)]),
    (Allreduce, &[(Reduce, Same), (Bcast, Same)]),
    (Allreduce, &[(ReduceScatterBlock, Same), (Allgather, OverRanks)]),
    (Allgather, &[(Gather, Same), (Bcast, TimesRanks)]),
    (Bcast, &[(Scatter, OverRanks), (Allgather, OverRanks)]),
    (Reduce, &[(ReduceScatterBlock, Same), (Gather, OverRanks)]),
    (ReduceScatterBlock, &[(Reduce, Same), (Scatter, OverRanks)]),
];

/// The bytes that a slow core copies in a microsecond.
const SLOW_COPY: f64 = 5000.0;

pub struct Relation<'a> {
    pub guideline: Guideline,
    pub subject: &'a Group,
    pub rivals: Vec<&'a Group>,
    /// The number of rivals among which the quickest was picked. Each of them is a chance of a false finding.
    pub tests: usize,
    /// The time that the subject may need for work that the rivals were spared.
    pub allowance_us: f64,
}

fn bytes(group: &Group) -> u64 {
    group.case.message_bytes().unwrap_or(0) as u64
}

/// A group's collective, and what its rivals must share with it: being nonblocking or not, and the other keys.
fn circumstances(group: &Group) -> Option<(Collective, (bool, Parameters))> {
    let Operation::Collective { collective, is_nonblocking } = group.case.op()?.operation() else {
        return None;
    };
    let is_even = *group.case.get(Key::Counts) != Counts::Uneven.value();
    let shared = group.identity().curve().without(&[Key::Op, Key::Reduce, Key::Counts]);
    is_even.then_some((collective, (is_nonblocking, shared)))
}

/// A rival's size may be larger than it need be, since a program could pad its message.
fn among_collectives<'a>(groups: &[&'a Group]) -> Vec<Relation<'a>> {
    let mut alike = HashMap::<_, Vec<(Collective, &Group)>>::new();
    for (&group, (collective, shared)) in
        groups.iter().filter_map(|group| Some((group, circumstances(group)?)))
    {
        alike.entry(shared).or_default().push((collective, group));
    }
    let mut all = Vec::new();
    for (&subject, (collective, shared)) in
        groups.iter().filter_map(|group| Some((group, circumstances(group)?)))
    {
        let ranks = subject.case.get(Key::Ranks).integer().unwrap_or(1).max(1) as u64;
        let rival = |&(wanted, size): &(Collective, Bytes)| {
            let least = match size {
                Same => bytes(subject),
                TimesRanks => bytes(subject).saturating_mul(ranks),
                OverRanks => bytes(subject).div_ceil(ranks),
            };
            let reduces_alike = |own: &Group| {
                [subject.case.get(Key::Reduce), &Value::Null].contains(&own.case.get(Key::Reduce))
            };
            let fitting = alike[&shared].iter().filter(|(own, group)| {
                *own == wanted && bytes(group) >= least && reduces_alike(group)
            });
            fitting.map(|own| own.1).min_by_key(|group| bytes(group))
        };
        for (_, rivals) in RIVALS.iter().filter(|row| row.0 == collective && ranks > 1) {
            // halobench calls `gatherv` and `allgatherv` in place, which spares a rank the copy of its own message.
            let is_spared = rivals[0].0.takes_counts() && rivals[0].0.is_in_place();
            all.extend(rivals.iter().map(rival).collect::<Option<Vec<_>>>().map(|rivals| {
                Relation {
                    guideline: if rivals.len() == 1 {
                        Guideline::DoesMore
                    } else {
                        Guideline::Composition
                    },
                    subject,
                    rivals,
                    tests: 1,
                    allowance_us: if is_spared { bytes(subject) as f64 / SLOW_COPY } else { 0.0 },
                }
            }));
        }
    }
    all
}

/// Each size against the quickest of the larger ones.
fn along_curves<'a>(groups: &[&'a Group]) -> Vec<Relation<'a>> {
    let mut curves = BTreeMap::<Parameters, BTreeMap<u64, &Group>>::new();
    for &group in groups
        .iter()
        .filter(|group| matches!(group.case.workload(), Some(Workload::Collective | Workload::P2p)))
    {
        curves.entry(group.identity().curve()).or_default().insert(bytes(group), group);
    }
    let mut all = Vec::new();
    for curve in curves.values() {
        let mut quickest: Option<&Group> = None;
        for (tests, &subject) in curve.values().rev().enumerate() {
            all.extend(quickest.map(|rival| Relation {
                guideline: Guideline::LargerMessage,
                subject,
                rivals: vec![rival],
                tests,
                allowance_us: 0.0,
            }));
            quickest = quickest
                .filter(|rival| rival.median(TIME_US) < subject.median(TIME_US))
                .or(Some(subject));
        }
    }
    all
}

fn of_datatypes<'a>(groups: &[&'a Group]) -> Vec<Relation<'a>> {
    let with = |method: Method| {
        let is_halo = |group: &&Group| group.case.workload() == Some(Workload::Halo);
        groups
            .iter()
            .copied()
            .filter(is_halo)
            .filter(move |group| *group.case.get(Key::Method) == method.value())
    };
    let point = |group: &Group| group.identity().without(&[Key::Method]);
    let packed: HashMap<Parameters, &Group> =
        with(Method::Packed).map(|group| (point(group), group)).collect();
    let relation = |subject: &'a Group| {
        let rivals = vec![*packed.get(&point(subject))?];
        Some(Relation {
            guideline: Guideline::PackedByHand,
            subject,
            rivals,
            tests: 1,
            allowance_us: 0.0,
        })
    };
    with(Method::Datatype).filter_map(relation).collect()
}

/// The relations among the measured groups of one run. A forced algorithm is the user's choice, and
/// ranks that share cores measure the kernel's scheduler.
pub fn relations(groups: &[Group]) -> Vec<Relation<'_>> {
    let is_librarys = |group: &&Group| {
        [&Value::Null, &Algorithm::DEFAULT.value()].contains(&group.case.get(Key::Algorithm))
            && *group.case.get(Key::Method) != Method::Nccl.value()
    };
    let groups = Vec::from_iter(
        groups
            .iter()
            .filter(is_librarys)
            .filter(|group| group.is_measured() && !group.oversubscribed),
    );
    [among_collectives, of_datatypes, along_curves]
        .into_iter()
        .flat_map(|find| find(&groups))
        .collect()
}
