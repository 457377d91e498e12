//! Sorts groups of results by their value of one key, and pairs each candidate's points with the
//! baseline's. `compare` and `repeats: auto` both use this, so that they reach the same verdicts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use halobench_model::{Key, Parameters, Value};
use itertools::Itertools;

use super::caveats::Conditions;
use super::matching;
use super::provenance::Sources;
use super::statistics::{Contrast, Criteria, Judgement, Observation, Sample, judge_together};
use crate::{Group, Row};

/// Once a side has this many runs, each run counts as one sample instead of each launch. The
/// launches of a run share that night's conditions, so they are not independent.
const MIN_RUNS_AS_UNITS: usize = 3;

/// The trusted repeats of `group` that have a value of `metric`.
pub fn sample_of(group: &Group, metric: &str) -> Sample {
    let observation = |(row, cost): (&Row, f64)| {
        (
            (group.run.id, row.repeat),
            Observation { log: cost.ln(), core_latency_ns: row.core_latency_ns },
        )
    };
    group.costs(metric).map(observation).collect()
}

/// The data for one point on one side, accumulated from that point's group in each run. The groups
/// themselves are dropped after each run, because years of them would not fit in memory.
#[derive(Default)]
pub struct Entry {
    /// The parameters that are used to find the matching point on the other side.
    pub point: Parameters,
    /// All keys of the first group, the ignored ones too.
    pub identity: Parameters,
    /// How many groups were added before the first of this entry.
    pub first_group: usize,
    runs: BTreeSet<i64>,
    observations: Vec<((i64, i64), Observation)>,
    /// The first repeat with the most severe status, among those that are not `ok`.
    pub worst_row: Option<Row>,
    /// Whether a higher value is better, so that the observations hold the metric's inverse.
    pub is_inverted: bool,
    /// Whether some value was left out because it is not positive, and so has no ratio.
    pub has_unusable_value: bool,
    pub is_failed_table: bool,
    pub sources: Sources,
    pub conditions: Conditions,
}

impl Entry {
    fn add(&mut self, group: &Group, metric: &str) {
        self.runs.insert(group.run.id);
        self.observations.extend(sample_of(group, metric));
        self.is_inverted |= group.is_higher_better(metric);
        self.has_unusable_value |=
            group.measured().any(|row| row.value(metric).is_some_and(|value| value <= 0.0));
        self.is_failed_table |= group.is_failed_table();
        let troubles = self.worst_row.iter().chain(group.worst_row());
        self.worst_row = troubles.min_by_key(|row| row.severity_order()).cloned();
    }

    pub fn counts_runs(&self) -> bool {
        self.runs.len() >= MIN_RUNS_AS_UNITS
    }

    pub fn failed(&self) -> bool {
        self.worst_row.as_ref().is_some_and(|row| row.status.failed())
    }

    pub fn is_measured(&self) -> bool {
        !self.observations.is_empty()
    }

    fn sample(&self) -> Sample {
        let by_unit = |&((run, repeat), one): &((i64, i64), Observation)| {
            ((run, if self.counts_runs() { 0 } else { repeat }), one)
        };
        let units = self.observations.iter().map(by_unit).into_group_map();
        units.into_iter().map(|(unit, all)| (unit, Observation::typical(all))).collect()
    }
}

/// The entries for each value of the key `by`, in order of first appearance.
pub struct Sides {
    by: Key,
    metric: String,
    left_out: Vec<Key>,
    pub entries: BTreeMap<Value, Vec<Entry>>,
    groups: usize,
    by_point: HashMap<(Value, Parameters), usize>,
    /// Building a point's parameters is costly and the same points recur in every run, so an
    /// entry's index is also kept by its value, case, MPI and machine.
    by_identity: HashMap<(Value, i64, String, String), usize>,
}

/// One point of the candidate `value`, and the baseline's point that it is compared with.
pub struct Matched<'a> {
    pub value: &'a Value,
    pub baseline: Option<&'a Entry>,
    pub candidate: Option<&'a Entry>,
}

