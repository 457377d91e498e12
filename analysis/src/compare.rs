//! The analysis behind `halobench compare`, which compares each value of one key with a baseline
//! value, point by point. With `--by mpi --baseline openmpi`, for example, `openmpi` is the
//! baseline and every other MPI build is a candidate.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail};
use halobench_dataset::{Dataset, Detail, Difference, Run, Sources};
use halobench_model::{Key, Keyed, Parameters, Status, TRANSPORT, Value};
use itertools::Itertools;

use crate::sides::{Entry, Matched, Sides, judge};
use crate::statistics::{Judged, Verdict};
use crate::{Against, Caveat, Finding, Findings, Gap, GapKind};

/// The settings of [`compare`].
pub struct CompareOptions {
    pub by: Key,
    pub baseline: Value,
    /// The metric to compare, such as `time_us`.
    pub metric: String,
    pub margin: f64,
    /// Keys that need not agree between the sides.
    pub ignore: Vec<Key>,
}

/// The selected rows do not have both a baseline and a candidate.
#[derive(Debug, thiserror::Error)]
#[error("nothing to compare: {0}")]
pub struct NothingToCompare(String);

/// The result of comparing every candidate with the baseline.
pub struct Comparison {
    pub by: Key,
    pub baseline: Value,
    /// An overall finding has the geometric mean of one candidate's ratios, or with weights the ratio of their total.
    pub findings: Findings,
    /// Whether either side of any point counts whole runs as its samples, rather than launches.
    pub counts_runs: bool,
    /// Whether the verdicts so far decided the number of repeats. The intervals are then widened to allow
    /// for that.
    pub is_sequential: bool,
}

/// How the two sides of `pairs` differ: in their provenance, and in any key other than `by` that
/// pairing allowed to differ.
fn differences(data: &dyn Dataset, pairs: &[[&Entry; 2]], by: Key) -> Result<Vec<Difference>> {
    let side =
        |index: usize| Sources::provenance(data, pairs.iter().map(|pair| &pair[index].sources));
    let [mut before, mut after] = [side(0)?, side(1)?];
    // List transports only for the points whose transport changed, so that the other points do not blur it.
    for [one, other] in pairs.iter().filter(|[one, other]| one.travels_apart_from(other)) {
        one.transports.iter().for_each(|own| before.add(TRANSPORT, own));
        other.transports.iter().for_each(|own| after.add(TRANSPORT, own));
    }
    for [one, other] in pairs.iter().map(|pair| pair.map(|entry| &entry.identity)) {
        for key in one
            .keys()
            .chain(other.keys())
            .filter(|&key| key != by && one.get(key) != other.get(key))
        {
            before.add(key.name(), &one.get(key).to_string());
            after.add(key.name(), &other.get(key).to_string());
        }
    }
    let mut differences = before.differences(&after);
    // The environment variable named by `by` differs on purpose, so do not list it.
    differences
        .retain(|own| by.variable().is_none_or(|name| own.name.strip_prefix("env ") != Some(name)));
    Ok(differences)
}

/// The points with a failed or skipped repeat, and then those that only one side has. A candidate that
/// fails makes the comparison fail, whatever the baseline did.
fn gaps(sides: &Sides, matched: &[Matched], by: Key, baseline: &Value) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (value, entries) in sides.entries.iter().sorted_by_key(|side| side.0 != baseline) {
        for (point, entry) in entries {
            let subject = || point.with(by, value.clone());
            if let Some(row) = &entry.worst_row {
                gaps.push(Gap::of_row(subject(), row, row.status.failed() && value != baseline));
            } else if entry.has_unusable_value {
                gaps.push(Gap::new(subject(), GapKind::NotPositive, false));
            }
        }
    }
    for Matched { value, point, entries } in
        matched.iter().filter(|own| own.entries.iter().any(Option::is_none))
    {
        let (own, other) =
            if entries[0].is_some() { (baseline, *value) } else { (*value, baseline) };
        let kind = GapKind::OneSided(by, other.clone());
        gaps.push(Gap::new(point.with(by, own.clone()), kind, false));
    }
    gaps
}

fn finding(matched: &Matched, [before, after]: [&Entry; 2], judged: &Judged, by: Key) -> Finding {
    let mut finding = Finding::of(matched.point.with(by, matched.value.clone()), judged);
    let value = |cost: f64| Some(if after.is_inverted { cost.recip() } else { cost });
    let baseline = judged.contrast.estimate.baseline_time();
    finding.evidence.values =
        [baseline, baseline * judged.judgement.ratio.unwrap_or(1.0)].map(value);
    finding.evidence.has_other_transport = before.travels_apart_from(after);
    finding.caveats = before.conditions.caveats(
        &after.conditions,
        by,
        judged.contrast.estimate.in_different_states,
    );
    finding
}

