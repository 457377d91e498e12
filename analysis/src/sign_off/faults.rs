//! Sorts the points that failed or were skipped by what they say about a candidate.

use std::collections::{HashMap, HashSet};

use halobench_dataset::Group;
use halobench_model::{Parameters, Status, Value};
use itertools::Itertools;

use super::on_either_side;
use crate::{Comparison, Gap, GapKind};

#[derive(Default)]
pub struct Faults {
    /// The candidate fails on these, and the baseline did not, or not in that way, or not every time.
    pub new: Vec<Gap>,
    pub shared: Vec<Gap>,
    pub mended: Vec<Gap>,
    /// The baseline has measured these, and the candidate has not.
    pub lost: Vec<Gap>,
    /// These have no verdict, because the baseline did not measure them and one side skipped them.
    pub skipped: Vec<Gap>,
}

/// A signature for telling whether two failures are alike: the status, and for wrong data the words of the
/// reason. The reason's first clause (when it was noticed) and its numbers (where) are left out.
fn manner(gap: &Gap) -> (Option<Status>, Vec<&str>) {
    let GapKind::Unmeasured { status: Status::Wrong, reason } = &gap.kind else {
        return (gap.status(), Vec::new());
    };
    let words = reason.split(", ").skip(1).flat_map(str::split_whitespace);
    (gap.status(), words.filter(|word| !word.contains(|own: char| own.is_ascii_digit())).collect())
}

impl Faults {
    /// `sides` has the groups of the baseline, and those of `candidate`.
    pub(super) fn of(comparison: &Comparison, candidate: &Value, sides: [&[&Group]; 2]) -> Self {
        let Comparison { by, baseline, findings, .. } = comparison;
        let point = |subject: &Parameters| on_either_side(subject, *by);
        let [was_measured, is_measured] = sides.map(|groups| {
            HashSet::<_>::from_iter(
                groups
                    .iter()
                    .filter(|group| group.is_measured())
                    .map(|group| point(&group.identity())),
            )
        });
        let [old, own] = [baseline, candidate].map(|side| {
            findings
                .gaps
                .iter()
                .filter(|gap| gap.subject.get(*by) == side && gap.status().is_some())
                .collect_vec()
        });
        let mut earlier =
            HashMap::<_, _>::from_iter(old.iter().map(|&gap| (point(&gap.subject), gap)));
        let mut faults = Self::default();
        for gap in own {
            let place = point(&gap.subject);
            let is_lost = was_measured.contains(&place) && !is_measured.contains(&place);
            let is_old = earlier.remove(&place).is_some_and(|before| manner(before) == manner(gap));
            match gap.status() {
                Some(Status::Skipped) if is_lost => &mut faults.lost,
                Some(Status::Skipped) if is_measured.contains(&place) => continue,
                Some(Status::Skipped) => &mut faults.skipped,
                _ if is_old && !is_lost => &mut faults.shared,
                _ => &mut faults.new,
            }
            .push(gap.clone());
        }
        for gap in old.into_iter().filter(|gap| earlier.contains_key(&point(&gap.subject))) {
            match gap.status() {
                Some(Status::Skipped) => faults.skipped.push(gap.clone()),
                _ => faults
                    .mended
                    .extend(is_measured.contains(&point(&gap.subject)).then(|| gap.clone())),
            }
        }
        let is_absent =
            |gap: &&Gap| matches!(&gap.kind, GapKind::OneSided(_, lacking) if lacking == candidate);
        faults.lost.extend(findings.gaps.iter().filter(is_absent).cloned());
        faults
    }
}
