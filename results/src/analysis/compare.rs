//! The analysis behind `halobench compare`, which compares each value of one key with a baseline
//! value, point by point. With `--by mpi --baseline openmpi`, for example, `openmpi` is the
//! baseline and every other MPI build is a candidate.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Result, bail};
use halobench_model::{Key, Keyed, Parameters, Status, TIME_US, Value, median};
use itertools::Itertools;
use serde::Serialize;

use super::caveats::{Conditions, McaSettings, caveats};
use super::provenance::Sources;
use super::statistics::{Contrast, Criteria, Judgement, Sample, Verdict};
use super::{Difference, matching};
use crate::store::{Database, Filter};
use crate::{Group, Row, Run};

/// Once a side has this many runs, each run counts as one sample instead of each launch. The
/// launches of a run share that night's conditions, so they are not independent.
const MIN_RUNS_AS_UNITS: usize = 3;

/// The settings of [`compare`].
pub struct CompareOptions {
    pub by: Key,
    pub baseline: Value,
    /// The metric to compare, such as `time_us`.
    pub metric: String,
    pub margin: f64,
    /// Keys that need not agree between the sides.
    pub ignore: Vec<Key>,
    pub filter: Filter,
}

/// The result of comparing every candidate with the baseline.
#[derive(Serialize)]
pub struct Comparison {
    pub by: Key,
    pub baseline: Value,
    pub margin: f64,
    pub metric: String,
    pub overall: Vec<Overall>,
    pub points: Vec<ComparedPoint>,
    pub left_out: Vec<LeftOut>,
    /// The number of points that have a time for the baseline but none for a candidate, because the
    /// candidate failed.
    pub broken: usize,
    /// Whether either side of any point counts whole runs as its samples, rather than launches.
    pub counts_runs: bool,
}

/// The summary for one candidate: the geometric mean of its points' ratios, and how else its setup
/// differs from the baseline's.
#[derive(Serialize)]
pub struct Overall {
    pub candidate: Value,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub points: usize,
    pub paired: bool,
    /// Every caveat of its points.
    pub disturbed: Option<String>,
    pub differences: Vec<Difference>,
}

/// The verdict on one point of a candidate against the matching point of the baseline.
#[derive(Serialize)]
pub struct ComparedPoint {
    /// The candidate's keys.
    #[serde(flatten)]
    pub point: Parameters,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The same as `baseline_value` and `candidate_value` if the metric is the time.
    pub baseline_us: Option<f64>,
    pub candidate_us: Option<f64>,
    /// The typical value of the metric on each side.
    pub baseline_value: f64,
    pub candidate_value: f64,
    pub repeats: usize,
    pub repeats_needed: Option<usize>,
    pub paired: bool,
    /// The caveats on the verdict: disturbed measurements, and differences in how the sides were
    /// measured.
    pub disturbed: Option<String>,
}

/// A point that has no counterpart on the other side, or that has a failed or skipped repeat.
#[derive(Serialize)]
pub struct LeftOut {
    #[serde(flatten)]
    pub point: Parameters,
    /// `None` if the only problem is that the other side has no matching point.
    pub status: Option<Status>,
    pub reason: String,
}

/// The data for one point on one side, accumulated from that point's group in each run. The groups
/// themselves are dropped after each run, because years of them would not fit in memory.
#[derive(Default)]
struct Entry {
    /// The parameters that are used to find the matching point on the other side.
    point: Parameters,
    /// All keys of the first group, the ignored ones too.
    identity: Parameters,
    runs: BTreeSet<i64>,
    /// The run, the repeat and the logarithm of each trusted time.
    times: Vec<(i64, i64, f64)>,
    /// The first repeat with the most severe status, among those that are not `ok`.
    worst_row: Option<Row>,
    /// Whether a higher value is better, so that `times` holds the metric's inverse.
    is_inverted: bool,
    /// Whether some value was left out of `times` because it is not positive, and so has no ratio.
    has_unusable_value: bool,
    is_failed_table: bool,
    sources: Sources,
    conditions: Conditions,
}

impl Entry {
    fn add(&mut self, group: &Group, metric: &str) {
        self.runs.insert(group.run.id);
        self.times
            .extend(group.costs(metric).map(|(repeat, time)| (group.run.id, repeat, time.ln())));
        self.is_inverted |= group.is_higher_better(metric);
        self.has_unusable_value |= group.spread(metric).is_some_and(|values| values.low <= 0.0);
        self.is_failed_table |= group.is_failed_table();
        let troubles = self.worst_row.iter().chain(group.worst_row());
        self.worst_row = troubles.min_by_key(|row| row.severity_order()).cloned();
        self.sources.add(group);
    }

    fn counts_runs(&self) -> bool {
        self.runs.len() >= MIN_RUNS_AS_UNITS
    }

