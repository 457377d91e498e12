//! Presents a run's results, its failed and skipped rows, and its provenance, as tables and as
//! JSON.

use anyhow::Result;
use halobench_model::{DUPLEX_GBPS, Key, Parameters, Status, TIME_US, UNI_GBPS, Workload};
use halobench_plots::{Block, Cell, Section, Table, Tone, cells, significant};
use halobench_results::{Database, Group, Provenance, Row, Run, Spread, States, StatusCounts};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::cells::{KeyColumns, bytes_cell, described, number_cell};
use super::section;
use crate::output::counted;

pub fn status_cell(status: Status) -> Cell {
    Cell::text(status).toned(match status {
        Status::Ok => Tone::Plain,
        Status::Skipped => Tone::Faint,
        _ => Tone::Bad,
    })
}

pub fn state(counts: &StatusCounts) -> &'static str {
    if counts.missing == 0 { "finished" } else { "unfinished" }
}

pub fn title(run: &Run) -> String {
    let label = run.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    let Run { id, suite, machine, started, .. } = run;
    format!("Run {id}{label}: {suite} on {machine}, {}", to_the_second(started))
}

pub fn to_the_second(timestamp: &str) -> String {
    format!("{timestamp:.19}Z")
}

pub fn headline(run: &Run, counts: &StatusCounts) -> Block {
    Block::Headline(row_counts(run, counts))
}

pub fn row_counts(run: &Run, counts: &StatusCounts) -> Cell {
    let mut parts: Vec<String> =
        counts.counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
    parts.extend((counts.missing > 0).then(|| {
        format!(
            "{} missing: unfinished; `halobench resume {}` goes on with it",
            counts.missing, run.id
        )
    }));
    parts.extend((counts.launch_faults > 0).then(|| {
        format!("but {} crashed or hung in MPI_Finalize", counted(counts.launch_faults, "launch"))
    }));
    let troubled = counts.missing > 0 || counts.has_failures();
    Cell::text(format!("Rows: {}", parts.join(", "))).toned(if troubled {
        Tone::Bad
    } else {
        Tone::Plain
    })
}

/// The parameters that identify each group. The run's own keys, such as its label, are included
/// only if the groups come from several runs.
pub fn points(groups: &[Group]) -> Vec<Parameters> {
    let one_run = groups.iter().all(|group| group.run.id == groups[0].run.id);
    groups.iter().map(if one_run { Group::identity } else { Group::parameters }).collect()
}

fn measured(group: &Group) -> usize {
    group.rows.iter().filter(|row| row.status == Status::Ok).count()
}

/// The most severe status among the repeats. It is `wrong` if any repeat failed verification, even
/// one that `--where` hides.
fn status(group: &Group) -> Status {
    let shown = group.worst_row().map_or(Status::Ok, |row| row.status);
    if group.is_wrong { Status::Wrong } else { shown }
}

/// Why a row failed or was skipped. For a `wrong` row that was retried, it adds how the retries
/// ended.
fn reason(row: &Row) -> String {
    let reason = row.reason.as_deref().unwrap_or_default();
    match row.retries.iter().map(|status| status.name()).join(", ") {
        retries if retries.is_empty() => reason.to_owned(),
        retries => format!("{reason} (retried: {retries})"),
    }
}

/// The names of the metrics that users' programs gave through their patterns.
pub fn program_metrics<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Vec<String> {
    let own = groups.into_iter().filter(|group| group.case.workload() == Some(Workload::Program));
    let measurements = own.flat_map(|group| &group.rows).flat_map(|row| &row.measurements);
    measurements.map(|measurement| &measurement.metric).unique().cloned().collect()
}

/// The states of the machine in `groups`, if any one of them was measured in several. Otherwise the
/// groups differ only as their placements do.
pub fn changing_states<'a>(groups: impl IntoIterator<Item = &'a Group> + Clone) -> Option<States> {
    let rows = groups.clone().into_iter().flat_map(Group::measured);
    let changes = groups.into_iter().any(|group| group.states().are_several());
    changes.then(|| States::of(rows.map(|row| row.core_latency_ns))).filter(States::are_several)
}

/// A state's name, which is its core latency, such as `100 ns`.
pub fn state_name(states: &States, index: Option<usize>) -> Option<String> {
    Some(format!("{} ns", significant(states.latency_ns(index?)?, 2)))
}

