//! What `compare` and `check` found.

use std::collections::BTreeMap;

use halobench_model::Value;
use halobench_plots::{Block, Cell, Section, Table, Tone};
use halobench_results::statistics::{Judgement, LEVEL_NIGHTS, Verdict};
use halobench_results::{Check, Column, Comparison, Difference};

use super::results::{status_cell, to_the_second};
use super::{Keys, count_cell, described, figure_cell, section};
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
    [
        ratio(judgement.ratio),
        ratio(judgement.low),
        ratio(judgement.high),
        Cell::text(judgement.verdict.name()).toned(tone(judgement.verdict)),
    ]
}

/// Such as `1.23 (1.10 to 1.38)`.
pub fn ratio_text(judgement: &Judgement) -> String {
    let interval =
        judgement.low.zip(judgement.high).map(|(low, high)| format!(" ({low:.2} to {high:.2})"));
    judgement
        .ratio
        .map(|ratio| format!("{ratio:.2}{}", interval.unwrap_or_default()))
        .unwrap_or_default()
}

fn tally(count: impl Fn(Verdict) -> usize, margin: f64) -> Block {
    let counts = Verdict::ALL
        .into_iter()
        .filter(|&verdict| count(verdict) > 0)
        .map(|verdict| format!("{} {}", count(verdict), verdict.name()));
    let counts = Some(counts.collect::<Vec<_>>().join(", "))
        .filter(|counts| !counts.is_empty())
        .unwrap_or("none".into());
    let text = format!("Points: {counts}, with a margin of {}%", (margin * 1e4).round() / 1e2);
    Block::Headline(Cell::text(text).toned(if count(Verdict::Slower) > 0 {
        Tone::Bad
    } else {
        Tone::Plain
    }))
}

fn caution(text: String) -> Block {
    Block::Headline(Cell::text(text).toned(Tone::Bad))
}

