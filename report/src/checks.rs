//! Presents the verdicts of `check` as headlines and tables.

use halobench_analysis::statistics::LEVEL_NIGHTS;
use halobench_analysis::{Cause, Check, Finding, Gap, GapKind, Onset, SuspectHost, Verdict};
use halobench_model::{Key, TIME_US};
use itertools::Itertools;

use crate::cells::{JUDGEMENT, described, judgement_cells, number_cell, ratio_cell, status_cell};
use crate::results::to_the_second;
use crate::verdicts::{differences, key_columns, verdict_counts};
use crate::{Block, Cell, Section, Table, Tone, application, cells, counted, section, words};

/// One sentence for the points of each MPI build that are absent in the same way.
pub(crate) fn absences<'a>(gaps: impl Iterator<Item = &'a Gap>) -> impl Iterator<Item = String> {
    let absent = gaps.filter(|gap| matches!(gap.kind, GapKind::Absent(_)));
    let kinds = absent.map(|gap| (!gap.is_failure, gap.subject.get(Key::Mpi), words::gap(gap)));
    kinds.sorted().dedup_with_count().map(|(count, (is_harmless, mpi, text))| {
        let word = if is_harmless { "No longer in the suite" } else { "Missing" };
        format!("{word}: {} of {mpi}, {text}", counted(count, "point"))
    })
}

/// What has changed for each application whose finding is `wanted`.
pub(crate) fn spending(check: &Check, wanted: fn(&Finding) -> bool) -> impl Iterator<Item = Cell> {
    check.findings.overall.iter().filter(move |own| wanted(own)).filter_map(|own| {
        let [suite, mpi] = [Key::Suite, Key::Mpi].map(|key| own.subject.get(key));
        let text =
            application::sentence(&format!("Against earlier runs of {suite} under {mpi},"), own)?;
        Some(Cell::text(text).toned(words::tone(own.judgement.verdict)))
    })
}

/// The sentences that say what is wrong.
fn warnings(check: &Check) -> Vec<String> {
    let (findings, mut all) = (&check.findings, Vec::new());
    for (shared, cause) in findings.overall.iter().filter_map(|own| Some((own, own.cause?))) {
        let (name, ratio) = (words::shared_name(&shared.subject), words::ratio(&shared.judgement));
        let (points, how) = (counted(shared.evidence.points, "point"), words::cause(cause));
        all.push(format!("Slower: {name}, {how}: {ratio} over {points}"));
    }
    for SuspectHost { host, points, slow_nights } in &check.suspect_hosts {
        let points = counted(points, "point");
        all.push(format!("The {slow_nights} slow nights of {points} all ran on {host}, and no quick night since has; `halobench run health` tests it"));
    }
    all.extend(findings.gaps.iter().filter(|gap| !gap.is_of_a_point()).map(words::gap));
    if let count @ 1.. = findings.failures().count() {
        all.push(format!("{}: {}", failing_title(check), counted(count, "case")));
    }
    all.extend(absences(findings.gaps.iter()));
    let caveats = findings.points.iter().flat_map(|point| &point.caveats);
    for (count, caveat) in caveats.sorted().dedup_with_count() {
        let caveat = words::caveat(caveat, &findings.against);
        all.push(format!("Disturbed at {}: {caveat}", counted(count, "point")));
    }
    all
}

fn failing_title(Check { findings, .. }: &Check) -> &'static str {
    if findings.failures().all(|gap| gap.last_passed.is_some()) {
        "No longer passing"
    } else {
        "Failing"
    }
}

/// What could not be judged, and what to do next.
fn advice(Check { findings, other_machines, .. }: &Check) -> Vec<String> {
    let mut all = Vec::from_iter(words::pending(findings));
    if let count @ 1.. = findings.unjudged() {
        let points = counted(count, "point");
        all.push(format!("The history is too short for {points}: a verdict needs {LEVEL_NIGHTS} earlier undisturbed runs of the same case, MPI and machine."));
    }
    if !other_machines.is_empty() {
        let names = words::some_of(other_machines.iter().cloned(), 5, ", ");
        all.push(format!("This suite has also run on {names}. If that is this machine, name it with `machine:` in the site file."));
    }
    if let count @ 1.. =
        findings.gaps.iter().filter(|gap| gap.status().is_some() && !gap.is_failure).count()
    {
        all.push(format!("Still not passing, as was acknowledged: {}.", counted(count, "case")));
    }
    let mut causes = findings.points.iter().chain(&findings.overall).filter_map(|own| own.cause);
    if causes.any(|cause| cause != Cause::Expect)
        || findings.failures().chain(findings.missing()).next().is_some()
    {
        all.push("This fails until it is mended, or accepted with `halobench accept`.".into());
    }
    all
}

