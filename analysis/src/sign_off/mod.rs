//! Whether a candidate can safely replace the baseline. That sums up a comparison's findings by
//! family, and says what they do not cover.

mod faults;

use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Dataset, Detail, Group, IGNORED_SETTINGS, LIBRARY, Provenance, Run};
use halobench_model::{Backend, Family, Key, KeyValue, Parameters, Value};
use indexmap::IndexMap;
use itertools::Itertools;

pub use faults::Faults;

use crate::{Comparison, Finding, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    NotSafe,
    NotYetKnown,
    Safe,
}

/// Something that an application may need, and that no compared point covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untested {
    SecondNode,
    MoreThanTwoRanks,
    Gpus,
    Family(Family),
    FileIo,
}

/// The points of one family that have one verdict.
#[derive(Clone, Debug)]
pub struct FamilyPoints {
    pub family: Family,
    pub verdict: Verdict,
    /// The furthest from the baseline comes first.
    pub points: Vec<Finding>,
}

pub struct SignOff {
    pub candidate: Value,
    pub decision: Decision,
    /// The baseline's library and the candidate's, where they are known.
    pub libraries: [Option<String>; 2],
    /// The furthest from the baseline comes first. A point that is shown to be no slower than the
    /// margin allows counts as `same`, unless it is `faster`.
    pub families: Vec<FamilyPoints>,
    /// The verdict on all points together.
    pub overall: Option<Finding>,
    pub faults: Faults,
    /// The candidate's settings that have no effect, each with the reason.
    pub stale_settings: BTreeSet<String>,
    pub untested: Vec<Untested>,
}

impl FamilyPoints {
    /// Splits the points by `name`. The part with the point furthest from the baseline comes first.
    pub fn parted_by<N: Eq + Hash>(&self, name: impl Fn(&Parameters) -> N) -> IndexMap<N, Self> {
        let mut parts = IndexMap::<N, Self>::new();
        for point in &self.points {
            let empty = || Self { points: Vec::new(), ..*self };
            parts.entry(name(&point.subject)).or_insert_with(empty).points.push(point.clone());
        }
        parts
    }

    fn log_ratio(point: &Finding) -> f64 {
        point.judgement.ratio.unwrap_or(1.0).ln()
    }

    /// The least of the points' ratios, their geometric mean, and the greatest.
    pub fn ratios(&self) -> [f64; 3] {
        let logs = self.points.iter().map(Self::log_ratio).sorted_by(f64::total_cmp).collect_vec();
        [logs[0], logs.iter().sum::<f64>() / logs.len() as f64, logs[logs.len() - 1]].map(f64::exp)
    }
}

fn families<'a>(points: impl Iterator<Item = &'a Finding>, margin: f64) -> Vec<FamilyPoints> {
    let distance = |point: &Finding| FamilyPoints::log_ratio(point).abs();
    let place = |point: &&Finding| {
        let is_cleared = point.evidence.ratio_at_most.is_some_and(|most| most <= 1.0 + margin);
        let verdict = match point.judgement.verdict {
            Verdict::Slower => Verdict::Slower,
            _ if !is_cleared => Verdict::Inconclusive,
            Verdict::Faster => Verdict::Faster,
            Verdict::Same | Verdict::Inconclusive => Verdict::Same,
        };
        (point.subject.family(), verdict)
    };
    let groups =
        points.sorted_by(|a, b| distance(b).total_cmp(&distance(a))).into_group_map_by(place);
    let groups = groups
        .into_iter()
        .sorted_by(|a, b| distance(b.1[0]).total_cmp(&distance(a.1[0])).then(a.0.cmp(&b.0)));
    groups
        .map(|((family, verdict), own)| FamilyPoints {
            family,
            verdict,
            points: own.into_iter().cloned().collect(),
        })
        .collect()
}

fn untested(measured: &[&Group]) -> Vec<Untested> {
    let lacks = |is_it: &dyn Fn(&Group) -> bool| !measured.iter().any(|group| is_it(group));
    let circumstances = [
        (Untested::SecondNode, lacks(&|group| group.measured().any(|row| row.nodes > Some(1)))),
        (
            Untested::MoreThanTwoRanks,
            lacks(&|group| group.case.get(Key::Ranks).integer() > Some(2)),
        ),
        (
            Untested::Gpus,
            lacks(&|group| {
                ![Value::Null, Backend::Host.value()].contains(group.case.get(Key::Backend))
            }),
        ),
    ];
    let families = Family::ALL.iter().filter(|&&family| family != Family::Other);
    let families = families
        .map(|&family| (Untested::Family(family), lacks(&|group| group.case.family() == family)));
    circumstances
        .into_iter()
        .chain(families)
        .filter(|own| own.1)
        .map(|own| own.0)
        .chain([Untested::FileIo])
        .collect()
}

/// What identifies a point under the baseline and under the candidate alike.
fn on_either_side(subject: &Parameters, by: Key) -> Parameters {
    subject.without(&[by, Key::Machine])
}

