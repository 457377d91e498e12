//! Presents the verdicts of `check` as headlines and tables.

use halobench_analysis::statistics::LEVEL_NIGHTS;
use halobench_analysis::{Cause, Check, Finding, GapKind, SuspectHost, Verdict};
use halobench_model::Key;
use itertools::Itertools;

use crate::cells::{JUDGEMENT, described, judgement_cells, number_cell, ratio_cell, status_cell};
use crate::results::to_the_second;
use crate::verdicts::{differences, key_columns, verdict_counts};
use crate::{Block, Section, Table, cells, counted, section, words};

/// The sentences that say what is wrong.
fn warnings(check: &Check) -> Vec<String> {
    let (findings, mut all) = (&check.findings, Vec::new());
    for (shared, cause) in findings.overall.iter().filter_map(|own| Some((own, own.cause?))) {
        let (name, ratio) = (words::shared_name(&shared.subject), words::ratio(&shared.judgement));
        let points = counted(shared.evidence.points, "point");
        all.push(format!("Slower: {name}, by a {cause} of {ratio} over {points}"));
    }
    for SuspectHost { host, points, slow_nights } in &check.suspect_hosts {
        let points = counted(points, "point");
        all.push(format!("The {slow_nights} slow nights of {points} all ran on {host}, and no quick night since has; `halobench run health` tests it"));
    }
    all.extend(findings.gaps.iter().filter(|gap| !gap.is_of_a_point()).map(words::gap));
    if let count @ 1.. = findings.failures().count() {
        all.push(format!("No longer passing: {}", counted(count, "case")));
    }
    let caveats = findings.points.iter().flat_map(|point| &point.caveats);
    for (count, caveat) in caveats.sorted().dedup_with_count() {
        let caveat = words::caveat(caveat, &findings.against);
        all.push(format!("Disturbed at {}: {caveat}", counted(count, "point")));
    }
    let absent = findings.gaps.iter().filter(|gap| matches!(gap.kind, GapKind::Absent));
    let mpis = absent.map(|gap| (gap.subject.get(Key::Mpi), words::gap(gap)));
    for (count, (mpi, text)) in mpis.sorted().dedup_with_count() {
        all.push(format!("{text}: {} of {mpi}", counted(count, "point")));
    }
    all
}

/// What could not be judged, and what to do next.
fn advice(Check { findings, other_machines, change_points, .. }: &Check) -> Vec<String> {
    let mut all = Vec::new();
    if let count @ 1.. = findings.unjudged() {
        let points = counted(count, "point");
        all.push(format!("The history is too short for {points}: a verdict needs {LEVEL_NIGHTS} earlier runs of the same case, MPI and machine."));
    }
    if !other_machines.is_empty() {
        let names = other_machines.iter().join(", ");
        all.push(format!("This suite has also run on {names}. If that is this machine, name it with `machine:` in the site file."));
    }
    let is_unpinned = findings.points.iter().all(|point| point.evidence.accepted_run.is_none());
    let mut causes = findings.points.iter().chain(&findings.overall).filter_map(|own| own.cause);
    let earlier = "`halobench accept RUN` holds later runs to an earlier one.";
    match (causes.any(|cause| cause != Cause::Expect), is_unpinned) {
        (true, true) => all.push(format!("If this is the new normal, say so with `halobench accept`. With nothing accepted, a step passes after {LEVEL_NIGHTS} days; {earlier}")),
        (true, false) => all.push("This fails until it is mended, or accepted with `halobench accept`.".into()),
        (false, true) if change_points.iter().any(|shift| shift.ratio > 1.0) => {
            all.push(format!("A slowdown below has become the new level. {earlier}"));
        }
        _ => {}
    }
    all
}

/// The output of `check`.
pub fn sections(check: &Check) -> Vec<Section> {
    [verdicts(check), changes(check), levels(check)].concat()
}

