//! Presents the verdicts of `compare` as headlines and tables, with the parts that `check` uses too.

use halobench_analysis::{Comparison, Finding, Findings};
use halobench_dataset::Difference;
use halobench_model::TIME_US;
use halobench_plots::Tone;

use crate::cells::{JUDGEMENT, KeyColumns, judgement_cells, number_cell, status_cell};
use crate::{Block, Cell, Section, Table, application, cells, counted, section, words};

pub(crate) fn verdict_counts(Findings { points, margin, .. }: &Findings) -> Block {
    let counts = if points.is_empty() { "none".into() } else { words::verdict_counts(points) };
    let text = format!("Points: {counts}, with a margin of {}", words::margin(*margin));
    let tone = if points.iter().any(Finding::is_slower) { Tone::Bad } else { Tone::Plain };
    Block::Headline(Cell::text(text).toned(tone))
}

/// The keys that tell apart all points of `findings`, with a verdict or without.
pub(crate) fn key_columns(findings: &Findings) -> KeyColumns {
    let gaps = findings.gaps.iter().filter(|gap| gap.is_of_a_point()).map(|gap| &gap.subject);
    KeyColumns::of(findings.points.iter().map(|point| &point.subject).chain(gaps))
}

pub(crate) fn differences(title: &str, sides: [&str; 2], all: &[Difference]) -> Option<Section> {
    let rows = all.iter().map(|own| cells![&own.name, &own.before, &own.after]);
    (!all.is_empty()).then(|| section(title, [Table::block(["", sides[0], sides[1]], rows)]))
}

/// The output of `compare`.
pub fn sections(comparison: &Comparison) -> Vec<Section> {
    [points(comparison), other_differences(comparison)].concat()
}

fn headlines(comparison: &Comparison) -> Vec<Block> {
    let (Comparison { by, baseline, findings, .. }, mut blocks) = (comparison, Vec::new());
    for overall in &findings.overall {
        let Finding { subject, judgement, evidence, .. } = overall;
        let (name, ratio) = (words::named(subject), words::ratio(judgement));
        let contrast = match &*findings.metric {
            TIME_US => format!("{name} takes {ratio} times as long as {by}={baseline}"),
            metric => format!("{name} is {ratio} times as bad in {metric} as {by}={baseline}"),
        };
        let paired = if evidence.is_paired { "paired" } else { "unpaired" };
        let points = match &evidence.application {
            Some(added) => counted(evidence.points - added.unweighted, "weighted point"),
            None => counted(evidence.points, "point"),
        };
        let verdict = judgement.verdict;
        let cause =
            overall.cause.map(|cause| format!(", {}", words::cause(cause))).unwrap_or_default();
        let text = format!("{contrast} over {points}, {paired}: {verdict}{cause}");
        blocks.push(Block::Headline(Cell::text(text).toned(words::tone(verdict))));
        let spending = application::sentence(&format!("Under {name}"), overall);
        blocks.extend(
            spending.map(|text| Block::Headline(Cell::text(text).toned(words::tone(verdict)))),
        );
        let caveats = words::caveats(overall, &findings.against);
        blocks.extend(caveats.map(|caveats| Block::warning(format!("Disturbed: {caveats}"))));
    }
    blocks.push(verdict_counts(findings));
    if let count @ 1.. = findings.failures().count() {
        blocks.push(Block::warning(format!("Failing: {}", counted(count, "point"))));
    }
    if let Some([half, all]) = comparison.repeats_needed() {
        let rest = match all > half {
            true => format!("would settle half of the inconclusive points, and {all} all"),
            false => "would settle the inconclusive points".into(),
        };
        blocks.push(Block::Text(match (comparison.counts_runs, comparison.is_sequential) {
            (true, _) => {
                format!("About {half} runs a side {rest}; here a run counts as one repeat.")
            }
            (_, true) => format!("About {half} repeats {rest}, which needs a larger budget."),
            _ => format!("About {half} repeats {rest} (--set repeats={half})."),
        }));
    }
    blocks
}

/// The verdicts, and the points that have none.
pub(crate) fn points(comparison: &Comparison) -> Vec<Section> {
    let (Comparison { by, baseline, findings, .. }, mut blocks) =
        (comparison, headlines(comparison));
    let keys = KeyColumns::of(findings.points.iter().map(|point| &point.subject));
    let rows = findings.points.iter().map(|point| {
        let (own, caveats) = (&point.evidence, words::caveats(point, &findings.against));
        let notes = cells![
            point.cause.map(Cell::text),
            own.units,
            (own.wild > 0).then_some(own.wild),
            own.units_needed,
            caveats
        ];
        let values = own.values.map(number_cell).into();
        (&point.subject, [values, judgement_cells(&point.judgement), notes].concat())
    });
    let values = match &*findings.metric {
        TIME_US => ["baseline_us", "candidate_us"],
        _ => ["baseline", "candidate"],
    };
    let names =
        [&values[..], &JUDGEMENT, &["cause", "repeats", "wild", "needs", "disturbed"]].concat();
    blocks.extend(keys.note());
    blocks.extend((!findings.points.is_empty()).then(|| keys.table(&names, rows)));

    let mut sections = vec![section(&format!("Against {by}={baseline}"), blocks)];
    let gaps = findings.gaps.iter().filter(|gap| gap.is_of_a_point());
    if gaps.clone().next().is_some() {
        let rows =
            gaps.map(|gap| (&gap.subject, cells![gap.status().map(status_cell), words::gap(gap)]));
        let table = key_columns(findings).table(&["status", "reason"], rows);
        sections.push(section("Failed, skipped or on one side only", [table]));
    }
    sections
}

/// How each candidate's setup differs from the baseline's.
pub(crate) fn other_differences(
    Comparison { by, baseline, findings, .. }: &Comparison,
) -> Vec<Section> {
    let of_candidate = |overall: &Finding| {
        let (before, after) = (format!("{by}={baseline}"), words::named(&overall.subject));
        let title = format!("What else differs for {after}");
        differences(&title, [&before, &after], &overall.evidence.differences)
    };
    findings.overall.iter().filter_map(of_candidate).collect()
}
