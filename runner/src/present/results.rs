//! A run's results, troubles and provenance.

use anyhow::Result;
use halobench_model::Status;
use halobench_plots::{Block, Cell, Section, Table, Tone};
use halobench_results::{Column, Database, Group, Point, Provenance, Row, Run, Spread, Tally};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

use super::{Keys, bytes_cell, count_cell, described, figure_cell, section};
use crate::output::counted;

pub fn status_cell(status: Status) -> Cell {
    Cell::text(status).toned(match status {
        Status::Ok => Tone::Plain,
        Status::Skipped => Tone::Faint,
        _ => Tone::Bad,
    })
}

pub fn state(tally: &Tally) -> &'static str {
    if tally.missing == 0 { "finished" } else { "unfinished" }
}

pub fn title(run: &Run) -> String {
    let label = run.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    format!(
        "Run {}{label}: {} on {}, {}",
        run.id,
        run.suite,
        run.machine,
        to_the_second(&run.started)
    )
}

pub fn to_the_second(timestamp: &str) -> String {
    format!("{timestamp:.19}Z")
}

pub fn headline(run: &Run, tally: &Tally) -> Block {
    let mut parts: Vec<String> =
        tally.counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
    parts.extend((tally.missing > 0).then(|| {
        format!(
            "{} missing: unfinished; `halobench resume {}` goes on with it",
            tally.missing, run.id
        )
    }));
    parts.extend((tally.launch_faults > 0).then(|| {
        format!("but {} crashed or hung in MPI_Finalize", counted(tally.launch_faults, "launch"))
    }));
    let troubled = tally.missing > 0 || tally.has_failures();
    Block::Headline(Cell::text(format!("Rows: {}", parts.join(", "))).toned(if troubled {
        Tone::Bad
    } else {
        Tone::Plain
    }))
}

/// Each group's keys. Those of its run count only if there are several runs.
pub fn points(groups: &[Group]) -> Vec<Point> {
    let one_run = groups.iter().all(|group| group.run.id == groups[0].run.id);
    let columns = Column::all()
        .filter(|&column| column != Column::MpiVersion && !(one_run && column.belongs_to_run()));
    groups.iter().map(|group| group.point(columns.clone())).collect()
}

fn measured(group: &Group) -> usize {
    group.rows.iter().filter(|row| row.status == Status::Ok).count()
}

/// The gravest of the repeats' statuses, even if `--where` hides the one that is `wrong`.
fn status(group: &Group) -> Status {
    let shown = group.trouble().map_or(Status::Ok, |row| row.status);
    if group.is_wrong { Status::Wrong } else { shown }
}

/// Why a row has no time, and how the later attempts at a `wrong` one ended.
fn reason(row: &Row) -> String {
    let reason = row.reason.as_deref().unwrap_or_default();
    match Vec::from_iter(row.retries.iter().map(|status| status.name())).join(", ") {
        retries if retries.is_empty() => reason.to_owned(),
        retries => format!("{reason} (retried: {retries})"),
    }
}

/// Medians across launches; `metrics` are columns too.
pub fn table(groups: &[Group], metrics: &[String]) -> Vec<Block> {
    let points = points(groups);
    let keys = Keys::of(points.iter());
    let row = |(group, point): (&Group, &Point)| {
        let time = group.time_us();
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
        let disturbed = group
            .disturbances()
            .into_iter()
            .map(|(cause, count)| format!("{cause}{}", of_all(count)));
        let mut cells = keys.cells(point);
        cells.extend([
            bytes_cell(group.send_bytes.map(|bytes| bytes as u64)),
            figure_cell(time.map(|time| time.median)),
            range.map_or_else(Cell::default, |range| Cell::number(range, format!("{range:.0}%"))),
            figure_cell(group.uni_gbps().map(|rate| rate.median)),
        ]);
        cells.extend(
            metrics.iter().map(|name| figure_cell(group.metric(name).map(|spread| spread.median))),
        );
        cells.extend([
            Cell::text(format!("{}/{}", measured(group), group.rows.len())),
            Some(status(group))
                .filter(|&status| status != Status::Ok)
                .map_or_else(Cell::default, status_cell),
            Cell::text(Vec::from_iter(disturbed).join("; ")).toned(Tone::Bad),
            Cell::text(chosen.unwrap_or_default()).toned(Tone::Faint),
        ]);
        cells
    };
    let columns = keys
        .names()
        .chain(["sent", "time_us", "range", "uni_gbps"])
        .chain(metrics.iter().map(String::as_str))
        .chain(["ok", "status", "disturbed", "note"]);
    let table = Table::new(columns, groups.iter().zip(&points).map(row)).trimmed();
    keys.note().into_iter().chain((!groups.is_empty()).then_some(Block::Table(table))).collect()
}

