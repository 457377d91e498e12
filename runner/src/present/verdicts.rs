//! Presents the verdicts of `compare` and `check` as headlines and tables.

use std::collections::BTreeMap;

use halobench_model::{Key, TIME_US, Value};
use halobench_plots::{Block, Cell, Section, Table, Tone, cells};
use halobench_results::statistics::{Judgement, LEVEL_NIGHTS, Verdict};
use halobench_results::{Check, Comparison, Difference};
use itertools::Itertools;

use super::cells::{KeyColumns, described, number_cell};
use super::results::{status_cell, to_the_second};
use super::section;
use crate::output::counted;

fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Slower => Tone::Bad,
        Verdict::Faster => Tone::Good,
        Verdict::Same => Tone::Plain,
        Verdict::Inconclusive => Tone::Faint,
    }
}

const JUDGEMENT: [&str; 4] = ["ratio", "low", "high", "verdict"];

fn judgement_cells(judgement: &Judgement) -> [Cell; 4] {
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

fn verdict_counts(count: impl Fn(Verdict) -> usize, margin: f64) -> Block {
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

fn warning(text: String) -> Block {
    Block::Headline(Cell::text(text).toned(Tone::Bad))
}

fn differences(title: &str, sides: [&str; 2], differences: &[Difference]) -> Option<Section> {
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

/// The output of `compare`. The first section has the verdicts, and the others explain them.
pub fn comparison(comparison: &Comparison) -> Vec<Section> {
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
        blocks.push(Block::Text(match comparison.counts_runs {
            true => format!(
                "About {half} runs a side would settle {rest}; here a run counts as one repeat."
            ),
            false => format!("About {half} repeats would settle {rest} (--set repeats={half})."),
        }));
    }
    let keys = KeyColumns::of(comparison.points.iter().map(|compared| &compared.point));
    let rows = comparison.points.iter().map(|compared| {
        let times =
            [compared.baseline_value, compared.candidate_value].map(|time| number_cell(Some(time)));
        let repeats =
            cells![compared.repeats, compared.repeats_needed, compared.disturbed.as_deref()];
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
    let names = [&values[..], &JUDGEMENT, &["repeats", "needs", "disturbed"]].concat();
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
    for overall in &comparison.overall {
        let sides = [baseline, &overall.candidate].map(|value| format!("{by}={value}"));
        let title = format!("What else differs for {}", sides[1]);
        sections.extend(differences(&title, [&sides[0], &sides[1]], &overall.differences));
    }
    sections
}

/// The output of `check`. The first section has the verdicts; its table lists only the points that
/// have enough history and a verdict other than `same`.
pub fn check(check: &Check) -> Vec<Section> {
    let failed = check.failures.iter().map(|failure| &failure.point);
    let keys = KeyColumns::of(check.points.iter().map(|checked| &checked.point).chain(failed));
    let mut blocks = vec![verdict_counts(|verdict| check.count(verdict), check.margin)];
    blocks.extend((check.missing > 0).then(|| {
        warning(format!("The run is unfinished: it lacks {}", counted(check.missing, "row")))
    }));
    let failures = format!("No longer passing: {}", counted(check.failures.len(), "case"));
    blocks.extend((!check.failures.is_empty()).then(|| warning(failures)));
    let mut disturbed: BTreeMap<&str, usize> = BTreeMap::new();
    for caveats in check.points.iter().filter_map(|checked| checked.disturbed.as_deref()) {
        caveats.split("; ").for_each(|caveat| *disturbed.entry(caveat).or_default() += 1);
    }
    blocks.extend(disturbed.into_iter().map(|(caveat, count)| {
        warning(format!("Disturbed at {}: {caveat}", counted(count, "point")))
    }));
    if check.short_history_count() > 0 {
        blocks.push(Block::Text(format!(
            "The history is too short for {}: a verdict needs {LEVEL_NIGHTS} earlier runs of the same case, MPI and machine.",
            counted(check.short_history_count(), "point")
        )));
    }
    if !check.other_machines.is_empty() {
        blocks.push(Block::Text(format!(
            "This suite has also run on {}. If that is this machine, name it with `machine:` in the site file.",
            check.other_machines.iter().map(String::as_str).join(", ")
        )));
    }
    let mut absent: BTreeMap<&Value, usize> = BTreeMap::new();
    check.absent.iter().for_each(|point| *absent.entry(point.get(Key::Mpi)).or_default() += 1);
    blocks.extend(absent.into_iter().map(|(mpi, count)| {
        warning(format!(
            "Not in this run, but in the suite's last: {} of {mpi}",
            counted(count, "point")
        ))
    }));
    let mut notable =
        check.points.iter().filter(|point| point.nights >= LEVEL_NIGHTS).collect_vec();
    notable.retain(|checked| checked.judgement.verdict != Verdict::Same);
    notable.sort_by_key(|checked| checked.judgement.verdict);
    if !notable.is_empty() {
        let rows = notable.iter().map(|checked| {
            let figures = [number_cell(Some(checked.value))]
                .into_iter()
                .chain(judgement_cells(&checked.judgement));
            (&checked.point, figures.chain(cells![checked.nights, checked.disturbed.as_deref()]))
        });
        blocks.extend(keys.note());
        blocks.push(
            keys.table(
                &[&[&*check.metric][..], &JUDGEMENT, &["nights", "disturbed"]].concat(),
                rows,
            ),
        );
    }
    let earlier = counted(check.runs.len() - 1, "earlier run");
    let title = format!("Run {} against {earlier} on {}", check.run, check.machine);
    let mut sections = vec![section(&title, blocks)];

    if !check.failures.is_empty() {
        let rows = check.failures.iter().map(|failure| {
            let last_passed = Cell::text(to_the_second(&failure.last_passed));
            (
                &failure.point,
                [status_cell(failure.status), last_passed, Cell::text(&failure.reason)],
            )
        });
        sections.push(section(
            "No longer passing",
            [keys.table(&["status", "last passed", "reason"], rows)],
        ));
    }
    for (mpi, changes) in &check.differences {
        let title = format!("What changed for {mpi} in this run");
        sections.extend(differences(&title, ["before", "now"], changes));
    }
    if !check.change_points.is_empty() {
        let rows = check.change_points.iter().map(|shift| {
            let example = described(&check.points[shift.points[0]].point, &keys.columns);
            let mut changes = shift
                .differences
                .iter()
                .map(|change| format!("{}: {} → {}", change.name, change.before, change.after));
            let (since, ratio) = (to_the_second(&shift.started), format!("{:.3}", shift.ratio));
            let (ratio, changes) = (Cell::number(shift.ratio, ratio), changes.join("; "));
            cells![since, shift.run as u64, &shift.mpi, ratio, shift.points.len(), example, changes]
        });
        let table = Table::new(
            ["since", "run", "mpi", "ratio", "points", "such as", "what changed that night"],
            rows,
        );
        sections.push(section("Lasting shifts", [Block::Table(table.trimmed())]));
    }
    sections
}
