//! Sentences on which side of a comparison is faster, and on the best method.

use halobench_analysis::{Comparison, Finding, Ranking, VARYING_DEFAULT, Verdict};
use halobench_dataset::{Difference, LIBRARY};
use halobench_model::TRANSPORT;
use itertools::Itertools;

use super::phrases::{Namer, amount, few, sentence};
use crate::cells::side_name;
use crate::ranking::short;
use crate::{Cell, Tone, application, counted, words};

fn because(finding: &Finding) -> String {
    finding.cause.map(|cause| format!(", {}", words::cause(cause))).unwrap_or_default()
}

pub fn compared(comparison: &Comparison, overall: &Finding, namer: &Namer) -> Cell {
    let (Comparison { by, findings, .. }, Finding { judgement, evidence, .. }) =
        (comparison, overall);
    let [name, baseline] =
        [overall.subject.get(*by), &comparison.baseline].map(|own| side_name(*by, own));
    let (points, takes) = (findings.points_of(overall), amount(judgement));
    let average = match evidence.points {
        _ if evidence.application.is_some() => " in the weighted calls",
        1 => "",
        _ => " on average",
    };
    let mut text = match judgement.verdict {
        Verdict::Same => format!(
            "{name} is as fast as {baseline}{}, to within {}.",
            if points.clone().all(|own| own.judgement.verdict > Verdict::Faster) {
                ""
            } else {
                average
            },
            words::margin(findings.margin)
        ),
        Verdict::Inconclusive => {
            let units =
                counted(evidence.units, if comparison.counts_runs { "run" } else { "repeat" });
            let doubt = match judgement.low > Some(1.0)
                || judgement.high.is_some_and(|high| high < 1.0)
            {
                true => {
                    format!("which may be within the margin of {}", words::margin(findings.margin))
                }
                false => format!("which {units} cannot confirm"),
            };
            format!("Against {baseline}, {name} took {takes}{average}, {doubt}.")
        }
        verdict => format!(
            "{name} is {verdict} than {baseline}: it takes {takes}{average}{}.",
            because(overall)
        ),
    };
    text.extend(application::sentence(&format!(" Under {name}"), overall));
    if !points.clone().any(Finding::is_judged)
        && !comparison.is_sequential
        && !comparison.counts_runs
    {
        return Cell::text(text + " Run with `repeats: auto`.");
    }
    let worst = Finding::worst(points.clone());
    if evidence.points > 1 {
        text += &format!(" Of {} points, {}.", evidence.points, words::verdict_counts(points));
        text.extend(worst.map(|own| {
            format!(
                " At {} it takes {}{}.",
                namer.name(&own.subject, *by),
                amount(&own.judgement),
                because(own)
            )
        }));
    }
    match judgement.verdict {
        _ if worst.is_some() => sentence(text, Tone::Bad),
        Verdict::Inconclusive => Cell::text(text),
        verdict => sentence(text, words::tone(verdict)),
    }
}

/// What can explain a candidate's change of speed, apart from its MPI being another one. Another
/// transport is told even if nothing `has_changed` for certain.
pub fn explanation(Finding { evidence, .. }: &Finding, has_changed: bool) -> Option<Cell> {
    let (transport, others): (Vec<_>, Vec<_>) =
        evidence.differences.iter().partition(|own| own.name == TRANSPORT);
    let transport = transport.first().map(|Difference { before, after, .. }| {
        match evidence.has_other_transport {
            true => format!("The likely cause: the transport went from {before} to {after}."),
            false => format!(
                "The transport went from {before} to {after}, at points whose times did not change."
            ),
        }
    });
    let others = few(others
        .into_iter()
        .filter(|own| has_changed && own.bears_on_speed() && own.name != LIBRARY)
        .map(words::change));
    let text = transport
        .into_iter()
        .chain((!others.is_empty()).then(|| format!("What else can explain it: {others}.")))
        .join(" ");
    (!text.is_empty()).then(|| Cell::text(text))
}

pub fn best_method(Ranking { overall, losses, .. }: &Ranking) -> String {
    let (best, default) = (short(&overall.best.subject), short(&overall.default));
    if overall.best.judgement.verdict != Verdict::Faster {
        return format!("No method is shown to be faster than {best} overall.");
    }
    let takes = amount(&overall.best.judgement);
    let default = if default == VARYING_DEFAULT { "each workload's default" } else { &default };
    let mut text = format!("The best method is {best}: it takes {takes} against {default}.");
    text.extend(
        (!losses.is_empty()).then(|| format!(" It loses at {}.", counted(losses.len(), "point"))),
    );
    text
}