/// Each reason once, the failures first.
pub fn troubles(groups: &[Group]) -> Option<Section> {
    let points = points(groups);
    let columns = Keys::of(points.iter()).columns;
    let mut by_reason: IndexMap<(Status, String), (u64, IndexSet<&Point>)> = IndexMap::new();
    for (group, point) in groups.iter().zip(&points) {
        for row in group.rows.iter().filter(|row| row.status != Status::Ok) {
            let entry = by_reason.entry((row.status, reason(row))).or_default();
            entry.0 += 1;
            entry.1.insert(point);
        }
    }
    by_reason.sort_by_cached_key(|(status, _), _| !status.failed());
    let row =
        |((status, reason), (rows, points)): (&(Status, String), &(u64, IndexSet<&Point>))| {
            let shared: Vec<Column> = columns
                .iter()
                .copied()
                .filter(|&column| {
                    points.iter().all(|point| point.get(column) == points[0].get(column))
                })
                .collect();
            let cases =
                if points.len() == 1 { String::new() } else { counted(points.len(), "point") };
            vec![
                status_cell(*status),
                count_cell(*rows),
                Cell::text(format!("{cases} {}", described(points[0], &shared)).trim()),
                Cell::text(reason),
            ]
        };
    let table =
        Table::new(["status", "rows", "where", "reason"], by_reason.iter().map(row)).trimmed();
    (!by_reason.is_empty()).then(|| section("Not measured", [Block::Table(table)]))
}

fn provenances<'a>(
    database: &Database,
    groups: &'a [Group],
) -> Result<IndexMap<&'a str, Provenance>> {
    let mpis: IndexSet<&str> = groups.iter().map(|group| group.mpi.as_str()).collect();
    mpis.into_iter()
        .map(|mpi| {
            Ok((mpi, Provenance::of(database, groups.iter().filter(|group| group.mpi == mpi))?))
        })
        .collect()
}

/// What all MPI builds share first, then each one's own.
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
    let cells = rows
        .into_iter()
        .map(|(mpi, name, value)| vec![Cell::text(mpi), Cell::text(name), Cell::text(value)]);
    Ok(section("Provenance", [Block::Table(Table::new(["mpi", "name", "value"], cells).trimmed())]))
}

pub fn run_json(run: &Run, tally: &Tally) -> Json {
    let mut json = json!({
        "run": run.id, "label": run.label, "machine": run.machine, "started": run.started, "suite": run.suite,
        "state": state(tally), "missing": tally.missing, "launch_faults": tally.launch_faults,
    });
    for &status in Status::ALL {
        json[status.name()] = tally.count(|other| other == status).into();
    }
    json
}

/// `groups` must have their metrics.
pub fn json(database: &Database, run: &Run, groups: &[Group]) -> Result<Json> {
    let median = |spread: Option<Spread>| spread.map(|spread| spread.median);
    let point = |group: &Group| {
        let names: IndexSet<&str> = group
            .with_median_choice()
            .flat_map(|row| &row.metrics)
            .map(|metric| metric.name.as_str())
            .collect();
        let metrics: IndexMap<_, _> =
            names.into_iter().map(|name| (name, median(group.metric(name)))).collect();
        let (time, rate) = (group.time_us(), median(group.uni_gbps()));
        let duplex = rate.filter(|_| group.case.is_duplex()).map(|rate| 2.0 * rate);
        let disturbed = Vec::from_iter(group.disturbances().into_keys()).join("; ");
        let retries = Vec::from_iter(group.rows.iter().flat_map(|row| &row.retries));
        let figures = json!({
            "mpi_version": group.mpi_version, "status": status(group),
            "reason": group.trouble().map(|row| &row.reason), "repeats": group.rows.len(), "measured": measured(group),
            "send_bytes": group.send_bytes, "time_us": median(time), "time_us_min": time.map(|time| time.low),
            "time_us_max": time.map(|time| time.high), "uni_gbps": rate, "duplex_gbps": duplex,
            "chosen": group.chosen(), "oversubscribed": group.oversubscribed, "metrics": metrics,
            "disturbed": (!disturbed.is_empty()).then_some(disturbed), "retries": retries,
        });
        joined(json!(group.identity()), figures)
    };
    let launch = |(_, launch): (i64, halobench_results::Launch)| json!({"mpi": launch.mpi, "started": launch.started, "command": launch.command, "log": launch.log});
    let details = json!({
        "command": run.command,
        "suite_text": database.suite_and_settings(run.id)?.map(|(text, _)| text),
        "points": groups.iter().map(point).collect::<Vec<_>>(),
        "provenance": provenances(database, groups)?,
        "launches": database.launches(run.id)?.into_iter().map(launch).collect::<Vec<_>>(),
    });
    Ok(joined(run_json(run, &database.tally(run.id)?), details))
}

/// The fields of two objects in one.
pub fn joined(mut first: Json, second: Json) -> Json {
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