    fn failed(&self) -> bool {
        self.worst_row.as_ref().is_some_and(|row| row.status.failed())
    }

    fn sample(&self) -> Sample {
        let mut launches: BTreeMap<(i64, i64), Vec<f64>> = BTreeMap::new();
        for &(run, repeat, time) in &self.times {
            launches
                .entry((run, if self.counts_runs() { 0 } else { repeat }))
                .or_default()
                .push(time);
        }
        launches.into_iter().map(|(unit, times)| (unit, median(&times))).collect()
    }
}

/// Reads `runs` and returns the entries for each value of `by`, in order of first appearance.
fn sides(
    database: &Database,
    runs: &[Rc<Run>],
    options: &CompareOptions,
) -> Result<BTreeMap<Value, Vec<Entry>>> {
    let left_out = [&options.ignore[..], &[options.by]].concat();
    let mut sides: BTreeMap<Value, Vec<Entry>> = BTreeMap::new();
    let (mut by_point, mut by_identity) = (HashMap::new(), HashMap::new());
    let mut mca_settings = McaSettings::default();
    for run in runs {
        let mut groups = database.groups(run, &options.filter)?;
        database.load_metric(&options.metric, &mut groups)?;
        for group in groups {
            let value = group.value(options.by);
            let entries = sides.entry(value.clone()).or_default();
            // Building a point's parameters is costly and the same points recur in every run, so
            // the entry's index is cached under a cheaper key.
            let identity = (value.clone(), group.case_id, group.mpi.clone(), &run.machine);
            let index = *by_identity.entry(identity).or_insert_with(|| {
                // Results from two machines are never paired, unless `by` is a key of the run, such
                // as `label` or `machine`.
                let machine = (!options.by.belongs_to_run()).then_some(run.machine.as_str());
                let point = group.identity().with(Key::Machine, machine).without(&left_out);
                *by_point.entry((value, point.clone())).or_insert_with(|| {
                    entries.push(Entry { point, identity: group.identity(), ..Entry::default() });
                    entries.len() - 1
                })
            });
            entries[index].add(&group, &options.metric);
            entries[index].conditions.add(&group, database, &mut mca_settings)?;
        }
    }
    Ok(sides)
}

/// How the two sides of `pairs` differ: in their provenance, and in any key other than `by` that
/// matching allowed to differ.
fn differences(database: &Database, pairs: &[[&Entry; 2]], by: Key) -> Result<Vec<Difference>> {
    let side =
        |index: usize| Sources::provenance(database, pairs.iter().map(|pair| &pair[index].sources));
    let mut sides = [side(0)?, side(1)?];
    for pair in pairs.iter().map(|pair| pair.map(|entry| &entry.identity)) {
        for key in pair[0]
            .keys()
            .chain(pair[1].keys())
            .filter(|&key| key != by && pair[0].get(key) != pair[1].get(key))
        {
            sides
                .iter_mut()
                .zip(pair)
                .for_each(|(side, point)| side.add(key.name(), &point.get(key).to_string()));
        }
    }
    Ok(sides[0].differences(&sides[1]))
}