/// Compares the results in `runs`. It is an error if there is nothing to compare.
pub fn compare(
    data: &dyn Dataset,
    runs: &[Rc<Run>],
    options: &CompareOptions,
) -> Result<Comparison> {
    let CompareOptions { by, ref baseline, ref metric, margin, ref ignore } = *options;
    let mut sides = Sides::default();
    for run in runs {
        for group in data.groups(run, Detail::needed_for(metric))? {
            sides.add(&group, by, ignore, metric).conditions.add(&group, data)?;
        }
    }
    let (matched, is_sequential) =
        (sides.matched(by, baseline), matches!(runs, [only] if only.adaptive.is_some()));
    let (verdicts, gaps) =
        (judge(&matched, margin, is_sequential), gaps(&sides, &matched, by, baseline));
    // If failures may be why no point has times on both sides, those are reported instead of an error.
    let has_failures = gaps.iter().any(|gap| gap.status().is_some_and(Status::failed));
    let has_sides = sides.entries.len() > 1 && sides.entries.contains_key(baseline);
    if !has_sides || (verdicts.points.is_empty() && !has_failures) {
        bail!(nothing_to_compare(&sides, by, baseline));
    }
    let entries = |index: usize| matched[index].entries.map(|entry| entry.expect("it was judged"));
    let points = verdicts
        .points
        .iter()
        .map(|(&(_, index), judged)| finding(&matched[index], entries(index), judged, by));
    let (against, metric) = (Against::Baseline(by, baseline.clone()), metric.clone());
    let mut findings =
        Findings { against, metric, margin, overall: Vec::new(), points: points.collect(), gaps };
    for (&value, judged) in &verdicts.overall {
        let mut overall = Finding::of(Parameters::from_iter([(by, value.clone())]), judged);
        let own =
            verdicts.points.keys().zip(&findings.points).filter(|(place, _)| place.0 == value);
        let pairs = own.clone().map(|(place, _)| entries(place.1)).collect_vec();
        overall.evidence.differences = differences(data, &pairs, by)?;
        for (_, point) in own {
            let is_beyond = point.judgement.is_beyond(margin);
            overall.evidence.has_other_transport |= is_beyond && point.evidence.has_other_transport;
            // States that differ by chance matter only where they may have made the verdict.
            let matters = pairs.len() == 1 || point.judgement.verdict <= Verdict::Faster;
            let caveats = point
                .caveats
                .iter()
                .filter(|&caveat| matters || *caveat != Caveat::DifferentStates);
            caveats.for_each(|caveat| caveat.add_to(&mut overall.caveats));
        }
        findings.overall.push(overall);
    }
    if findings.points.is_empty() && !findings.has_failed() {
        findings.gaps.push(Gap::general(GapKind::NothingJudged, true));
    }
    let counts_runs =
        verdicts.points.keys().flat_map(|place| entries(place.1)).any(Entry::counts_runs);
    Ok(Comparison { by, baseline: baseline.clone(), findings, counts_runs, is_sequential })
}

fn nothing_to_compare(sides: &Sides, by: Key, baseline: &Value) -> NothingToCompare {
    let (values, advice) = (sides.entries.keys().take(20).join(", "), "--run chooses other runs");
    let Some(baselines) = sides.entries.get(baseline) else {
        return NothingToCompare(format!(
            "no row has {by}={baseline} (there is: {values}); {advice}"
        ));
    };
    let candidates =
        sides.entries.iter().filter(|side| side.0 != baseline).flat_map(|side| side.1.keys());
    let is_apart = |&key: &Key| {
        let theirs = BTreeSet::from_iter(baselines.keys().map(|point| point.get(key)));
        !candidates.clone().any(|point| theirs.contains(point.get(key)))
    };
    let keys =
        BTreeSet::from_iter(candidates.clone().chain(baselines.keys()).flat_map(Keyed::keys));
    let unmeasured = format!("no point was measured for both {by}={baseline} and another value");
    NothingToCompare(match keys.into_iter().filter(is_apart).join(",") {
        _ if sides.entries.len() == 1 => format!("every row has {by}={baseline}; {advice}"),
        names if names.is_empty() => unmeasured,
        names => {
            format!("{unmeasured}; the sides differ in {names}, which `--ignore {names}` allows")
        }
    })
}

impl Comparison {
    /// The estimated number of repeats that would settle half of the inconclusive points, and the
    /// number that would settle all of them.
    pub fn repeats_needed(&self) -> Option<[usize; 2]> {
        let needed = self.findings.points.iter().filter_map(|point| point.evidence.units_needed);
        let needed = needed.sorted().collect_vec();
        let all = *needed.last()?;
        Some([needed[(needed.len() - 1) / 2], all])
    }

    /// Of the candidates that are faster, the one that gains most over all its points. One that fails, or
    /// exchanges nothing, is no choice.
    pub fn best(&self) -> Option<&Finding> {
        let fails = |own: &Finding| {
            self.findings.failures().any(|gap| gap.subject.get(self.by) == own.subject.get(self.by))
        };
        let is_choice = |own: &&Finding| {
            own.judgement.verdict == Verdict::Faster && !own.subject.is_copy() && !fails(own)
        };
        self.findings
            .overall
            .iter()
            .filter(is_choice)
            .min_by(|a, b| a.total_log_ratio().total_cmp(&b.total_log_ratio()))
    }
}
