//! Sentences on what has become slower than in earlier nights.

use halobench_model::Key;
use halobench_plots::{Cell, Tone};
use halobench_results::statistics::{Cause, Verdict};
use halobench_results::{Check, Shift};
use itertools::Itertools;

use super::phrases::{FEW, Namer, amount, percent, sentence};
use crate::output::counted;
use crate::present::cells::described;
use crate::present::checks;

/// What is slower than in earlier nights, if anything is.
pub fn regression(check: &Check, namer: &Namer) -> Option<Cell> {
    let slower = check
        .points
        .iter()
        .filter(|point| point.judgement.verdict == Verdict::Slower)
        .collect_vec();
    let nights = counted(check.earlier_runs, "earlier run");
    let Some(worst) = slower.iter().max_by(|a, b| {
        a.judgement.ratio.partial_cmp(&b.judgement.ratio).unwrap_or(std::cmp::Ordering::Equal)
    }) else {
        let shared = check.overall.iter().find(|shared| shared.cause.is_some())?;
        let text = format!(
            "Slower than in {nights}: {} take {}.",
            checks::shared_name(shared),
            amount(&shared.judgement)
        );
        return Some(sentence(text, Tone::Bad));
    };
    let kinds = [
        (Cause::Step, "by a sudden step"),
        (Cause::Drift, "by a slow drift"),
        (Cause::Expect, "beyond a fixed limit"),
    ];
    let count = |cause| slower.iter().filter(|point| point.cause == Some(cause)).count();
    let kind = |(cause, words): (Cause, &str)| match count(cause) {
        0 => None,
        all if all == slower.len() => Some(words.to_owned()),
        some => Some(format!("{some} {words}")),
    };
    let (kinds, place) =
        (kinds.into_iter().filter_map(kind).join(", "), namer.name(&worst.point, Key::Run));
    let how = worst
        .broken_limits
        .first()
        .cloned()
        .unwrap_or_else(|| format!("it takes {}", amount(&worst.judgement)));
    let against =
        if check.earlier_runs > 0 { format!("Slower than in {nights}") } else { "Too slow".into() };
    Some(sentence(
        format!(
            "{against}: {} of {}, {kinds}. The worst is {place}: {how}.",
            slower.len(),
            counted(check.points.len(), "point")
        ),
        Tone::Bad,
    ))
}

/// The lasting steps up that concern the most points. `check` passes them once they have aged.
pub fn steps(check: &Check, namer: &Namer) -> Vec<Cell> {
    let is_large = |shift: &&Shift| shift.ratio > 1.0 + check.margin;
    let weight = |shift: &&Shift| -(shift.points.len() as f64 * shift.ratio.ln() * 1e3) as i64;
    let say = |shift: &Shift| {
        let change = shift.differences.first().map(|one| {
            format!(", when `{}` changed from {:.60} to {:.60}", one.name, one.before, one.after)
        });
        let own = shift.points.iter().map(|&index| &check.points[index]).collect_vec();
        let is_common = |key: &Key| own.iter().map(|one| one.point.get(*key)).all_equal();
        let keys = namer.0.iter().copied().filter(is_common).chain([Key::Mpi]).unique();
        let is_undone = |later: &Shift| {
            later.ratio < 1.0
                && later.started > shift.started
                && later.points.iter().any(|point| shift.points.contains(point))
        };
        let (other, since) = match () {
            () if own.iter().any(|one| one.judgement.verdict == Verdict::Slower) => ("", ""),
            () if check.change_points.iter().any(is_undone) => {
                ("", " A later step made some or all of them faster again.")
            }
            () => (
                if check.is_slower() { "other " } else { "" },
                " That has lasted, and now counts as their usual time.",
            ),
        };
        sentence(
            format!(
                "On {:.10}, {} ({}) became {} slower in one step{}.{since}",
                shift.started,
                counted(own.len(), &format!("{other}point")),
                described(&own[0].point, &keys.collect_vec()),
                percent(shift.ratio - 1.0),
                change.unwrap_or_default()
            ),
            Tone::Bad,
        )
    };
    let shifts = check.change_points.iter().filter(is_large).sorted_by_key(weight).collect_vec();
    // A step far smaller than the largest is left to the table.
    let is_major = |shift: &&&Shift| 3 * weight(shift) <= weight(&shifts[0]);
    shifts.iter().filter(is_major).take(FEW - 1).map(|shift| say(shift)).collect()
}
