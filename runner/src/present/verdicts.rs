//! Presents the verdicts of `compare` as headlines and tables, with the parts that `check` and
//! `best` use too.

use halobench_model::TIME_US;
use halobench_plots::{Block, Cell, Section, Table, Tone, cells};
use halobench_results::statistics::{Judgement, Verdict};
use halobench_results::{Comparison, Difference};
use itertools::Itertools;

use super::cells::{KeyColumns, number_cell};
use super::results::status_cell;
use super::section;
use crate::output::counted;

pub(super) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Slower => Tone::Bad,
        Verdict::Faster => Tone::Good,
        Verdict::Same => Tone::Plain,
        Verdict::Inconclusive => Tone::Faint,
    }
}

pub(super) const JUDGEMENT: [&str; 4] = ["ratio", "low", "high", "verdict"];

pub(super) fn judgement_cells(judgement: &Judgement) -> [Cell; 4] {
    let ratio = |ratio: Option<f64>| {
        ratio.map_or_else(Cell::default, |ratio| Cell::number(ratio, format!("{ratio:.3}")))
    };
    let verdict = Cell::text(judgement.verdict).toned(tone(judgement.verdict));
    [ratio(judgement.ratio), ratio(judgement.low), ratio(judgement.high), verdict]
}

/// Formats a ratio with its confidence interval, such as `1.23 (1.10 to 1.38)`.
pub fn ratio_text(judgement: &Judgement) -> String {
    let interval =
        judgement.low.zip(judgement.high).map(|(low, high)| format!(" ({low:.2} to {high:.2})"));
    judgement
        .ratio
        .map(|ratio| format!("{ratio:.2}{}", interval.unwrap_or_default()))
        .unwrap_or_default()
}

pub(super) fn verdict_counts(count: impl Fn(Verdict) -> usize, margin: f64) -> Block {
    let mut counts = Verdict::ALL
        .into_iter()
        .filter(|&verdict| count(verdict) > 0)
        .map(|verdict| format!("{} {}", count(verdict), verdict));
    let counts =
        Some(counts.join(", ")).filter(|counts| !counts.is_empty()).unwrap_or("none".into());
    let text = format!("Points: {counts}, with a margin of {}%", (margin * 1e4).round() / 1e2);
    Block::Headline(Cell::text(text).toned(if count(Verdict::Slower) > 0 {
        Tone::Bad
    } else {
        Tone::Plain
    }))
}

pub(super) fn warning(text: String) -> Block {
    Block::Headline(Cell::text(text).toned(Tone::Bad))
}

pub(super) fn differences(
    title: &str,
    sides: [&str; 2],
    differences: &[Difference],
) -> Option<Section> {
    let row = |difference: &Difference| {
        [&difference.name, &difference.before, &difference.after].map(Cell::text).into()
    };
    (!differences.is_empty()).then(|| {
        section(
            title,
            [Block::Table(Table::new(["", sides[0], sides[1]], differences.iter().map(row)))],
        )
    })
}

/// The output of `compare`.
pub fn comparison(comparison: &Comparison) -> Vec<Section> {
    [points(comparison), other_differences(comparison)].concat()
}

/// The verdicts, and the points that have none.
pub fn points(comparison: &Comparison) -> Vec<Section> {
    let Comparison { by, baseline, .. } = comparison;
    let mut blocks = Vec::new();
    for overall in &comparison.overall {
        let (ratio, points) = (ratio_text(&overall.judgement), counted(overall.points, "point"));
        let (paired, verdict) =
            (if overall.paired { "paired" } else { "unpaired" }, overall.judgement.verdict);
        let contrast = match &*comparison.metric {
            TIME_US => format!("takes {ratio} times as long as {by}={baseline}"),
            metric => format!("is {ratio} times as bad in {metric} as {by}={baseline}"),
        };
        let text =
            format!("{by}={} {contrast} over {points}, {paired}: {verdict}", overall.candidate);
        blocks.push(Block::Headline(Cell::text(text).toned(tone(overall.judgement.verdict))));
        blocks.extend(
            overall.disturbed.as_ref().map(|caveats| warning(format!("Disturbed: {caveats}"))),
        );
    }
    blocks.push(verdict_counts(|verdict| comparison.count(verdict), comparison.margin));
    if comparison.broken > 0 {
        let text = format!(
            "Failing where {by}={baseline} passes: {}",
            counted(comparison.broken, "point")
        );
        blocks.push(Block::Headline(Cell::text(text).toned(Tone::Bad)));
    }
    if let Some([half, all]) = comparison.repeats_needed() {
        let rest = if all > half {
            format!("half of the inconclusive points, and {all} all")
        } else {
            "the inconclusive points".into()
        };
        blocks.push(Block::Text(match () {
            () if comparison.counts_runs => format!(
                "About {half} runs a side would settle {rest}; here a run counts as one repeat."
            ),
            () if comparison.sequential => {
                format!("About {half} repeats would settle {rest}, which needs a larger budget.")
            }
            () => format!("About {half} repeats would settle {rest} (--set repeats={half})."),
        }));
    }
    let keys = KeyColumns::of(comparison.points.iter().map(|compared| &compared.point));
    let rows = comparison.points.iter().map(|compared| {
        let times =
            [compared.baseline_value, compared.candidate_value].map(|time| number_cell(Some(time)));
        let repeats = cells![
            compared.repeats,
            Some(compared.wild).filter(|&wild| wild > 0),
            compared.repeats_needed,
            compared.disturbed.as_deref()
        ];
        (
            &compared.point,
            times.into_iter().chain(judgement_cells(&compared.judgement)).chain(repeats),
        )
    });
    let values = if comparison.metric == TIME_US {
        ["baseline_us", "candidate_us"]
    } else {
        ["baseline", "candidate"]
    };
    let names = [&values[..], &JUDGEMENT, &["repeats", "wild", "needs", "disturbed"]].concat();
    blocks.extend(keys.note());
    blocks.extend((!comparison.points.is_empty()).then(|| keys.table(&names, rows)));

    let mut sections = vec![section(&format!("Against {by}={baseline}"), blocks)];
    if !comparison.left_out.is_empty() {
        let compared = comparison.points.iter().map(|compared| &compared.point);
        let all = comparison.left_out.iter().map(|left| &left.point).chain(compared);
        let keys = KeyColumns::of(all);
        let rows = comparison.left_out.iter().map(|left| {
            (
                &left.point,
                [left.status.map_or_else(Cell::default, status_cell), Cell::text(&left.reason)],
            )
        });
        sections.push(section(
            "Failed, skipped or on one side only",
            [keys.table(&["status", "reason"], rows)],
        ));
    }
    sections
}

/// How each candidate's setup differs from the baseline's.
pub fn other_differences(comparison: &Comparison) -> Vec<Section> {
    let (Comparison { by, baseline, .. }, mut sections) = (comparison, Vec::new());
    for overall in &comparison.overall {
        let sides = [baseline, &overall.candidate].map(|value| format!("{by}={value}"));
        let title = format!("What else differs for {}", sides[1]);
        sections.extend(differences(&title, [&sides[0], &sides[1]], &overall.differences));
    }
    sections
}
