//! Sentences on what has changed since earlier nights.

use halobench_analysis::{Change, Check, Finding, GapKind, Shift};
use halobench_model::Key;
use itertools::Itertools;

use super::phrases::{FEW, Namer, amount, percent, sentence};
use crate::checks::absences;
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
    let kind = |(&cause, count): (_, &usize)| match causes.len() {
        1 => words::cause(cause).into(),
        _ => format!("{count} {}", words::cause(cause)),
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

/// Since when the most points have had such a `change`, and what else changed that night.
pub fn onsets(Check { onsets, .. }: &Check, change: Change) -> impl Iterator<Item = Cell> {
    let own = onsets.iter().filter(move |onset| onset.change == change).take(FEW - 1);
    own.map(|onset| sentence(words::onset(onset) + ".", words::onset_tone(onset)))
}

/// What `check` would fail on although this run did not measure it.
pub fn missing(Check { findings, .. }: &Check) -> impl Iterator<Item = Cell> {
    let renamed =
        findings.gaps.iter().filter(|gap| matches!(gap.kind, GapKind::ChangingMachine { .. }));
    let all = absences(findings.missing()).take(FEW - 1).chain(renamed.map(words::gap));
    all.map(|text| sentence(text + ".", Tone::Bad))
}

/// Says that nothing is slower, if anything could be judged.
pub fn steadiness(Check { findings, earlier_runs, .. }: &Check) -> Option<Cell> {
    let ending = match findings.failures().count() {
        0 if findings.has_failed() => String::new(),
        0 => ", so `halobench check` passes".into(),
        count => format!(", but it fails on {}", counted(count, "case")),
    };
    let pending = words::pending(findings).map(|text| format!(" {text}")).unwrap_or_default();
    let text = format!(
        "No point is shown to be slower than in {}{ending}.{pending}",
        counted(earlier_runs, "earlier run")
    );
    (!findings.is_slower() && findings.points.iter().any(Finding::is_judged))
        .then(|| Cell::text(text))
}

/// The latest lasting gain that is no longer new, and came with a change of the setup.
pub fn gain(Check { findings, change_points, onsets, .. }: &Check) -> Option<Cell> {
    let is_gain = |shift: &&Shift| shift.ratio * (1.0 + findings.margin) < 1.0;
    let shift =
        change_points.iter().filter(is_gain).rfind(|shift| !shift.differences.is_empty())?;
    let (points, less) = (counted(shift.points.len(), "point"), percent(1.0 - shift.ratio));
    let (day, mpi, change) = (&shift.started, &shift.mpi, words::changes(&shift.differences));
    let text =
        format!("On {day:.10}, {points} of {mpi} began to take {less} less time, when {change}.");
    onsets.iter().all(|onset| onset.change != Change::Faster).then(|| sentence(text, Tone::Good))
}