fn disturbed_cell(caveats: &Option<String>) -> Cell {
    Cell::text(caveats.as_deref().unwrap_or_default())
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

/// The first section has the verdicts; the others explain them.
pub fn comparison(comparison: &Comparison) -> Vec<Section> {
    let Comparison { by, baseline, .. } = comparison;
    let mut blocks = Vec::new();
    for overall in &comparison.overall {
        let text = format!(
            "{by}={} takes {} times as long as {by}={baseline} over {}, {}: {}",
            overall.candidate,
            ratio_text(&overall.judgement),
            counted(overall.points, "point"),
            if overall.paired { "paired" } else { "unpaired" },
            overall.judgement.verdict.name()
        );
        blocks.push(Block::Headline(Cell::text(text).toned(tone(overall.judgement.verdict))));
        blocks.extend(
            overall.disturbed.as_ref().map(|caveats| caution(format!("Disturbed: {caveats}"))),
        );
    }
    blocks.push(tally(|verdict| comparison.count(verdict), comparison.margin));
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
    let keys = Keys::of(comparison.points.iter().map(|compared| &compared.point));
    let rows = comparison.points.iter().map(|compared| {
        let times =
            [compared.baseline_us, compared.candidate_us].map(|time| figure_cell(Some(time)));
        let needed =
            compared.repeats_needed.map_or_else(Cell::default, |count| count_cell(count as u64));
        let repeats =
            [count_cell(compared.repeats as u64), needed, disturbed_cell(&compared.disturbed)];
        keys.cells(&compared.point)
            .into_iter()
            .chain(times)
            .chain(judgement_cells(&compared.judgement))
            .chain(repeats)
            .collect()
    });
    let columns = keys.names().chain(["baseline_us", "candidate_us"]).chain(JUDGEMENT).chain([
        "repeats",
        "needs",
        "disturbed",
    ]);
    blocks.extend(keys.note());
    blocks.extend(
        (!comparison.points.is_empty()).then(|| Block::Table(Table::new(columns, rows).trimmed())),
    );

    let mut sections = vec![section(&format!("Against {by}={baseline}"), blocks)];
    if !comparison.left_out.is_empty() {
        let all = comparison
            .left_out
            .iter()
            .map(|left| &left.point)
            .chain(comparison.points.iter().map(|compared| &compared.point));
        let keys = Keys::of(all);
        let rows = comparison.left_out.iter().map(|left| {
            keys.cells(&left.point)
                .into_iter()
                .chain([
                    left.status.map_or_else(Cell::default, status_cell),
                    Cell::text(&left.reason),
                ])
                .collect()
        });
        sections.push(section(
            "Failed, skipped or on one side only",
            [Block::Table(Table::new(keys.names().chain(["status", "reason"]), rows).trimmed())],
        ));
    }
    for overall in &comparison.overall {
        let sides = [baseline, &overall.candidate].map(|value| format!("{by}={value}"));
        sections.extend(differences(
            &format!("What else differs for {}", sides[1]),
            [&sides[0], &sides[1]],
            &overall.differences,
        ));
    }
    sections
}

/// The first section has the verdicts, and lists only the points that are not simply the same.
pub fn check(check: &Check) -> Vec<Section> {
    let keys = Keys::of(
        check
            .points
            .iter()
            .map(|checked| &checked.point)
            .chain(check.failures.iter().map(|lapse| &lapse.point)),
    );
    let mut blocks = vec![tally(|verdict| check.count(verdict), check.margin)];
    blocks.extend((check.missing > 0).then(|| {
        caution(format!("The run is unfinished: it lacks {}", counted(check.missing, "row")))
    }));
    blocks.extend(
        (!check.failures.is_empty()).then(|| {
            caution(format!("No longer passing: {}", counted(check.failures.len(), "case")))
        }),
    );
    let mut disturbed: BTreeMap<&str, usize> = BTreeMap::new();
    for caveats in check.points.iter().filter_map(|checked| checked.disturbed.as_deref()) {
        caveats.split("; ").for_each(|caveat| *disturbed.entry(caveat).or_default() += 1);
    }
    blocks.extend(disturbed.into_iter().map(|(caveat, count)| {
        caution(format!("Disturbed at {}: {caveat}", counted(count, "point")))
    }));
    if check.too_young() > 0 {
        blocks.push(Block::Text(format!(
            "The history is too short for {}: a verdict needs {LEVEL_NIGHTS} earlier runs of the same case, MPI and machine.",
            counted(check.too_young(), "point")
        )));
    }
    if !check.other_machines.is_empty() {
        blocks.push(Block::Text(format!(
            "This suite has also run on {}. If that is this machine, name it with `machine:` in the site file.",
            Vec::from_iter(check.other_machines.iter().map(String::as_str)).join(", ")
        )));
    }
    let mut absent: BTreeMap<&Value, usize> = BTreeMap::new();
    check.absent.iter().for_each(|point| *absent.entry(point.get(Column::Mpi)).or_default() += 1);
    blocks.extend(absent.into_iter().map(|(mpi, count)| {
        caution(format!(
            "Not in this run, but in the suite's last: {} of {mpi}",
            counted(count, "point")
        ))
    }));
    let mut notable: Vec<_> = check
        .points
        .iter()
        .filter(|checked| {
            checked.judgement.verdict != Verdict::Same && checked.nights >= LEVEL_NIGHTS
        })
        .collect();
    notable.sort_by_key(|checked| checked.judgement.verdict);
    if !notable.is_empty() {
        let rows = notable.iter().map(|checked| {
            let figures = [figure_cell(Some(checked.time_us))]
                .into_iter()
                .chain(judgement_cells(&checked.judgement));
            keys.cells(&checked.point)
                .into_iter()
                .chain(figures)
                .chain([count_cell(checked.nights as u64), disturbed_cell(&checked.disturbed)])
                .collect()
        });
        blocks.extend(keys.note());
        blocks.push(Block::Table(
            Table::new(
                keys.names().chain(["time_us"]).chain(JUDGEMENT).chain(["nights", "disturbed"]),
                rows,
            )
            .trimmed(),
        ));
    }
    let title = format!(
        "Run {} against {} on {}",
        check.run,
        counted(check.runs.len() - 1, "earlier run"),
        check.machine
    );
    let mut sections = vec![section(&title, blocks)];

    if !check.failures.is_empty() {
        let rows = check.failures.iter().map(|lapse| {
            let rest = [
                status_cell(lapse.status),
                Cell::text(to_the_second(&lapse.last_passed)),
                Cell::text(&lapse.reason),
            ];
            keys.cells(&lapse.point).into_iter().chain(rest).collect()
        });
        sections.push(section(
            "No longer passing",
            [Block::Table(Table::new(
                keys.names().chain(["status", "last passed", "reason"]),
                rows,
            ))],
        ));
    }
    for (mpi, changes) in &check.differences {
        sections.extend(differences(
            &format!("What changed for {mpi} in this run"),
            ["before", "now"],
            changes,
        ));
    }
    if !check.change_points.is_empty() {
        let rows = check.change_points.iter().map(|shift| {
            let example = described(&check.points[shift.points[0]].point, &keys.columns);
            let changes = shift
                .differences
                .iter()
                .map(|change| format!("{}: {} → {}", change.name, change.before, change.after));
            vec![
                Cell::text(to_the_second(&shift.started)),
                count_cell(shift.run as u64),
                Cell::text(&shift.mpi),
                Cell::number(shift.ratio, format!("{:.3}", shift.ratio)),
                count_cell(shift.points.len() as u64),
                Cell::text(example),
                Cell::text(changes.collect::<Vec<_>>().join("; ")),
            ]
        });
        let table = Table::new(
            ["since", "run", "mpi", "ratio", "points", "such as", "what changed that night"],
            rows,
        );
        sections.push(section("Lasting shifts", [Block::Table(table.trimmed())]));
    }
    sections
}
