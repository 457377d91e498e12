//! The analysis behind `halobench compare`, which compares each value of one key with a baseline
//! value, point by point. With `--by mpi --baseline openmpi`, for example, `openmpi` is the
//! baseline and every other MPI build is a candidate.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail};
use halobench_model::{Key, Keyed, Parameters, Status, TIME_US, Value};
use itertools::Itertools;
use serde::Serialize;

use super::Difference;
use super::caveats::{McaSettings, caveats, different_states};
use super::provenance::Sources;
use super::sides::{Entry, Judged, Matched, Sides, judge};
use super::statistics::{Criteria, Estimate, Judgement, Verdict};
use crate::Run;
use crate::store::{Database, Filter};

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

/// The selected rows do not have both a baseline and a candidate.
#[derive(Debug, thiserror::Error)]
#[error("nothing to compare: {0}")]
pub struct NothingToCompare(String);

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
    /// The number of a candidate's points that have no time because they failed, whatever the baseline did.
    pub broken: usize,
    /// Whether either side of any point counts whole runs as its samples, rather than launches.
    pub counts_runs: bool,
    /// Whether the run chose its repeats by its verdicts, for which the intervals then allow.
    pub sequential: bool,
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
    /// The number of repeats that were left out because their times were wild.
    pub wild: usize,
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