/// The results table: one row for each group and state of the machine, with medians across its
/// launches. Each name in `metrics` adds a column.
pub fn table(groups: &[Group], metrics: &[String]) -> Vec<Block> {
    let points = points(groups);
    let keys = KeyColumns::of(points.iter());
    let states = changing_states(groups);
    let row = |whole: &Group, state: Option<String>, group: &Group| {
        let time = group.spread(TIME_US);
        let range = time
            .filter(|_| measured(group) > 1)
            .map(|time| 100.0 * (time.high - time.low) / time.median);
        let of_all = |count: usize| match measured(group) {
            all if count < all => format!(" ({count} of {all})"),
            _ => String::new(),
        };
        let chosen = group
            .chosen()
            .map(|chosen| format!("{chosen}{}", of_all(group.with_median_choice().count())));
        let marked = |(cause, count)| format!("{cause}{}", of_all(count));
        let disturbed = group.disturbances().into_iter().map(marked).join("; ");
        let mut cells = Vec::from([
            Cell::from(state),
            bytes_cell(group.send_bytes.map(|bytes| bytes as u64)),
            number_cell(time.map(|time| time.median)),
            range.map_or_else(Cell::default, |range| Cell::number(range, format!("{range:.0}%"))),
            number_cell(group.spread(UNI_GBPS).map(|rate| rate.median)),
        ]);
        cells.extend(
            metrics.iter().map(|name| number_cell(group.spread(name).map(|spread| spread.median))),
        );
        let status = Some(status(whole)).filter(|&status| status != Status::Ok);
        cells.extend([
            Cell::text(format!("{}/{}", measured(group), whole.rows.len())),
            status.map_or_else(Cell::default, status_cell),
            Cell::text(disturbed).toned(Tone::Bad),
            Cell::from(chosen).toned(Tone::Faint),
        ]);
        cells
    };
    let metrics = Vec::from_iter(metrics.iter().map(String::as_str));
    let notes = ["ok", "status", "disturbed", "note"];
    let names = [&["state", "sent", TIME_US, "range", UNI_GBPS], &metrics[..], &notes].concat();
    let rows = |whole: &Group| match &states {
        Some(states) => whole
            .by_state(states)
            .iter()
            .map(|(index, part)| row(whole, state_name(states, *index), part))
            .collect(),
        None => vec![row(whole, None, whole)],
    };
    let rows = points
        .iter()
        .zip(groups)
        .flat_map(|(point, group)| rows(group).into_iter().map(move |cells| (point, cells)));
    let table = keys.table(&names, rows);
    let note = "The machine changed between several states, which have a line each. A state is named by the latency between the ranks' cores.";
    keys.note()
        .into_iter()
        .chain(states.is_some().then(|| Block::Text(note.into())))
        .chain((!groups.is_empty()).then_some(table))
        .collect()
}

/// The table of the rows that were not measured. It lists each reason once, failures before skips.
pub fn unmeasured(groups: &[Group]) -> Option<Section> {
    reasons("Not measured", groups, |status| status != Status::Ok)
}

/// As [`unmeasured`], for the rows whose status `is_wanted`.
pub fn reasons(title: &str, groups: &[Group], is_wanted: fn(Status) -> bool) -> Option<Section> {
    let points = points(groups);
    let columns = KeyColumns::of(points.iter()).columns;
    let mut by_reason: IndexMap<(Status, String), (u64, IndexSet<&Parameters>)> = IndexMap::new();
    for (group, point) in groups.iter().zip(&points) {
        for row in group.rows.iter().filter(|row| is_wanted(row.status)) {
            let entry = by_reason.entry((row.status, reason(row))).or_default();
            entry.0 += 1;
            entry.1.insert(point);
        }
    }
    by_reason.sort_by_cached_key(|(status, _), _| !status.failed());
    let row =
        |((status, reason), (rows, points)): ((Status, String), (u64, IndexSet<&Parameters>))| {
            let is_shared = |key: &Key| points.iter().map(|point| point.get(*key)).all_equal();
            let shared =
                described(points[0], &columns.iter().copied().filter(is_shared).collect_vec());
            let cases =
                if points.len() == 1 { String::new() } else { counted(points.len(), "point") };
            cells![status_cell(status), rows, format!("{cases} {shared}").trim(), reason]
        };
    let table = Table::new(["status", "rows", "where", "reason"], by_reason.into_iter().map(row));
    (!table.rows.is_empty()).then(|| section(title, [Block::Table(table.trimmed())]))
}

