//! The words for the typed parts of a finding, which every format shares.

use std::fmt::Display;

use halobench_analysis::{
    Against, Breach, Caveat, Finding, Gap, GapKind, Judgement, Side, Verdict,
};
use halobench_model::{Key, Parameters, Value};
use halobench_plots::Tone;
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

/// Such as `2 slower, 5 same`.
pub fn verdict_counts<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let verdicts = findings.into_iter().map(|finding| finding.judgement.verdict).sorted();
    verdicts.dedup_with_count().map(|(count, verdict)| format!("{count} {verdict}")).join(", ")
}

/// A ratio with its confidence interval, such as `1.23 (1.10 to 1.38)`.
pub fn ratio(Judgement { ratio, low, high, .. }: &Judgement) -> String {
    let interval = low.zip(*high).map(|(low, high)| format!(" ({low:.2} to {high:.2})"));
    ratio.map(|ratio| format!("{ratio:.2}")).into_iter().chain(interval).collect()
}

/// Such as `method=packed route=staged`.
pub fn named(point: &Parameters) -> String {
    point.iter().map(|(key, value)| format!("{key}={value}")).join(" ")
}

/// The name of an overall finding of `check`, such as `the points of openmpi on lumi together`.
pub fn shared_name(subject: &Parameters) -> String {
    let mpi = Some(subject.get(Key::Mpi)).filter(|mpi| **mpi != Value::Null);
    let of_mpi = mpi.map(|mpi| format!(" of {mpi}")).unwrap_or_default();
    format!("the points{of_mpi} on {} together", subject.get(Key::Machine))
}

pub fn caveat(caveat: &Caveat, against: &Against) -> String {
    let name = |side: &Side| match (side, against) {
        (Side::Baseline, Against::Baseline(..)) => "baseline",
        (Side::Candidate, Against::Baseline(..)) => "candidate",
        (Side::Both, Against::Baseline(..)) => "baseline and candidate",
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
        GapKind::Absent => "Not in this run, but in the suite's last".into(),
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