/// A point that was measured on both sides. The baseline comes first.
pub struct Judged<'a> {
    pub value: &'a Value,
    pub entries: [&'a Entry; 2],
    pub contrast: Contrast,
    pub judgement: Judgement,
}

impl Sides {
    /// The keys in `ignore` need not agree between the sides.
    pub fn new(by: Key, ignore: &[Key], metric: &str) -> Self {
        Self {
            by,
            metric: metric.to_owned(),
            left_out: [ignore, &[by]].concat(),
            entries: BTreeMap::new(),
            groups: 0,
            by_point: HashMap::new(),
            by_identity: HashMap::new(),
        }
    }

    /// Returns the entry that `group` has become part of.
    pub fn add(&mut self, group: &Group) -> &mut Entry {
        let (value, machine) = (group.value(self.by), &group.run.machine);
        let entries = self.entries.entry(value.clone()).or_default();
        let identity = (value.clone(), group.case_id, group.mpi.clone(), machine.clone());
        let index = *self.by_identity.entry(identity).or_insert_with(|| {
            // Results from two machines are never paired, unless `by` is a key of the run, such as
            // `label` or `machine`.
            let machine = (!self.by.belongs_to_run()).then_some(machine.as_str());
            let point = group.identity().with(Key::Machine, machine).without(&self.left_out);
            *self.by_point.entry((value, point.clone())).or_insert_with(|| {
                entries.push(Entry {
                    point,
                    identity: group.identity(),
                    first_group: self.groups,
                    ..Entry::default()
                });
                entries.len() - 1
            })
        });
        self.groups += 1;
        entries[index].add(group, &self.metric);
        &mut entries[index]
    }

    /// For each candidate, the baseline's points that it lacks, and then its own points.
    pub fn matched(&self, baseline: &Value) -> Vec<Matched<'_>> {
        let baselines = self.entries.get(baseline).map_or(&[][..], Vec::as_slice);
        let mut all = Vec::new();
        for (value, entries) in self.entries.iter().filter(|side| side.0 != baseline) {
            let [theirs, ours] = [baselines, entries]
                .map(|side| side.iter().map(|entry| &entry.point).collect_vec());
            let partners = matching::partners(&theirs, &ours, self.by);
            let taken: BTreeSet<usize> = partners.iter().flatten().copied().collect();
            let lacking = (0..baselines.len()).filter(|index| !taken.contains(index));
            all.extend(lacking.map(|index| Matched {
                value,
                baseline: Some(&baselines[index]),
                candidate: None,
            }));
            all.extend(entries.iter().zip(partners).map(|(entry, partner)| Matched {
                value,
                baseline: partner.map(|index| &baselines[index]),
                candidate: Some(entry),
            }));
        }
        all
    }
}

/// Judges the points of `matched` that have times on both sides, and returns the criteria too.
pub fn judge<'a>(
    matched: &[Matched<'a>],
    margin: f64,
    is_sequential: bool,
) -> (Vec<Judged<'a>>, Criteria) {
    let contrast = |point: &Matched<'a>| {
        let entries = Some([point.baseline?, point.candidate?])
            .filter(|both| both.iter().all(|one| one.is_measured()))?;
        Some((
            point.value,
            entries,
            Contrast::new(&entries[0].sample(), &entries[1].sample(), is_sequential),
        ))
    };
    let contrasts = matched.iter().filter_map(contrast).collect_vec();
    let criteria = Criteria { margin, points: contrasts.len(), is_sequential };
    let judgements =
        judge_together(&contrasts.iter().map(|one| &one.2.estimate).collect_vec(), criteria);
    let judged = contrasts.into_iter().zip(judgements);
    (
        judged
            .map(|((value, entries, contrast), judgement)| Judged {
                value,
                entries,
                contrast,
                judgement,
            })
            .collect(),
        criteria,
    )
}
