//! The one picture of a run: every point's ratio, with its interval.

use halobench_analysis::{Against, Conclusions, Finding, Findings, Gap, Judgement};
use halobench_model::Status;
use halobench_plots::{Ratio, RatioPlot, Tone};
use itertools::Itertools;

use crate::cells::{KeyColumns, side_name, spelled};
use crate::words;

fn of<'a>(
    title: String,
    margin: f64,
    judged: impl Iterator<Item = &'a Finding>,
    gaps: &'a [Gap],
) -> RatioPlot {
    let judged = judged.filter_map(|own| {
        let Judgement { ratio, low, high, verdict } = own.judgement;
        Some((&own.subject, Ok([low.or(ratio)?, ratio?, high.or(ratio)?]), words::tone(verdict)))
    });
    let failed = gaps.iter().filter_map(|gap| {
        let status = gap.status().filter(|status| gap.is_failure || status.failed())?;
        let word = if status == Status::Wrong { "wrong data" } else { status.name() };
        Some((&gap.subject, Err(word.into()), Tone::Bad))
    });
    let rows = judged.chain(failed).collect_vec();
    let columns = KeyColumns::of(rows.iter().map(|row| row.0)).columns;
    let ratios = rows.into_iter().map(|(point, value, tone)| {
        let values = columns.iter().map(|&key| spelled(point, key));
        Ratio { label: values.filter(|value| !value.is_empty()).join(", "), value, tone }
    });
    RatioPlot { title, label_heading: columns.iter().join(", "), margin, ratios: ratios.collect() }
}

fn of_findings(Findings { against, margin, overall, points, gaps, .. }: &Findings) -> RatioPlot {
    let Against::Baseline(by, baseline) = against else {
        let title = "The latest time over that of earlier nights".into();
        return of(title, *margin, points.iter().filter(|own| own.is_judged()), gaps);
    };
    let only = overall.iter().exactly_one().ok();
    let name = only.map(|own| format!(" of {}", side_name(*by, own.subject.get(*by))));
    let title =
        format!("The time{} over that of {}", name.unwrap_or_default(), side_name(*by, baseline));
    of(title, *margin, points.iter(), gaps)
}

/// A regression outranks the usual comparison, unless the user asked for that.
pub fn ratio_plot(conclusions: &Conclusions) -> Option<RatioPlot> {
    let Conclusions { question, check, comparison, race, .. } = conclusions;
    let history = &check.findings;
    let plot = match (race, comparison) {
        (Some(race), _) => {
            let title = format!("The time over that of {}", words::named(&race.overall.default));
            of(title, race.margin, race.overall.ranking.iter(), &race.disqualified)
        }
        (_, Some(own)) if !history.is_slower() || question.baseline.is_some() => {
            of_findings(&own.findings)
        }
        _ => of_findings(history),
    };
    (!plot.ratios.is_empty()).then_some(plot)
}
