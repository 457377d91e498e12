//! Sorts groups of results by their value of one key, and pairs each candidate's points with the
//! baseline's. `compare` and `repeats: auto` both use this, so that they reach the same verdicts.

use std::collections::{BTreeSet, HashMap, HashSet};

use halobench_dataset::{Group, Row, Sources, Weight};
use halobench_model::{Key, Parameters, TIME_US, Value};
use indexmap::IndexMap;
use itertools::{Itertools, izip};

use crate::caveats::Conditions;
use crate::pairing::{pair, pair_lacking};
use crate::rules;
use crate::statistics::{Contrast, Observation, Sample, Verdicts};

/// Once a side has this many runs, each run counts as one sample instead of each launch. The
/// launches of a run share that night's conditions, so they are not independent.
const MIN_RUNS_AS_UNITS: usize = 3;

/// The trusted repeats of `group` that have a value of `metric`.
pub fn sample_of(group: &Group, metric: &str) -> Sample {
    let observed = |row: &Row, cost: f64| Observation {
        log: cost.ln(),
        core_latency_ns: row.core_latency_ns,
        tail: row.tail().filter(|_| metric == TIME_US),
        excess: 0.0,
    };
    group
        .costs(metric)
        .map(|(row, cost)| ((group.run.id, row.repeat), observed(row, cost)))
        .collect()
}

/// One point on one side, gathered from its group in each run.
#[derive(Default)]
pub struct Entry {
    /// The index of this entry's first group, among all groups added to `Sides`.
    pub first_group: usize,
    /// All keys of that group, the ignored ones too.
    pub identity: Parameters,
    pub sources: Sources,
    /// The transports that any of its launches used.
    pub transports: BTreeSet<String>,
    observations: Vec<((i64, i64), Observation)>,
    /// The first repeat with the most severe status, among those that are not `ok`.
    pub worst_row: Option<Row>,
    /// Whether a higher value is better, so that the observations hold the metric's inverse.
    pub is_inverted: bool,
    pub has_unusable_value: bool,
    pub conditions: Conditions,
    /// The point's weight in the latest run that gives one.
    weight: Option<Weight>,
}

impl Entry {
    pub fn counts_runs(&self) -> bool {
        self.observations.iter().map(|((run, _), _)| run).dedup().count() >= MIN_RUNS_AS_UNITS
    }

    /// Whether both entries have known transports, and none in common.
    pub fn travels_apart_from(&self, other: &Self) -> bool {
        !self.transports.is_empty()
            && !other.transports.is_empty()
            && self.transports.is_disjoint(&other.transports)
    }

    fn sample(&self) -> Sample {
        let counts_runs = self.counts_runs();
        let by_unit = |&((run, repeat), one)| ((run, if counts_runs { 0 } else { repeat }), one);
        let units = self.observations.iter().map(by_unit).into_group_map();
        units.into_iter().map(|(unit, all)| (unit, Observation::typical(all))).collect()
    }
}

/// The points of each value of the key `by`, in order of first appearance.
#[derive(Default)]
pub struct Sides {
    pub entries: IndexMap<Value, IndexMap<Parameters, Entry>>,
    groups: usize,
    /// Building a point's parameters is costly and the same points recur in every run, so an
    /// entry's index is also kept by its value, case, MPI and machine.
    by_identity: HashMap<(Value, i64, String, String), usize>,
}

/// One point of the candidate `value`, and the baseline's point that it is compared with.
pub struct Matched<'a> {
    pub value: &'a Value,
    pub point: &'a Parameters,
    /// The baseline's entry and the candidate's.
    pub entries: [Option<&'a Entry>; 2],
}