/// The output of `check`.
pub fn sections(check: &Check) -> Vec<Section> {
    [vec![headlines(check)], changes(check), tables(check), levels(check)].concat()
}

/// Says what was judged, and when that was measured.
fn title(Check { checked_runs, earlier_runs, .. }: &Check) -> String {
    let earlier = counted(earlier_runs, "earlier run");
    match &checked_runs[..] {
        [only] => format!(
            "Run {} of {} against {earlier} on {}",
            only.id,
            to_the_second(&only.started),
            only.machine
        ),
        runs => {
            let days = runs
                .first()
                .into_iter()
                .chain(runs.last())
                .map(|run| run.day())
                .dedup()
                .join(" to ");
            format!(
                "Runs {} of {days} against {earlier}",
                words::some_of(runs.iter().map(|run| run.id.to_string()), 8, ", ")
            )
        }
    }
}

pub(crate) fn headlines(check: &Check) -> Section {
    let onsets = check.onsets.iter().take(3).map(|onset| {
        Block::Headline(Cell::text(words::onset(onset)).toned(words::onset_tone(onset)))
    });
    let mut blocks = Vec::from_iter([verdict_counts(&check.findings)].into_iter().chain(onsets));
    blocks.extend(spending(check, Finding::is_judged).map(Block::Headline));
    blocks.extend(warnings(check).into_iter().map(Block::warning));
    blocks.extend(advice(check).into_iter().map(Block::Text));
    section(&title(check), blocks)
}

/// The points that could be judged and are not the `same`, and those that fail or are missing.
pub(crate) fn tables(check: &Check) -> Vec<Section> {
    let (findings, keys) = (&check.findings, key_columns(&check.findings));
    let is_notable =
        |point: &&Finding| point.is_judged() && point.judgement.verdict != Verdict::Same;
    let notable = findings.points.iter().filter(is_notable);
    let notable =
        notable.sorted_by_key(|own| (own.judgement.verdict, !own.is_pending)).map(|point| {
            let own = &point.evidence;
            let pending = point.is_pending.then(|| Cell::text("pending").toned(Tone::Faint));
            let cause = point.cause.map(Cell::text).or(pending);
            let run = own.run.as_ref().filter(|_| check.checked_runs.len() > 1);
            let run = run.map(|run| format!("{} of {}", run.id, run.day()));
            let limits = own.breaches.iter().map(words::breach).join("; ");
            let (since, caveats) = (
                own.since.as_ref().map(|since| format!("{since:.10}")),
                words::caveats(point, &findings.against),
            );
            let notes = cells![cause, since, run, own.units, own.accepted_run, limits, caveats];
            (
                &point.subject,
                [own.values.map(number_cell).into(), judgement_cells(&point.judgement), notes]
                    .concat(),
            )
        });
    let values =
        [if findings.metric == TIME_US { "reference_us" } else { "reference" }, &findings.metric];
    let notes = ["cause", "since", "run", "nights", "accepted run", "limit", "disturbed"];
    let has_notable = notable.len() > 0;
    let notable = keys
        .note()
        .into_iter()
        .chain([keys.table(&[&values[..], &JUDGEMENT, &notes].concat(), notable)]);
    let table = |title: &str, gaps: Vec<&Gap>| {
        let rows = gaps.iter().map(|gap| {
            let passed = gap.last_passed.as_deref().map(to_the_second);
            (
                &gap.subject,
                cells![
                    gap.status().map(status_cell),
                    passed,
                    gap.status().map(|_| words::gap(gap))
                ],
            )
        });
        (!gaps.is_empty())
            .then(|| section(title, [keys.table(&["status", "last passed", "reason"], rows)]))
    };
    let (failing, missing) = (findings.failures().collect(), findings.missing().collect());
    let all = [
        has_notable.then(|| section("Points that are not the same", notable)),
        table(failing_title(check), failing),
        table("Missing", missing),
    ];
    all.into_iter().flatten().collect()
}

/// What changed in the setup on each night since which some points have been worse or better.
pub(crate) fn changes(check: &Check) -> Vec<Section> {
    let of_onset = |Onset { mpi, run, started, differences: all, .. }: &Onset| {
        differences(
            &format!("What changed for {mpi} in run {run} of {started:.10}"),
            ["before", "since"],
            all,
        )
    };
    check.onsets.iter().unique_by(|own| (own.run, &own.mpi)).filter_map(of_onset).collect()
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
