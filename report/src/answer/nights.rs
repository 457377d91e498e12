//! Sentences on what has become slower than in earlier nights.

use halobench_analysis::{Cause, Check, Finding, Shift};
use halobench_model::Key;
use itertools::Itertools;

use super::phrases::{FEW, Namer, amount, percent, sentence};
use crate::cells::described;
use crate::{Cell, Tone, counted, words};

/// What is slower than in earlier nights, if anything is.
pub fn regression(Check { findings, earlier_runs, .. }: &Check, namer: &Namer) -> Option<Cell> {
    let against = match earlier_runs {
        0 => "Too slow".into(),
        _ => format!("Slower than in {}", counted(earlier_runs, "earlier run")),
    };
    let Some(worst) = Finding::worst(&findings.points) else {
        let shared = Finding::worst(&findings.overall)?;
        let (name, takes) = (words::shared_name(&shared.subject), amount(&shared.judgement));
        return Some(sentence(format!("{against}: {name} take {takes}."), Tone::Bad));
    };
    let causes = findings.points.iter().filter_map(|point| point.cause).counts();
    let kind = |(cause, count): (&Cause, &usize)| {
        let how = match cause {
            Cause::Step => "by a sudden step",
            Cause::Drift => "by a slow drift",
            Cause::Expect => "beyond a fixed limit",
        };
        if causes.len() == 1 { how.into() } else { format!("{count} {how}") }
    };
    let kinds = causes.iter().sorted().map(kind).join(", ");
    let breach = worst.evidence.breaches.first().map(words::breach);
    let how = breach.unwrap_or_else(|| format!("it takes {}", amount(&worst.judgement)));
    let (count, all) = (causes.values().sum::<usize>(), counted(findings.points.len(), "point"));
    let place = namer.name(&worst.subject, Key::Run);
    Some(sentence(
        format!("{against}: {count} of {all}, {kinds}. The worst is {place}: {how}."),
        Tone::Bad,
    ))
}

/// Says that nothing is newly slower, if anything could be judged.
pub fn steadiness(Check { findings, earlier_runs, .. }: &Check) -> Option<Cell> {
    let ending = match findings.failures().count() {
        0 if findings.has_failed() => String::new(),
        0 => ", so `halobench check`, which looks no further back, passes".into(),
        count => format!(", but {} no longer pass", counted(count, "case")),
    };
    let text = format!(
        "No point is newly slower than in the last {}{ending}.",
        counted(earlier_runs, "run")
    );
    (!findings.is_slower() && findings.points.iter().any(Finding::is_judged))
        .then(|| Cell::text(text))
}

/// The lasting steps up that concern the most points. `check` passes them once they have aged.
pub fn steps(Check { findings, change_points, .. }: &Check, namer: &Namer) -> Vec<Cell> {
    let is_large = |shift: &&Shift| shift.ratio > 1.0 + findings.margin;
    let weight = |shift: &&Shift| -(shift.points.len() as f64 * shift.ratio.ln() * 1e3) as i64;
    let say = |shift: &Shift| {
        let change = shift.differences.first().map(|one| {
            format!(", when `{}` changed from {:.60} to {:.60}", one.name, one.before, one.after)
        });
        let own = shift.points.iter().map(|&index| &findings.points[index]).collect_vec();
        let is_common = |key: &Key| own.iter().map(|one| one.subject.get(*key)).all_equal();
        let keys = namer.0.iter().copied().filter(is_common).chain([Key::Mpi]).unique();
        let is_undone = |later: &Shift| {
            let is_shared = later.points.iter().any(|point| shift.points.contains(point));
            later.ratio < 1.0 && later.started > shift.started && is_shared
        };
        let lasted = " That has lasted, and now counts as their usual time.";
        let (noun, since) = match () {
            () if own.iter().any(|one| one.is_slower()) => ("point", ""),
            () if change_points.iter().any(is_undone) => {
                ("point", " A later step made some or all of them faster again.")
            }
            () => (if findings.is_slower() { "other point" } else { "point" }, lasted),
        };
        let (count, name) =
            (counted(own.len(), noun), described(&own[0].subject, &keys.collect_vec()));
        let (day, step, change) =
            (&shift.started, percent(shift.ratio - 1.0), change.unwrap_or_default());
        format!("On {day:.10}, {count} ({name}) became {step} slower in one step{change}.{since}")
    };
    let shifts = change_points.iter().filter(is_large).sorted_by_key(weight).collect_vec();
    // A step far smaller than the largest is left to the table.
    let is_major = |shift: &&&Shift| 3 * weight(shift) <= weight(&shifts[0]);
    let major = shifts.iter().filter(is_major).take(FEW - 1);
    major.map(|shift| sentence(say(shift), Tone::Bad)).collect()
}