impl SignOff {
    /// One sign-off for each candidate of `comparison`, which was made from `runs`. The least safe comes first.
    pub fn of_all(
        data: &dyn Dataset,
        runs: &[Rc<Run>],
        comparison: &Comparison,
    ) -> Result<Vec<Self>> {
        let (mut groups, mut is_whole) = (Vec::new(), true);
        for run in runs {
            groups.extend(data.groups(run, Detail::Times)?);
            let counts = data.status_counts(run.id)?;
            is_whole &= counts.missing == 0 && counts.launch_faults == 0;
        }
        let values = groups.iter().map(|group| group.value(comparison.by)).unique();
        let candidates = values.filter(|value| *value != comparison.baseline);
        let all: Vec<Self> = candidates
            .map(|own| Self::of(data, &groups, comparison, own, is_whole))
            .try_collect()?;
        Ok(all.into_iter().sorted_by_key(|own| own.decision).collect())
    }

    fn of(
        data: &dyn Dataset,
        groups: &[Group],
        comparison: &Comparison,
        candidate: Value,
        is_whole: bool,
    ) -> Result<Self> {
        let Comparison { by, baseline, findings, .. } = comparison;
        let side =
            |value: &Value| groups.iter().filter(|group| group.value(*by) == *value).collect_vec();
        let sides = [baseline, &candidate].map(side);
        let [before, after] = sides.each_ref().map(|own| Provenance::of(data, own.iter().copied()));
        let (before, after, faults) =
            (before?, after?, Faults::of(comparison, &candidate, [&sides[0], &sides[1]]));

        let overall = findings.overall.iter().find(|own| *own.subject.get(*by) == candidate);
        let families =
            families(overall.iter().flat_map(|own| findings.points_of(own)), findings.margin);
        let has = |verdict| families.iter().any(|own| own.verdict == verdict);
        let decision = match () {
            () if has(Verdict::Slower)
                || overall.is_some_and(Finding::is_slower)
                || !faults.new.is_empty() =>
            {
                Decision::NotSafe
            }
            () if has(Verdict::Inconclusive)
                || families.is_empty()
                || !faults.lost.is_empty()
                || !is_whole =>
            {
                Decision::NotYetKnown
            }
            () => Decision::Safe,
        };
        let point = |subject: &Parameters| on_either_side(subject, *by);
        let judged = HashSet::<_>::from_iter(
            families.iter().flat_map(|own| &own.points).map(|own| point(&own.subject)),
        );
        let measured = sides[1]
            .iter()
            .copied()
            .filter(|group| judged.contains(&point(&group.identity())))
            .collect_vec();
        Ok(Self {
            decision,
            libraries: [&before, &after]
                .map(|own| own.0.contains_key(LIBRARY).then(|| own.text(LIBRARY))),
            families,
            overall: overall.cloned(),
            faults,
            stale_settings: after.0.get(IGNORED_SETTINGS).cloned().unwrap_or_default(),
            untested: untested(&measured),
            candidate,
        })
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &FamilyPoints> + Clone {
        self.families.iter().filter(move |own| own.verdict == verdict)
    }

    pub fn points(&self, verdicts: &[Verdict]) -> impl Iterator<Item = &Finding> {
        verdicts.iter().flat_map(|&verdict| self.with_verdict(verdict)).flat_map(|own| &own.points)
    }

    /// The ratio that none of the points with these verdicts exceeds, with 95% confidence. It is `None`
    /// if one of them has too few repeats for that.
    pub fn ratio_at_most(&self, verdicts: &[Verdict]) -> Option<f64> {
        self.points(verdicts)
            .map(|point| point.evidence.ratio_at_most)
            .try_fold(0.0, |most: f64, own| Some(most.max(own?)))
    }

    /// The MPI functions whose calling points account for most of the slowdown, and whether every slower
    /// point calls them. Ties go to the function that the fewest points call, since nearly all points wait
    /// or send.
    pub fn suspect_functions(&self) -> (Vec<String>, bool) {
        const MOST: f64 = 0.6;
        let all = self
            .families
            .iter()
            .flat_map(|own| &own.points)
            .map(|point| (point, point.subject.mpi_functions()))
            .collect_vec();
        let slower = all.iter().filter(|own| own.0.is_slower()).collect_vec();
        let slowdown = |name: Option<&String>| -> f64 {
            let callers = slower.iter().filter(|own| name.is_none_or(|name| own.1.contains(name)));
            callers.map(|own| FamilyPoints::log_ratio(own.0)).sum()
        };
        let names = slower
            .iter()
            .flat_map(|own| &own.1)
            .unique()
            .filter(|&name| slowdown(Some(name)) > MOST * slowdown(None));
        let worst = names.max_set_by(|a, b| slowdown(Some(a)).total_cmp(&slowdown(Some(b))));
        let rarest = worst
            .into_iter()
            .cloned()
            .min_set_by_key(|name| all.iter().filter(|own| own.1.contains(name)).count());
        let are_all = rarest.iter().all(|name| slower.iter().all(|own| own.1.contains(name)));
        (rarest, are_all)
    }
}
