//! The one picture of a run: every point's ratio, with its interval.

use halobench_model::{Key, Parameters, Status};
use halobench_plots::{Ratio, RatioPlot, Tone};
use halobench_results::statistics::Judgement;
use halobench_results::{Check, Comparison, Ranking};
use itertools::Itertools;

use super::cells::{KeyColumns, side_name, spelled};
use super::findings::Findings;
use super::ranking::named;
use super::verdicts::tone;

type Outcome<'a> = Result<&'a Judgement, Status>;

fn ratio(label: String, outcome: Outcome) -> Option<Ratio> {
    let (value, tone) = match outcome {
        Ok(judgement) => {
            let ratio = judgement.ratio?;
            let ends = [judgement.low.unwrap_or(ratio), ratio, judgement.high.unwrap_or(ratio)];
            (Ok(ends), tone(judgement.verdict))
        }
        Err(Status::Wrong) => (Err("wrong data".into()), Tone::Bad),
        Err(status) => (Err(status.to_string()), Tone::Bad),
    };
    Some(Ratio { label, value, tone })
}

fn of_points(title: String, margin: f64, points: Vec<(&Parameters, Outcome)>) -> RatioPlot {
    let columns = KeyColumns::of(points.iter().map(|point| point.0)).columns;
    let label = |point: &Parameters| {
        columns.iter().map(|&key| spelled(point, key)).filter(|value| !value.is_empty()).join(", ")
    };
    let ratios =
        points.into_iter().filter_map(|(point, outcome)| ratio(label(point), outcome)).collect();
    RatioPlot {
        title,
        label_heading: columns.iter().map(|key| Key::name(*key)).join(", "),
        margin,
        ratios,
    }
}

fn of_comparison(comparison: &Comparison) -> RatioPlot {
    let name = |value| side_name(comparison.by, value);
    let candidates = match &comparison.overall[..] {
        [only] => format!(" of {}", name(&only.candidate)),
        _ => String::new(),
    };
    let judged = comparison.points.iter().map(|own| (&own.point, Ok(&own.judgement)));
    let failed = comparison
        .left_out
        .iter()
        .filter_map(|left| Some((&left.point, Err(left.status.filter(|status| status.failed())?))));
    let title = format!("The time{candidates} over that of {}", name(&comparison.baseline));
    of_points(title, comparison.margin, judged.chain(failed).collect())
}

fn of_check(check: &Check) -> RatioPlot {
    let judged = check
        .points
        .iter()
        .filter(|own| own.is_judged())
        .map(|own| (&own.point, Ok(&own.judgement)));
    let failed = check.failures.iter().map(|own| (&own.point, Err(own.status)));
    of_points(
        "The latest time over that of earlier nights".into(),
        check.margin,
        judged.chain(failed).collect(),
    )
}

fn of_race(race: &Ranking) -> RatioPlot {
    let judged = race.overall.ranking.iter().map(|own| (&own.candidate, Ok(&own.judgement)));
    let failed = race.disqualified.iter().map(|own| (&own.candidate, Err(own.status)));
    let label = |candidate: &halobench_results::Candidate| candidate.values().join(", ");
    RatioPlot {
        title: format!("The time over that of {}", named(&race.overall.default)),
        label_heading: String::new(),
        margin: race.margin,
        ratios: judged
            .chain(failed)
            .filter_map(|(own, outcome)| ratio(label(own), outcome))
            .collect(),
    }
}

/// A regression outranks the usual comparison, unless the user asked for that.
pub fn plot(findings: &Findings) -> Option<RatioPlot> {
    let history = if findings.check.is_slower() { &findings.check } else { findings.history() };
    let regression =
        (history.is_slower() && findings.question.baseline.is_none()).then(|| of_check(history));
    (findings.race.as_ref().map(of_race))
        .or(regression)
        .or_else(|| findings.comparison.as_ref().map(of_comparison))
        .or_else(|| Some(of_check(history)))
        .filter(|plot| !plot.ratios.is_empty())
}
