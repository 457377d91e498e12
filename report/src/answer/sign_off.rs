//! Sentences on whether a candidate can safely replace the baseline.

use halobench_analysis::{
    Comparison, Decision, FamilyPoints, Faults, Gap, SignOff, Untested, Verdict,
};
use halobench_model::{Family, Key, Status};
use itertools::Itertools;

use super::phrases::{FEW, amount, few, sentence};
use super::sides::explanation;
use crate::cells::side_name;
use crate::families::{operation, operations_of, sizes, subjects};
use crate::{Cell, Tone, counted, words};

fn count(sign_off: &SignOff, verdicts: &[Verdict]) -> usize {
    sign_off.points(verdicts).count()
}

fn are(count: usize) -> &'static str {
    if count == 1 { "is" } else { "are" }
}

fn headline(sign_off: &SignOff, Comparison { by, baseline, findings, .. }: &Comparison) -> Cell {
    let [from, to] = [(baseline, 0), (&sign_off.candidate, 1)].map(|(value, side)| {
        let library = sign_off.libraries[side].iter().map(|library| format!(" ({library})"));
        side_name(*by, value) + &String::from_iter(library)
    });
    let (all, margin) =
        (counted(count(sign_off, &Verdict::ALL), "point"), words::margin(findings.margin));
    let [slower, open] =
        [Verdict::Slower, Verdict::Inconclusive].map(|verdict| count(sign_off, &[verdict]));
    match sign_off.decision {
        Decision::NotSafe => {
            let failing = sign_off.faults.new.len();
            let reasons = [
                (slower > 0).then(|| format!("{slower} of {all} {} slower", are(slower))),
                (failing > 0)
                    .then(|| format!("it has a new fault in {}", counted(failing, "case"))),
            ];
            let reasons = reasons.into_iter().flatten().join(", and ");
            let on_average = sign_off
                .overall
                .iter()
                .map(|own| format!("it takes {} on average", amount(&own.judgement)));
            let reason = if reasons.is_empty() { on_average.collect() } else { reasons };
            sentence(format!("Not safe to move from {from} to {to}: {reason}."), Tone::Bad)
        }
        Decision::NotYetKnown => {
            let reason = match (open, sign_off.faults.lost.len()) {
                (0, 0) => "the run is incomplete".into(),
                (0, lost) => format!("it did not run {}", counted(lost, "case")),
                _ => format!("{open} of {all} {} not settled", are(open)),
            };
            Cell::text(format!(
                "Not yet known whether to move from {from} to {to}: nothing is shown to be slower, but {reason}."
            ))
        }
        Decision::Safe => {
            let text = format!(
                "Safe to move from {from} to {to}: none of {all} is more than {margin} slower"
            );
            match sign_off.faults.shared.is_empty() {
                true => sentence(format!("{text}."), Tone::Good),
                false => Cell::text(format!("{text}, and its only faults are old ones.")),
            }
        }
    }
}

/// Such as `blocking collectives (bcast, gather at 8 B to 2 KiB), up to 2.1 times as long`.
fn change(own: &FamilyPoints) -> String {
    let [least, _, most] = own.ratios();
    let extent = match own.verdict {
        Verdict::Faster => format!("{:.1} times as fast", least.recip()),
        _ => format!("{most:.1} times as long"),
    };
    let up_to = if own.points.len() > 1 { "up to " } else { "" };
    let names = subjects(own).map(|point| match own.family {
        Family::Persistent => point.get(Key::Op).to_string(),
        _ => operation(point),
    });
    let at = sizes(subjects(own)).map(|sizes| format!(" at {sizes}")).unwrap_or_default();
    format!("{} ({}{at}), {up_to}{extent}", own.family, words::some_of(names, FEW, ", "))
}

fn suspects(sign_off: &SignOff) -> String {
    match sign_off.suspect_functions() {
        (names, _) if names.is_empty() => String::new(),
        (names, true) => format!(" Every slower point calls {}.", names.join(" and ")),
        (names, false) => {
            format!(" Most of the slowdown is at points that call {}.", names.join(" and "))
        }
    }
}