impl Sides {
    /// Returns the entry that `group` has become part of. The keys in `ignore` need not agree between
    /// the sides.
    pub fn add(&mut self, group: &Group, by: Key, ignore: &[Key], metric: &str) -> &mut Entry {
        let (value, machine) = (group.value(by), &group.run.machine);
        let entries = self.entries.entry(value.clone()).or_default();
        let identity = (value, group.case_id, group.mpi.clone(), machine.clone());
        let index = *self.by_identity.entry(identity).or_insert_with(|| {
            // Results from two machines are never paired, unless `by` is a key of the run, such as
            // `label` or `machine`.
            let machine = (!by.belongs_to_run()).then_some(machine.as_str());
            let point =
                group.identity().with(Key::Machine, machine).without(&[ignore, &[by]].concat());
            let place = entries.entry(point);
            let (index, first_group) = (place.index(), self.groups);
            place.or_insert_with(|| Entry {
                identity: group.identity(),
                first_group,
                ..Entry::default()
            });
            index
        });
        self.groups += 1;
        let entry = &mut entries[index];
        entry.sources.add(group);
        for transport in group.measured().filter_map(Row::carrier) {
            if !entry.transports.contains(transport) {
                entry.transports.insert(transport.to_owned());
            }
        }
        entry.observations.extend(sample_of(group, metric));
        let weights = entry.weight.iter().chain(group.weight_for(metric));
        entry.weight = weights.max_by_key(|own| own.run).cloned();
        entry.is_inverted |= group.is_higher_better(metric);
        entry.has_unusable_value |=
            group.measured().any(|row| row.value(metric).is_some_and(|own| own <= 0.0));
        let troubles = entry.worst_row.iter().chain(group.worst_row());
        entry.worst_row = troubles.min_by_key(|row| row.severity_order()).cloned();
        entry
    }

    /// For each candidate, the baseline's points that are not the partner of one of its own, and then its own
    /// points. A candidate that lacks a key, as NCCL has no `route`, is compared with each of the baseline's
    /// values of that key.
    pub fn matched(&self, by: Key, baseline: &Value) -> Vec<Matched<'_>> {
        let baselines = self.entries.get(baseline).into_iter().flatten().collect_vec();
        let (theirs, mut all) = (baselines.iter().map(|own| own.0).collect_vec(), Vec::new());
        for (value, own) in self.entries.iter().filter(|side| side.0 != baseline) {
            let partners = pair(&theirs, &own.keys().collect_vec(), &rules::between_sides(by));
            let taken: BTreeSet<usize> = partners.iter().flatten().copied().collect();
            let free = baselines.iter().enumerate().filter(|own| !taken.contains(&own.0));
            let (free_points, free_entries): (Vec<_>, Vec<_>) = free.map(|own| *own.1).unzip();
            let unpaired = own.keys().zip(&partners).filter(|own| own.1.is_none());
            let unpaired = unpaired.map(|own| own.0).collect_vec();
            let lacking = pair_lacking(&unpaired, &free_points, &rules::between_candidates(&[by]));
            let mut compared = HashSet::new();
            for (point, entry, index) in izip!(free_points, free_entries, lacking) {
                let partner = index.map(|index| unpaired[index]);
                compared.extend(partner);
                let entries = [Some(entry), partner.map(|point| &own[point])];
                all.push(Matched { value, point, entries });
            }
            for ((point, entry), partner) in own.iter().zip(partners) {
                let entries = [partner.map(|index| baselines[index].1), Some(entry)];
                all.extend((!compared.contains(point)).then_some(Matched {
                    value,
                    point,
                    entries,
                }));
            }
        }
        all
    }
}

/// Judges the points of `matched` that have times on both sides. The result names each by its index
/// in `matched`.
pub fn judge<'a>(matched: &[Matched<'a>], margin: f64, is_sequential: bool) -> Verdicts<&'a Value> {
    let contrast = |(index, point): (usize, &Matched<'a>)| {
        let [before, after] = point.entries.map(|entry| entry.map(Entry::sample));
        let contrast = Contrast::between(before.as_ref()?, &after?, is_sequential)?;
        let weights = point.entries.iter().flatten().filter_map(|entry| entry.weight.as_ref());
        Some(((point.value, index), contrast.weighted(weights.max_by_key(|own| own.run), &before?)))
    };
    Verdicts::of(matched.iter().enumerate().filter_map(contrast).collect(), margin, is_sequential)
}
