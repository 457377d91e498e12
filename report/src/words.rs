//! The words for the typed parts of a finding, which every format shares.

use std::fmt::Display;

use halobench_analysis::{
    Against, Breach, Cause, Caveat, Change, Finding, Findings, Gap, GapKind, Judgement, Onset,
    Rename, Side, Verdict,
};
use halobench_dataset::Difference;
use halobench_model::{Key, Parameters, Value};
use halobench_plots::{Tone, significant};
use itertools::Itertools;

/// A count with its noun in the singular or plural, such as `1 case` or `3 cases`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let ending = match count.to_string().as_str() {
        "1" => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The first `most` of `names`, and the number of the others.
pub fn some_of(names: impl Iterator<Item = String>, most: usize, separator: &str) -> String {
    let names = names.unique().collect_vec();
    let more = (names.len() > most).then(|| format!("and {} more", names.len() - most));
    names.into_iter().take(most).chain(more).join(separator)
}

/// The start of a reason, which says what went wrong. Details and advice follow it.
pub fn first_clause(reason: &str) -> &str {
    reason.split([';', ':']).next().unwrap_or_default()
}

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Slower => Tone::Bad,
        Verdict::Faster => Tone::Good,
        Verdict::Same => Tone::Plain,
        Verdict::Inconclusive => Tone::Faint,
    }
}

/// A margin in percent, such as `2.5%`.
pub fn margin(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 1e2)
}

/// A share in percent, with one decimal where it is small.
pub fn share(part: f64) -> String {
    format!("{:.*}%", usize::from(part < 0.095), 100.0 * part)
}

/// Times from this many microseconds on are long, and printed in ms or s.
pub const LONG_US: f64 = 1e4;

/// Such as `12.5 µs`, `12.5 ms` or `12.5 s`.
pub fn duration(time_us: f64, digits: i32) -> String {
    let (unit, name) = [(1e6, 1e6, "s"), (LONG_US, 1e3, "ms")]
        .into_iter()
        .find(|own| time_us >= own.0)
        .map_or((1.0, "µs"), |own| (own.1, own.2));
    format!("{} {name}", significant(time_us / unit, digits))
}

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Step => "by a step",
        Cause::Drift => "by a drift",
        Cause::Tail => "by iterations that stall (tail)",
        Cause::Erratic => "by some slow launches or nights (erratic)",
        Cause::Expect => "beyond a fixed limit",
    }
}

pub fn change(Difference { name, before, after }: &Difference) -> String {
    let [before, after] = [before, after].map(|value| console::truncate_str(value, 60, "..."));
    format!("`{name}` changed from {before} to {after}")
}

/// Names the first of `differences`, of which there is at least one.
pub fn changes(differences: &[Difference]) -> String {
    let more = (differences.len() > 1)
        .then(|| format!(", with {}", counted(differences.len() - 1, "other change")));
    change(&differences[0]) + &more.unwrap_or_default()
}

pub fn onset(Onset { change, run, started, mpi, points, differences }: &Onset) -> String {
    let (points, have) = (counted(points, "point"), if *points == 1 { "has" } else { "have" });
    let when = match differences.is_empty() {
        true => "when nothing changed in the recorded setup".into(),
        false => format!("when {}", changes(differences)),
    };
    format!("{points} of {mpi} {have} been {change} since run {run} of {started:.10}, {when}")
}

pub fn onset_tone(onset: &Onset) -> Tone {
    if onset.change == Change::Faster { Tone::Good } else { Tone::Bad }
}

pub fn pending(findings: &Findings) -> Option<String> {
    let what = match findings.points.iter().filter(|point| point.is_pending).count() {
        0 => shared_name(&findings.overall.iter().find(|own| own.is_pending)?.subject),
        count => counted(count, "point"),
    };
    Some(format!(
        "Pending: {what} took longer, in a way that may pass by itself. The next nights decide."
    ))
}

/// Such as `2 slower, 5 same`.
pub fn verdict_counts<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let verdicts = findings.into_iter().map(|finding| finding.judgement.verdict).sorted();
    verdicts.dedup_with_count().map(|(count, verdict)| format!("{count} {verdict}")).join(", ")
}

/// Two decimals, or as many as a small ratio needs to show two digits.
pub fn ratio_decimals(ratio: f64) -> usize {
    (1.0 - ratio.log10().floor()).clamp(2.0, 9.0) as usize
}

/// A ratio with its confidence interval, such as `1.23 (1.10 to 1.38)`.
pub fn ratio(Judgement { ratio, low, high, .. }: &Judgement) -> String {
    let digits = ratio_decimals(ratio.unwrap_or(1.0));
    let interval =
        low.zip(*high).map(|(low, high)| format!(" ({low:.digits$} to {high:.digits$})"));
    ratio.map(|ratio| format!("{ratio:.digits$}")).into_iter().chain(interval).collect()
}