fn changes(sign_off: &SignOff, verdict: Verdict, title: &str) -> Option<Cell> {
    let list = sign_off.with_verdict(verdict).map(change).join("; ");
    let shared = if verdict == Verdict::Slower { suspects(sign_off) } else { String::new() };
    (!list.is_empty()).then(|| sentence(format!("{title}: {list}.{shared}"), words::tone(verdict)))
}

fn faults(title: &str, gaps: &[Gap], tone: Tone) -> Option<Cell> {
    let kinds = [
        (Status::Wrong, "wrong data from"),
        (Status::Crashed, "a crash in"),
        (Status::Timeout, "a hang in"),
    ];
    let of_kind = |(status, words): (Status, &str)| {
        let own = gaps.iter().filter(|gap| gap.status() == Some(status)).cloned().collect_vec();
        (!own.is_empty()).then(|| format!("{words} {}", operations_of(&own)))
    };
    (!gaps.is_empty()).then(|| {
        sentence(format!("{title}: {}.", kinds.into_iter().filter_map(of_kind).join("; ")), tone)
    })
}

fn bounds(sign_off: &SignOff) -> Option<Cell> {
    let more_than =
        |ratio: f64| format!("more than {:.0}% slower", (100.0 * (ratio - 1.0)).ceil().max(1.0));
    let (cleared, unsettled) = ([Verdict::Same, Verdict::Faster], [Verdict::Inconclusive]);
    let (settled, open) = (count(sign_off, &cleared), count(sign_off, &unsettled));
    let other = if sign_off.with_verdict(Verdict::Slower).next().is_some() { "other " } else { "" };
    let of_settled = sign_off.ratio_at_most(&cleared).filter(|_| settled > 0).map(|most| {
        format!(
            "Of the {} that settled, nothing is {}.",
            counted(settled, &format!("{other}point")),
            more_than(most)
        )
    });
    let of_open = (open > 0).then(|| {
        let limit = sign_off
            .ratio_at_most(&unsettled)
            .map(|most| format!(", though nothing there is {}", more_than(most)));
        format!(
            "{} did not settle{}; a larger `budget` settles more.",
            counted(open, "point"),
            limit.unwrap_or_default()
        )
    });
    Some(of_settled.into_iter().chain(of_open).join(" "))
        .filter(|text| !text.is_empty())
        .map(Cell::text)
}

fn untested(sign_off: &SignOff) -> Cell {
    let name = |own: &Untested| match own {
        Untested::SecondNode => "a second node".into(),
        Untested::MoreThanTwoRanks => "more than two ranks".into(),
        Untested::Gpus => "GPUs".into(),
        Untested::Family(family) => family.to_string(),
        Untested::FileIo => "MPI-IO".into(),
    };
    let skipped = (!sign_off.faults.skipped.is_empty()).then(|| {
        format!(
            "; and what was skipped under either library ({})",
            operations_of(&sign_off.faults.skipped)
        )
    });
    Cell::text(format!(
        "Not tested: {}{}.",
        sign_off.untested.iter().map(name).join(", "),
        skipped.unwrap_or_default()
    ))
}

/// The first is the decision, and the rest come in the order in which they bear on it.
pub fn sentences(sign_off: &SignOff, comparison: &Comparison) -> Vec<Cell> {
    let SignOff { faults: Faults { new, shared, mended, lost, .. }, stale_settings, .. } = sign_off;
    let has_changed = count(sign_off, &[Verdict::Slower, Verdict::Faster]) > 0;
    let lost = lost.first().map(|first| {
        sentence(
            format!("No longer runs: {} ({}).", operations_of(lost), words::gap(first)),
            Tone::Bad,
        )
    });
    let stale = (!stale_settings.is_empty()).then(|| {
        sentence(format!("Stale settings: {}.", few(stale_settings.iter().cloned())), Tone::Bad)
    });
    let all = [
        Some(headline(sign_off, comparison)),
        faults("New faults", new, Tone::Bad),
        changes(sign_off, Verdict::Slower, "Slower"),
        sign_off.overall.as_ref().and_then(|own| explanation(own, has_changed)),
        lost,
        stale,
        changes(sign_off, Verdict::Faster, "Faster"),
        faults("Known faults of both", shared, Tone::Plain),
        bounds(sign_off),
        Some(untested(sign_off)),
        faults("Mended", mended, Tone::Good),
    ];
    all.into_iter().flatten().collect()
}
