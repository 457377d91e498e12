//! Presents the verdicts of `check` as headlines and tables.

use std::collections::BTreeMap;

use halobench_model::{Key, Value};
use halobench_plots::{Block, Cell, Section, Table, cells};
use halobench_results::statistics::{Cause, LEVEL_NIGHTS, Verdict};
use halobench_results::{Check, SharedChange, UnmatchedRule};
use itertools::Itertools;

use super::cells::{KeyColumns, described, number_cell};
use super::results::{status_cell, to_the_second};
use super::section;
use super::verdicts::{
    JUDGEMENT, differences, judgement_cells, ratio_text, verdict_counts, warning,
};
use crate::output::counted;

/// Such as `the points of openmpi on lumi together`.
pub fn shared_name(SharedChange { machine, mpi, .. }: &SharedChange) -> String {
    let of_mpi = mpi.as_ref().map(|mpi| format!(" of {mpi}")).unwrap_or_default();
    format!("the points{of_mpi} on {machine} together")
}

pub fn unmatched_text(UnmatchedRule { rule, is_required }: &UnmatchedRule) -> String {
    format!(
        "The {} limit on {rule} matches no measured row",
        if *is_required { "suite's" } else { "site's" }
    )
}

/// The sentences that say what is wrong, and what could not be judged.
fn findings(check: &Check) -> Vec<Block> {
    let mut blocks = vec![verdict_counts(|verdict| check.count(verdict), check.margin)];
    for (shared, cause) in check.overall.iter().filter_map(|shared| Some((shared, shared.cause?))) {
        let (name, ratio) = (shared_name(shared), ratio_text(&shared.judgement));
        blocks.push(warning(format!(
            "Slower: {name}, by a {cause} of {ratio} over {}",
            counted(shared.points, "point")
        )));
    }
    for suspect in &check.suspect_hosts {
        let (nights, points) = (suspect.slow_nights, counted(suspect.points, "point"));
        blocks.push(warning(format!("The {nights} slow nights of {points} all ran on {}, and no quick night since has; `halobench run health` tests it", suspect.host)));
    }
    for rule in &check.unmatched_rules {
        blocks.push(if rule.is_required {
            warning(unmatched_text(rule))
        } else {
            Block::Text(unmatched_text(rule))
        });
    }
    blocks.extend((check.missing > 0).then(|| {
        warning(format!("A run is unfinished: it lacks {}", counted(check.missing, "row")))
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
    let is_unpinned = check.points.iter().all(|point| point.accepted_run.is_none());
    let causes = check
        .points
        .iter()
        .map(|point| point.cause)
        .chain(check.overall.iter().map(|shared| shared.cause));
    if causes.flatten().any(|cause| cause != Cause::Expect) {
        blocks.push(Block::Text(match is_unpinned {
            true => format!("If this is the new normal, say so with `halobench accept`. With nothing accepted, a step passes after {LEVEL_NIGHTS} days; `halobench accept RUN` holds later runs to an earlier one."),
            false => "This fails until it is mended, or accepted with `halobench accept`.".into(),
        }));
    } else if is_unpinned && check.change_points.iter().any(|shift| shift.ratio > 1.0) {
        blocks.push(Block::Text("A slowdown below has become the new level. `halobench accept RUN` holds later runs to an earlier one.".into()));
    }
    blocks
}

/// The output of `check`.
pub fn sections(check: &Check) -> Vec<Section> {
    [verdicts(check), changes(check), levels(check)].concat()
}

fn key_columns(check: &Check) -> KeyColumns {
    let failed = check.failures.iter().map(|failure| &failure.point);
    KeyColumns::of(check.points.iter().map(|checked| &checked.point).chain(failed))
}

/// The verdicts and the new failures. Only the points that could be judged and are not the `same`
/// are listed.
pub fn verdicts(check: &Check) -> Vec<Section> {
    let keys = key_columns(check);
    let mut blocks = findings(check);
    let notable = check
        .points
        .iter()
        .filter(|point| point.is_judged() && point.judgement.verdict != Verdict::Same);
    let notable = notable.sorted_by_key(|checked| checked.judgement.verdict).collect_vec();
    if !notable.is_empty() {
        let rows = notable.iter().map(|checked| {
            let figures = [number_cell(Some(checked.value))]
                .into_iter()
                .chain(judgement_cells(&checked.judgement));
            let run = (check.checked_runs.len() > 1).then_some(checked.run as u64);
            let (cause, accepted) = (
                checked.cause.map(|cause| cause.to_string()),
                checked.accepted_run.map(|run| run as u64),
            );
            let notes = cells![
                cause,
                run,
                checked.nights,
                accepted,
                checked.broken_limits.join("; "),
                checked.disturbed.as_deref()
            ];
            (&checked.point, figures.chain(notes))
        });
        let notes = ["cause", "run", "nights", "accepted run", "limit", "disturbed"];
        blocks.extend(keys.note());
        blocks.push(keys.table(&[&[&*check.metric][..], &JUDGEMENT, &notes].concat(), rows));
    }
    let earlier = counted(check.earlier_runs, "earlier run");
    let title = match &check.checked_runs[..] {
        [only] => format!("Run {only} against {earlier} on {}", check.machine),
        runs => format!("Runs {} against {earlier}", runs.iter().join(", ")),
    };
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
    sections
}

/// What changed in the setup of each MPI build that got worse.
pub fn changes(check: &Check) -> Vec<Section> {
    let of_mpi = |(mpi, changes): (&String, &Vec<_>)| {
        differences(&format!("What changed for {mpi} in this run"), ["before", "now"], changes)
    };
    check.differences.iter().filter_map(of_mpi).collect()
}

/// The lasting shifts and the accepted references.
pub fn levels(check: &Check) -> Vec<Section> {
    let (keys, mut sections) = (key_columns(check), Vec::new());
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
    if !check.accepted.is_empty() {
        let rows = check.accepted.iter().map(|one| {
            cells![
                one.run as u64,
                to_the_second(&one.started),
                one.points,
                to_the_second(&one.accepted),
                one.note.as_deref()
            ]
        });
        let table = Table::new(["run", "started", "points", "accepted", "note"], rows);
        sections.push(section("Accepted references", [Block::Table(table.trimmed())]));
    }
    sections
}