/// Such as `method=packed route=staged`.
pub fn named(point: &Parameters) -> String {
    point.iter().map(|(key, value)| format!("{key}={value}")).join(" ")
}

/// The name of an overall finding of `check`, such as `the points of openmpi on lumi together`.
pub fn shared_name(subject: &Parameters) -> String {
    let mpi = Some(subject.get(Key::Mpi)).filter(|mpi| **mpi != Value::Null);
    let of_mpi = mpi.map(|mpi| format!(" of {mpi}")).unwrap_or_default();
    if let suite @ Value::Text(_) = subject.get(Key::Suite) {
        return format!(
            "the weighted calls of {suite} under {} on {}",
            subject.get(Key::Mpi),
            subject.get(Key::Machine)
        );
    }
    format!("the points{of_mpi} on {} together", subject.get(Key::Machine))
}

pub fn caveat(caveat: &Caveat, against: &Against) -> String {
    let name = |side: &Side| match (side, against) {
        (Side::Baseline, Against::Baseline(..)) => "baseline",
        (Side::Candidate, Against::Baseline(..)) => "candidate",
        (Side::Both, Against::Baseline(..)) => "both sides",
        (Side::Baseline, Against::History) => "earlier runs",
        (Side::Candidate, Against::History) => "this run",
        (Side::Both, Against::History) => "earlier runs and this run",
    };
    match caveat {
        Caveat::Disturbed(side, cause) => format!("{}: {cause}", name(side)),
        Caveat::MeanOverRanks(side) => {
            let rest =
                "the time is a mean over the ranks, and the other side's is the slowest rank's";
            format!("{}: {rest}", name(side))
        }
        Caveat::DifferentValues(key, sides) => {
            let spelled = |value: &Value| value.integer().map_or("unset".into(), |n| n.to_string());
            let [before, after] =
                sides.each_ref().map(|side| side.iter().map(spelled).join(" or "));
            format!("different {key}: {before} against {after}")
        }
        Caveat::DifferentMcaFiles => "different MCA parameter files".into(),
        Caveat::DifferentStates => {
            "different states of the machine, whose cores were not equally far apart".into()
        }
    }
}

pub fn caveats(finding: &Finding, against: &Against) -> Option<String> {
    finding.caveats.iter().map(|own| caveat(own, against)).reduce(|a, b| format!("{a}; {b}"))
}

pub fn breach(Breach { metric, value, limit }: &Breach) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(*value);
    let side = if value > limit { "above the max" } else { "below the min" };
    format!("{metric} is {rounded}, {side} of {limit}")
}

pub fn gap(gap: &Gap) -> String {
    match &gap.kind {
        GapKind::Unmeasured { reason, .. } => reason.clone(),
        GapKind::NotPositive => "a value is not positive, and so has no ratio".into(),
        GapKind::OneSided(key, value) => format!("{key}={value} lacks this point"),
        GapKind::Absent(rename) => {
            let spelled = |value: &Value| {
                if *value == Value::Null { "none".into() } else { value.to_string() }
            };
            let rename = rename.as_ref().map(|Rename { key, from, to }| {
                format!("; probably `{key}` went from {} to {}", spelled(from), spelled(to))
            });
            format!(
                "last measured on {:.10}{}",
                gap.last_passed.as_deref().unwrap_or_default(),
                rename.unwrap_or_default()
            )
        }
        GapKind::Stale { last, usual_days } => {
            let (suite, machine, day) = (&last.suite, &last.machine, last.day());
            let usual = if usual_days.round() == 1.0 {
                "every day".into()
            } else {
                format!("every {usual_days:.0} days")
            };
            format!(
                "Stale: {suite} has not run on {machine} since {day}, though it used to run {usual}"
            )
        }
        GapKind::ChangingMachine { suite, names } => {
            let names = some_of(names.iter().cloned(), 3, ", ");
            format!(
                "No history can grow: {suite} keeps running under other machine names ({names}). Give it one with `machine:` in the site file"
            )
        }
        GapKind::Unfinished { run, rows } => {
            format!("Run {run} is unfinished: it lacks {}", counted(rows, "row"))
        }
        GapKind::UnmatchedRule(rule) => {
            let owner = if gap.is_failure { "suite" } else { "site" };
            format!("The {owner}'s limit on {rule} matches no measured row")
        }
        GapKind::NothingJudged => "No point has a time to judge".into(),
    }
}