/// The verdicts and the new failures. Only the points that could be judged and are not the `same`
/// are listed.
pub(crate) fn verdicts(check: &Check) -> Vec<Section> {
    let (findings, keys) = (&check.findings, key_columns(&check.findings));
    let mut blocks = vec![verdict_counts(findings)];
    blocks.extend(warnings(check).into_iter().map(Block::warning));
    blocks.extend(advice(check).into_iter().map(Block::Text));
    let is_notable =
        |point: &&Finding| point.is_judged() && point.judgement.verdict != Verdict::Same;
    let notable =
        findings.points.iter().filter(is_notable).sorted_by_key(|own| own.judgement.verdict);
    if notable.len() > 0 {
        let rows = notable.map(|point| {
            let (own, cause) = (&point.evidence, point.cause.map(|cause| cause.to_string()));
            let run = own.run.filter(|_| check.checked_runs.len() > 1);
            let limits = own.breaches.iter().map(words::breach).join("; ");
            let caveats = words::caveats(point, &findings.against);
            let notes = cells![cause, run, own.units, own.accepted_run, limits, caveats];
            let value = vec![number_cell(own.values[1])];
            (&point.subject, [value, judgement_cells(&point.judgement), notes].concat())
        });
        let notes = ["cause", "run", "nights", "accepted run", "limit", "disturbed"];
        blocks.extend(keys.note());
        blocks.push(keys.table(&[&[&*findings.metric][..], &JUDGEMENT, &notes].concat(), rows));
    }
    let earlier = counted(check.earlier_runs, "earlier run");
    let title = match &check.checked_runs[..] {
        [only] => format!("Run {only} against {earlier} on {}", check.run.machine),
        runs => format!("Runs {} against {earlier}", runs.iter().join(", ")),
    };
    let failures = findings.failures().map(|gap| {
        let passed = gap.last_passed.as_ref().map(|(_, started)| to_the_second(started));
        (&gap.subject, cells![gap.status().map(status_cell), passed, words::gap(gap)])
    });
    let table = || {
        section("No longer passing", [keys.table(&["status", "last passed", "reason"], failures)])
    };
    [section(&title, blocks)]
        .into_iter()
        .chain(findings.failures().next().is_some().then(table))
        .collect()
}

/// What changed in the setup of each MPI build that got worse.
pub(crate) fn changes(check: &Check) -> Vec<Section> {
    let of_mpi = |(mpi, changes): (&String, &Vec<_>)| {
        differences(&format!("What changed for {mpi} in this run"), ["before", "now"], changes)
    };
    check.differences.iter().filter_map(of_mpi).collect()
}

/// The lasting shifts and the accepted references.
pub(crate) fn levels(check: &Check) -> Vec<Section> {
    let (keys, mut sections) = (key_columns(&check.findings), Vec::new());
    if !check.change_points.is_empty() {
        let rows = check.change_points.iter().map(|shift| {
            let example = described(&check.findings.points[shift.points[0]].subject, &keys.columns);
            let changes = shift.differences.iter();
            let changes = changes
                .map(|own| format!("{}: {} → {}", own.name, own.before, own.after))
                .join("; ");
            let (since, ratio) = (to_the_second(&shift.started), ratio_cell(Some(shift.ratio)));
            cells![since, shift.run, &shift.mpi, ratio, shift.points.len(), example, changes]
        });
        let names =
            ["since", "run", "mpi", "ratio", "points", "such as", "what changed that night"];
        sections.push(section("Lasting shifts", [Table::block(names, rows)]));
    }
    if !check.accepted.is_empty() {
        let rows = check.accepted.iter().map(|one| {
            let [started, accepted] = [&one.started, &one.accepted].map(|time| to_the_second(time));
            cells![one.run, started, one.points, accepted, one.note.as_deref()]
        });
        let table = Table::block(["run", "started", "points", "accepted", "note"], rows);
        sections.push(section("Accepted references", [table]));
    }
    sections
}
