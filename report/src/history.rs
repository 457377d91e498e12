//! The report's heat map of points by nights, and the events that are marked on it.

use halobench_analysis::statistics::LEVEL_NIGHTS;
use halobench_analysis::{Check, Conclusions, Timeline};
use halobench_dataset::Spread;
use halobench_model::Key;
use itertools::Itertools;

use crate::cells::{KeyColumns, described};
use crate::page::{Event, HeatMap, HeatRow};
use crate::{Block, Section, Table, Tone, cells, counted, section};

/// A year of 500 points, and a little more. Each cell adds about 12 bytes to the page.
const MAX_CELLS: usize = 200_000;

/// A row, and how bad its point is now: failed, slower by a verdict, and then by its ratio.
fn row(
    check: &Check,
    timeline: &Timeline,
    columns: &[Key],
    steps: [f64; 3],
) -> ((u8, f64), HeatRow) {
    let reference_us = timeline.reference.unwrap_or(1.0);
    let mut cells = vec![None; check.runs.len()];
    for &(night, outcome) in &timeline.nights {
        cells[night as usize] = Some(
            outcome.map(|time| f64::from(time) / reference_us).map_err(|status| status.name()),
        );
    }
    let cause = timeline.checked.and_then(|index| check.findings.points[index].cause);
    // A slower night counts by itself. Otherwise the last few are steadier.
    let count = if cause.is_some() { 1 } else { LEVEL_NIGHTS };
    let recent = cells.iter().rev().filter_map(|cell| (*cell)?.ok()).take(count);
    let ratio = Spread::of(recent).map_or(1.0, |spread| spread.median);
    let (severity, state, tone) = match (cells.iter().flatten().next_back(), cause) {
        (Some(Err("skipped")), _) => (0, "skipped".into(), Tone::Faint),
        (Some(Err(status)), _) => (2, (*status).into(), Tone::Bad),
        (_, Some(cause)) => (1, format!("{ratio:.2} {cause}"), Tone::Bad),
        _ => (u8::from(ratio > steps[1]), format!("{ratio:.2}"), Tone::Plain),
    };
    let label = Some(described(&timeline.point, columns)).filter(|label| !label.is_empty());
    let label = label.unwrap_or_else(|| timeline.point.subject());
    ((severity, ratio), HeatRow { label, state, tone, reference_us, cells, steps })
}

fn events(conclusions: &Conclusions) -> Vec<Event> {
    let accepted = conclusions.acceptances.iter().filter_map(|acceptance| {
        let levels = acceptance.points.values().filter(|trouble| trouble.is_none()).count();
        let night = conclusions.check.runs.iter().position(|run| run.id == acceptance.run)?;
        let note = acceptance.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        let text = format!("accepted for {}{note}", counted(levels, "point"));
        (levels > 0).then_some(Event { night, is_acceptance: true, text })
    });
    let changes = conclusions.setup_changes.chunk_by(|a, b| a.0 == b.0).map(|own| {
        let mut each = own.iter().map(|(_, mpi, one)| {
            format!("{mpi}: {} went from {:.100} to {:.100}", one.name, one.before, one.after)
        });
        Event { night: own[0].0, is_acceptance: false, text: each.join("; ") }
    });
    accepted.chain(changes).sorted_by_key(|event| event.night).collect()
}

/// The heat map, and the table of its events. There is neither without an earlier night.
pub fn sections(conclusions: &Conclusions) -> [Option<Section>; 2] {
    let check = &conclusions.check;
    if check.runs.len() < 2 {
        return [None, None];
    }
    let keys = KeyColumns::of(check.timelines.iter().map(|timeline| &timeline.point));
    let steps = [1.0, 3.0, 6.0].map(|times| 1.0 + times * check.findings.margin.max(0.01));
    let rows = check.timelines.iter().map(|timeline| row(check, timeline, &keys.columns, steps));
    let rows = rows.sorted_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal));
    let rows = rows.take(MAX_CELLS / check.runs.len()).map(|row| row.1).collect_vec();
    let nights = check.runs.iter().map(|run| run.day().to_owned()).collect_vec();
    let (events, runs) = (events(conclusions), counted(nights.len(), "run"));
    let listed =
        events.iter().map(|own| cells![&nights[own.night], check.runs[own.night].id, &own.text]);
    let table = section(
        "Accepted levels and changes of the setup",
        [Table::block(["night", "run", "event"], listed)],
    );
    let mut blocks = vec![Block::Text(format!(
        "Each row is a point over {runs}, the worst first. A night's time is divided by the reference that the point is held to. Choose a row to see its curve."
    ))];
    blocks.extend(keys.note());
    let (shown, all) = (rows.len(), check.timelines.len());
    if shown < all {
        let text = format!("These are the worst {shown} of {all} points");
        blocks.push(Block::Text(text + "; `halobench report --where` shows others."));
    }
    let table = (!events.is_empty()).then_some(table);
    blocks.push(Block::HeatMap(HeatMap { nights, steps, events, rows }));
    [Some(section("History", blocks)), table]
}