/// Compares the results in `runs`. It is an error if there is nothing to compare.
pub fn compare(
    database: &Database,
    runs: &[Rc<Run>],
    options: &CompareOptions,
) -> Result<Comparison> {
    let CompareOptions { by, ref baseline, margin, .. } = *options;
    let mut sides = sides(database, runs, options)?;
    let Some(baselines) = sides.remove(baseline) else {
        let values: Vec<String> = sides.keys().take(20).map(Value::to_string).collect();
        bail!(
            "nothing to compare: no row has {by}={baseline} (there is: {}); --run chooses other runs",
            values.join(", ")
        );
    };
    if sides.is_empty() {
        bail!("nothing to compare: every row has {by}={baseline}; --run chooses other runs");
    }
    let placed = |entry: &Entry, value: &Value| entry.point.with(by, value.clone());

    let mut left_out = Vec::new();
    for (value, entries) in [(baseline, &baselines)].into_iter().chain(&sides) {
        for entry in entries {
            if let Some(row) = &entry.worst_row {
                let reason = row.reason.clone().unwrap_or_default();
                left_out.push(LeftOut {
                    point: placed(entry, value),
                    status: Some(row.status),
                    reason,
                });
            } else if entry.has_unusable_value {
                let reason =
                    format!("a value of {} is not positive, and so has no ratio", options.metric);
                left_out.push(LeftOut { point: placed(entry, value), status: None, reason });
            }
        }
    }
    let (mut contrasts, mut broken) = (Vec::new(), 0);
    for (value, entries) in &sides {
        let [theirs, ours] =
            [&baselines, entries].map(|side| side.iter().map(|entry| &entry.point).collect_vec());
        let partners = matching::partners(&theirs, &ours, by);
        let taken: BTreeSet<usize> = partners.iter().flatten().copied().collect();
        let mut lacking = |point, other: &Value| {
            left_out.push(LeftOut {
                point,
                status: None,
                reason: format!("{by}={other} lacks this point"),
            });
        };
        for (_, entry) in baselines.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
            lacking(placed(entry, baseline), value);
        }
        for (entry, partner) in entries.iter().zip(partners) {
            let Some(partner) = partner.map(|index| &baselines[index]) else {
                // The baseline has the rows of the program's table in place of this failed launch.
                match entry.is_failed_table {
                    true => broken += usize::from(entry.failed()),
                    false => lacking(placed(entry, value), baseline),
                }
                continue;
            };
            let (before, after) = (partner.sample(), entry.sample());
            broken += usize::from(!before.is_empty() && after.is_empty() && entry.failed());
            if !before.is_empty() && !after.is_empty() {
                contrasts.push((value, [partner, entry], Contrast::new(before, after)));
            }
        }
    }
    // If failures may be why no point has times on both sides, report those instead of an error.
    if contrasts.is_empty() && !left_out.iter().any(|left| left.status.is_some_and(Status::failed))
    {
        bail!(
            "nothing to compare: no point was measured for both {by}={baseline} and another value{}",
            hint(&baselines, &sides)
        );
    }

    let criteria = Criteria { margin, points: contrasts.len() };
    let caveats_of = |[before, after]: &[&Entry; 2]| {
        caveats([("baseline", &before.conditions), ("candidate", &after.conditions)], by)
    };
    let mut overall = Vec::new();
    for own in contrasts.chunk_by(|a, b| a.0 == b.0) {
        let contrast = Contrast::overall(own.iter().map(|entry| &entry.2));
        let all_caveats = Vec::from_iter(own.iter().filter_map(|entry| caveats_of(&entry.1)));
        let all_caveats = BTreeSet::from_iter(all_caveats.iter().flat_map(|text| text.split("; ")));
        overall.push(Overall {
            candidate: own[0].0.clone(),
            judgement: match own {
                // With a single point, the overall verdict must repeat that point's confidence
                // interval rather than show a different one.
                [only] => only.2.judge(criteria),
                _ => contrast.judge(Criteria { margin, points: 2 * sides.len() }),
            },
            disturbed: Some(all_caveats.iter().join("; ")).filter(|text| !text.is_empty()),
            points: own.len(),
            paired: contrast.paired,
            differences: differences(database, &own.iter().map(|entry| entry.1).collect_vec(), by)?,
        });
    }
    let points = contrasts.iter().map(|(value, pair, contrast)| {
        let values =
            contrast.times().map(|cost| if pair[1].is_inverted { cost.recip() } else { cost });
        let [baseline_us, candidate_us] =
            values.map(|time| (options.metric == TIME_US).then_some(time));
        ComparedPoint {
            point: placed(pair[1], value),
            disturbed: caveats_of(pair),
            judgement: contrast.judge(criteria),
            baseline_us,
            candidate_us,
            baseline_value: values[0],
            candidate_value: values[1],
            repeats: contrast.units(),
            repeats_needed: contrast.repeats_needed(criteria),
            paired: contrast.paired,
        }
    });
    Ok(Comparison {
        by,
        baseline: baseline.clone(),
        margin,
        metric: options.metric.clone(),
        overall,
        points: points.collect(),
        left_out,
        broken,
        counts_runs: contrasts.iter().flat_map(|contrast| contrast.1).any(Entry::counts_runs),
    })
}

/// A hint for the "nothing to compare" error. It names the keys for which the sides have no value
/// in common, and suggests ignoring them.
fn hint(baselines: &[Entry], candidates: &BTreeMap<Value, Vec<Entry>>) -> String {
    let apart = |&column: &Key| {
        let theirs: BTreeSet<&Value> =
            baselines.iter().map(|entry| entry.point.get(column)).collect();
        !candidates.values().flatten().any(|entry| theirs.contains(entry.point.get(column)))
    };
    let entries = baselines.iter().chain(candidates.values().flatten());
    let keys = BTreeSet::from_iter(entries.flat_map(|entry| entry.point.keys()));
    match keys.into_iter().filter(apart).map(Key::name).join(",") {
        names if names.is_empty() => String::new(),
        names => format!("; the sides differ in {names}, which `--ignore {names}` allows"),
    }
}

impl Comparison {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.points.iter().filter(|point| point.judgement.verdict == verdict).count()
    }

    /// The estimated number of repeats that would settle half of the inconclusive points, and the
    /// number that would settle all of them.
    pub fn repeats_needed(&self) -> Option<[usize; 2]> {
        let mut needed: Vec<usize> =
            self.points.iter().filter_map(|point| point.repeats_needed).collect();
        needed.sort_unstable();
        let all = *needed.last()?;
        Some([needed[(needed.len() - 1) / 2], all])
    }
}