fn provenances<'a>(
    database: &Database,
    groups: &'a [Group],
) -> Result<IndexMap<&'a str, Provenance>> {
    let mpis: IndexSet<&str> = groups.iter().map(|group| group.mpi.as_str()).collect();
    let of = |mpi| Provenance::of(database, groups.iter().filter(|group| group.mpi == mpi));
    mpis.into_iter().map(|mpi| Ok((mpi, of(mpi)?))).collect()
}

/// The provenance table. Entries that all MPI builds share come first, then those of each build.
pub fn provenance(database: &Database, run: &Run, groups: &[Group]) -> Result<Section> {
    let all = provenances(database, groups)?;
    let mut rows =
        Vec::from_iter(run.command.as_ref().map(|command| ("", "command", command.clone())));
    for (index, (&mpi, own)) in all.iter().enumerate() {
        for (name, values) in &own.0 {
            match all.values().all(|other| other.0.get(name) == Some(values)) {
                true => rows.extend((index == 0).then(|| ("", name.as_str(), own.text(name)))),
                false => rows.push((mpi, name, own.text(name))),
            }
        }
    }
    rows.sort_by_key(|row| !row.0.is_empty());
    let cells = rows.into_iter().map(|(mpi, name, value)| cells![mpi, name, value]);
    Ok(section("Provenance", [Block::Table(Table::new(["mpi", "name", "value"], cells).trimmed())]))
}

pub fn run_json(run: &Run, counts: &StatusCounts) -> Json {
    let mut json = json!({
        "run": run.id, "label": run.label, "machine": run.machine, "started": run.started, "suite": run.suite,
        "state": state(counts), "missing": counts.missing, "launch_faults": counts.launch_faults,
    });
    for &status in Status::ALL {
        json[status.name()] = counts.count(|other| other == status).into();
    }
    json
}

/// One run as JSON. `groups` must have been loaded with their metrics.
pub fn json(database: &Database, run: &Run, groups: &[Group]) -> Result<Json> {
    let median = |spread: Option<Spread>| spread.map(|spread| spread.median);
    let point = |group: &Group| {
        let measurements = group.with_median_choice().flat_map(|row| &row.measurements);
        let names = measurements.map(|measurement| measurement.metric.as_str());
        let metrics: IndexMap<_, _> =
            names.map(|name| (name, median(group.spread(name)))).collect();
        let (time, rate) = (group.spread(TIME_US), median(group.spread(UNI_GBPS)));
        let duplex = median(group.spread(DUPLEX_GBPS));
        let disturbed = group.disturbances().into_keys().join("; ");
        let retries = Vec::from_iter(group.rows.iter().flat_map(|row| &row.retries));
        let in_state = |(_, part): (Option<usize>, Group)| json!({"core_latency_ns": part.core_latency_ns(), "measured": measured(&part), "time_us": median(part.spread(TIME_US))});
        let states = group
            .by_state(&group.states())
            .into_iter()
            .filter(|part| part.0.is_some())
            .map(in_state)
            .collect_vec();
        let figures = json!({
            "mpi_version": group.mpi_version, "status": status(group),
            "reason": group.worst_row().map(|row| &row.reason), "repeats": group.rows.len(), "measured": measured(group),
            "send_bytes": group.send_bytes, "time_us": median(time), "time_us_min": time.map(|time| time.low),
            "time_us_max": time.map(|time| time.high), "uni_gbps": rate, "duplex_gbps": duplex,
            "chosen": group.chosen(), "oversubscribed": group.oversubscribed, "metrics": metrics,
            "disturbed": (!disturbed.is_empty()).then_some(disturbed), "retries": retries, "states": states,
        });
        joined(json!(group.identity()), figures)
    };
    let launch = |(_, launch): (i64, halobench_results::Launch)| json!({"mpi": launch.mpi, "started": launch.started, "command": launch.command, "log": launch.log});
    let details = json!({
        "command": run.command,
        "suite_text": database.suite_and_settings(run.id)?.map(|(text, _)| text),
        "points": groups.iter().map(point).collect_vec(),
        "provenance": provenances(database, groups)?,
        "launches": database.launches(run.id)?.into_iter().map(launch).collect_vec(),
    });
    Ok(joined(run_json(run, &database.status_counts(run.id)?), details))
}

/// Merges the fields of two JSON objects.
pub fn joined(mut first: Json, second: Json) -> Json {
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
