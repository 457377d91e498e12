//! Sentences on which side of a comparison is faster, and on the best method.

use halobench_plots::{Cell, Tone};
use halobench_results::statistics::Verdict;
use halobench_results::{Comparison, Overall, Ranking};
use itertools::Itertools;

use super::phrases::{Namer, amount, sentence};
use crate::output::counted;
use crate::present::cells::side_name;
use crate::present::verdicts::tone;

pub fn compared(comparison: &Comparison, overall: &Overall, namer: &Namer) -> Cell {
    let [candidate, baseline] =
        [&overall.candidate, &comparison.baseline].map(|value| side_name(comparison.by, value));
    let (judgement, margin) = (&overall.judgement, (comparison.margin * 1e4).round() / 1e2);
    let own = comparison
        .points
        .iter()
        .filter(|own| *own.point.get(comparison.by) == overall.candidate)
        .collect_vec();
    let mut text = match judgement.verdict {
        Verdict::Same => format!("{candidate} is as fast as {baseline}, to within {margin}%."),
        Verdict::Inconclusive => format!(
            "{candidate} is not shown to differ from {baseline} overall: it takes {}.",
            amount(judgement)
        ),
        verdict => {
            let average = if own.len() > 1 { " on average" } else { "" };
            format!(
                "{candidate} is {verdict} than {baseline}: it takes {}{average}.",
                amount(judgement)
            )
        }
    };
    let count = |verdict| own.iter().filter(|point| point.judgement.verdict == verdict).count();
    if own.len() > 1 {
        let counts = Verdict::ALL.into_iter().filter(|&verdict| count(verdict) > 0);
        text += &format!(
            " Of {} points, {}.",
            own.len(),
            counts.map(|verdict| format!("{} {verdict}", count(verdict))).join(", ")
        );
    }
    let slower =
        own.iter().filter(|point| point.judgement.verdict == Verdict::Slower && own.len() > 1);
    let worst = slower.max_by(|a, b| {
        a.judgement.ratio.partial_cmp(&b.judgement.ratio).unwrap_or(std::cmp::Ordering::Equal)
    });
    text.extend(worst.map(|worst| {
        format!(
            " At {} it takes {}.",
            namer.name(&worst.point, comparison.by),
            amount(&worst.judgement)
        )
    }));
    sentence(
        text,
        match judgement.verdict {
            _ if count(Verdict::Slower) > 0 => Tone::Bad,
            Verdict::Inconclusive => Tone::Plain,
            verdict => tone(verdict),
        },
    )
}

/// If the sides that are compared are the methods, their sentences already give the gain.
pub fn best_method(methods: &Ranking, is_compared: bool) -> Cell {
    let (overall, name) =
        (&methods.overall, |own: &halobench_results::Candidate| own.values().join(" "));
    let (best, default) = (name(&overall.best), name(&overall.default));
    let losses = if methods.losses.is_empty() {
        String::new()
    } else {
        format!(" It loses at {}.", counted(methods.losses.len(), "point"))
    };
    Cell::text(match overall.judgement.verdict {
        Verdict::Faster if is_compared => format!("The best method is {best}.{losses}"),
        Verdict::Faster => format!(
            "The best method is {best}: it takes {} against {default}.{losses}",
            amount(&overall.judgement)
        ),
        _ => format!("No method is shown to be faster than {best} overall."),
    })
}