fn read_sides(database: &Database, runs: &[Rc<Run>], options: &CompareOptions) -> Result<Sides> {
    let mut sides = Sides::new(options.by, &options.ignore, &options.metric);
    let mut mca_settings = McaSettings::default();
    for run in runs {
        let mut groups = database.groups(run, &options.filter)?;
        database.load_metric(&options.metric, &mut groups)?;
        for group in &groups {
            let entry = sides.add(group);
            entry.sources.add(group);
            entry.conditions.add(group, database, &mut mca_settings)?;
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

/// The points with a failed or skipped repeat, and then those that only one side has.
fn left_out(sides: &Sides, matched: &[Matched], options: &CompareOptions) -> Vec<LeftOut> {
    let CompareOptions { by, baseline, metric, .. } = options;
    let left = |entry: &Entry, value: &Value, status, reason| LeftOut {
        point: entry.point.with(*by, value.clone()),
        status,
        reason,
    };
    let mut all = Vec::new();
    for (value, entries) in sides.entries.iter().sorted_by_key(|side| side.0 != baseline) {
        for entry in entries {
            if let Some(row) = &entry.worst_row {
                all.push(left(
                    entry,
                    value,
                    Some(row.status),
                    row.reason.clone().unwrap_or_default(),
                ));
            } else if entry.has_unusable_value {
                all.push(left(
                    entry,
                    value,
                    None,
                    format!("a value of {metric} is not positive, and so has no ratio"),
                ));
            }
        }
    }
    for point in matched {
        let (entry, own, other) = match (point.baseline, point.candidate) {
            (Some(entry), None) => (entry, baseline, point.value),
            (None, Some(entry)) if !entry.is_failed_table => (entry, point.value, baseline),
            _ => continue,
        };
        all.push(left(entry, own, None, format!("{by}={other} lacks this point")));
    }
    all
}

fn is_broken(point: &Matched) -> bool {
    point.candidate.is_some_and(|candidate| candidate.failed() && !candidate.is_measured())
}

fn conditions_of(point: &Judged, by: Key) -> Option<String> {
    let [before, after] = point.entries;
    caveats([("baseline", &before.conditions), ("candidate", &after.conditions)], by)
}

fn caveats_of(point: &Judged, by: Key) -> Option<String> {
    let states = point.contrast.different_states.map(different_states);
    let mut all = conditions_of(point, by).into_iter().chain(states);
    Some(all.join("; ")).filter(|text| !text.is_empty())
}

/// The summary of `own`, which are the points of one candidate.
fn overall(database: &Database, own: &[Judged], by: Key, criteria: Criteria) -> Result<Overall> {
    let estimate =
        Estimate::overall(&own.iter().map(|point| &point.contrast.estimate).collect_vec());
    let caveats = Vec::from_iter(own.iter().filter_map(|point| conditions_of(point, by)));
    let mut caveats = BTreeSet::from_iter(caveats.iter().flat_map(|text| text.split("; ")));
    // Each point has its own latencies, and their list would bury the other caveats.
    let apart = own.iter().filter_map(|point| point.contrast.different_states).collect_vec();
    let states = match apart[..] {
        [] => None,
        [only] if own.len() == 1 => Some(different_states(only)),
        _ => Some(format!("different states at {} of {} points", apart.len(), own.len())),
    };
    caveats.extend(states.as_deref());
    Ok(Overall {
        candidate: own[0].value.clone(),
        judgement: match own {
            // With a single point, the overall verdict must repeat that point's confidence interval
            // rather than show a different one.
            [only] => only.judgement,
            _ => estimate.judge(criteria),
        },
        disturbed: Some(caveats.iter().join("; ")).filter(|text| !text.is_empty()),
        points: own.len(),
        paired: estimate.is_paired(),
        differences: differences(
            database,
            &own.iter().map(|point| point.entries).collect_vec(),
            by,
        )?,
    })
}

fn compared(point: &Judged, options: &CompareOptions, criteria: Criteria) -> ComparedPoint {
    let Judged { value, entries: [_, candidate], contrast, judgement } = point;
    let values =
        contrast.times().map(|cost| if candidate.is_inverted { cost.recip() } else { cost });
    let [baseline_us, candidate_us] =
        values.map(|time| (options.metric == TIME_US).then_some(time));
    ComparedPoint {
        point: candidate.point.with(options.by, (*value).clone()),
        disturbed: caveats_of(point, options.by),
        judgement: *judgement,
        baseline_us,
        candidate_us,
        baseline_value: values[0],
        candidate_value: values[1],
        repeats: contrast.estimate.units(),
        repeats_needed: contrast.estimate.repeats_needed(judgement, criteria),
        wild: contrast.estimate.wild(),
        paired: contrast.estimate.is_paired(),
    }
}

/// Compares the results in `runs`. It is an error if there is nothing to compare.
pub fn compare(
    database: &Database,
    runs: &[Rc<Run>],
    options: &CompareOptions,
) -> Result<Comparison> {
    let CompareOptions { by, ref baseline, margin, .. } = *options;
    let sides = read_sides(database, runs, options)?;
    if !sides.entries.contains_key(baseline) {
        let values = sides.entries.keys().take(20).join(", ");
        bail!(NothingToCompare(format!(
            "no row has {by}={baseline} (there is: {values}); --run chooses other runs"
        )));
    }
    if sides.entries.len() == 1 {
        bail!(NothingToCompare(format!("every row has {by}={baseline}; --run chooses other runs")));
    }
    let matched = sides.matched(baseline);
    let sequential = matches!(runs, [only] if only.adaptive.is_some());
    let ((judged, criteria), left_out) =
        (judge(&matched, margin, sequential), left_out(&sides, &matched, options));
    // If failures may be why no point has times on both sides, report those instead of an error.
    if judged.is_empty() && !left_out.iter().any(|left| left.status.is_some_and(Status::failed)) {
        bail!(NothingToCompare(format!(
            "no point was measured for both {by}={baseline} and another value{}",
            hint(&sides, baseline)
        )));
    }
    let of_candidates = Criteria { points: 2 * (sides.entries.len() - 1), ..criteria };
    let overall = judged
        .chunk_by(|a, b| a.value == b.value)
        .map(|own| overall(database, own, by, of_candidates));
    Ok(Comparison {
        by,
        baseline: baseline.clone(),
        margin,
        metric: options.metric.clone(),
        overall: overall.try_collect()?,
        points: judged.iter().map(|point| compared(point, options, criteria)).collect(),
        left_out,
        broken: matched.iter().filter(|point| is_broken(point)).count(),
        counts_runs: judged.iter().flat_map(|point| point.entries).any(Entry::counts_runs),
        sequential,
    })
}

/// A hint for the "nothing to compare" error. It names the keys for which the sides have no value
/// in common, and suggests ignoring them.
fn hint(sides: &Sides, baseline: &Value) -> String {
    let candidates =
        || sides.entries.iter().filter(|side| side.0 != baseline).flat_map(|side| side.1);
    let apart = |&column: &Key| {
        let theirs: BTreeSet<&Value> =
            sides.entries[baseline].iter().map(|entry| entry.point.get(column)).collect();
        !candidates().any(|entry| theirs.contains(entry.point.get(column)))
    };
    let keys =
        BTreeSet::from_iter(sides.entries.values().flatten().flat_map(|entry| entry.point.keys()));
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
