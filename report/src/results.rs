//! Presents a run's results, its failed and skipped rows, and its provenance, as tables.

use anyhow::Result;
use halobench_dataset::{Dataset, Group, Provenance, Row, Run, StatusCounts};
use halobench_model::{Key, Parameters, Status, TIME_US, UNI_GBPS, Workload};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::cells::{KeyColumns, bytes_cell, described, number_cell, status_cell};
use crate::words::first_clause;
use crate::{Block, Cell, Section, Table, Tone, cells, counted, section};

const MAX_ALIKE_SKIPS: usize = 3;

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

pub(crate) fn row_counts(run: &Run, counts: &StatusCounts) -> Cell {
    let mut parts =
        counts.counts.iter().map(|(status, count)| format!("{count} {status}")).collect_vec();
    if let (missing @ 1.., id) = (counts.missing, run.id) {
        parts.push(format!(
            "{missing} missing: unfinished; `halobench resume {id}` goes on with it"
        ));
    }
    if let faults @ 1.. = counts.launch_faults {
        parts.push(format!("but {} crashed or hung in MPI_Finalize", counted(faults, "launch")));
    }
    let tone = if counts.missing > 0 || counts.has_failures() { Tone::Bad } else { Tone::Plain };
    Cell::text(format!("Rows: {}", parts.join(", "))).toned(tone)
}

/// The table of a run, and the rows that were not measured. Each name in `metrics` adds a column.
/// Without any, the metrics of users' programs do.
pub fn sections(
    run: &Run,
    counts: &StatusCounts,
    groups: &[Group],
    metrics: &[String],
) -> Vec<Section> {
    let mut blocks =
        table(groups, &if metrics.is_empty() { program_metrics(groups) } else { metrics.to_vec() });
    blocks.push(Block::Headline(row_counts(run, counts)));
    [section(&title(run), blocks)].into_iter().chain(unmeasured(groups)).collect()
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

/// The results table: one row for each group, with medians across its launches.
pub fn table(groups: &[Group], metrics: &[String]) -> Vec<Block> {
    let points = Group::points(groups);
    let keys = KeyColumns::of(points.iter());
    let row = |group: &Group| {
        let (passed, used) = (group.passed(), group.summarised().count());
        let of_all =
            |count| if count < passed { format!(" ({count} of {passed})") } else { String::new() };
        let range = group.spread(TIME_US).filter(|_| used > 1).map(|time| {
            let percent = 100.0 * (time.high - time.low) / time.median;
            Cell::number(percent, format!("{percent:.0}%"))
        });
        let [time, rate] = [TIME_US, UNI_GBPS].map(|name| number_cell(group.median(name)));
        let mut cells =
            cells![bytes_cell(group.send_bytes.map(|bytes| bytes as u64)), time, range, rate];
        cells.extend(metrics.iter().map(|name| number_cell(group.median(name))));
        let marked = |(cause, count)| format!("{cause}{}", of_all(count));
        let disturbed = Cell::text(group.disturbances().into_iter().map(marked).join("; "));
        let chosen = group
            .chosen()
            .map(|own| format!("{own}{}", of_all(group.with_median_choice().count())));
        let state = group.is_in_other_state.then(|| "another state".into());
        let status = Some(group.status()).filter(|&status| status != Status::Ok).map(status_cell);
        let note = Cell::text(chosen.into_iter().chain(state).join("; ")).toned(Tone::Faint);
        let count = format!("{passed}/{}", group.rows.len());
        cells.extend(cells![count, status, disturbed.toned(Tone::Bad), note]);
        cells
    };
    let metrics = Vec::from_iter(metrics.iter().map(String::as_str));
    let notes = ["ok", "status", "disturbed", "note"];
    let names = [&["sent", TIME_US, "range", UNI_GBPS], &metrics[..], &notes].concat();
    let mut blocks = Vec::from_iter(keys.note());
    if groups.iter().flat_map(Group::measured).any(|row| row.is_set_aside) {
        let note = "The machine changed between states. Times are from the most common one, unless a note says otherwise.";
        blocks.push(Block::Text(note.into()));
    }
    blocks.extend(
        (!groups.is_empty()).then(|| keys.table(&names, points.iter().zip(groups.iter().map(row)))),
    );
    blocks
}

/// The table of the rows that were not measured. It lists each reason once, failures before skips.
/// Many skips whose reasons begin alike share a line.
pub fn unmeasured(groups: &[Group]) -> Option<Section> {
    reasons("Not measured", groups, |status| status != Status::Ok)
}

/// As [`unmeasured`], for the rows whose status `is_wanted`.
pub(crate) fn reasons(
    title: &str,
    groups: &[Group],
    is_wanted: fn(Status) -> bool,
) -> Option<Section> {
    let points = Group::points(groups);
    let columns = KeyColumns::of(points.iter()).columns;
    let skips =
        groups.iter().flat_map(|group| &group.rows).filter(|row| row.status == Status::Skipped);
    let alike = skips.map(Row::cause).unique().into_group_map_by(|cause| first_clause(cause));
    let line = |row: &Row| match alike.get(first_clause(row.cause())) {
        Some(all) if row.status == Status::Skipped && all.len() > MAX_ALIKE_SKIPS => {
            format!("{} (and {} reasons like it)", all[0], all.len() - 1)
        }
        _ => reason(row),
    };
    // The one row of a program that failed belongs to each point of its table.
    let mut by_reason = IndexMap::<_, (IndexSet<i64>, IndexSet<&Parameters>)>::new();
    for (group, point) in groups.iter().zip(&points) {
        for row in group.rows.iter().filter(|row| is_wanted(row.status)) {
            let (rows, points) = by_reason.entry((row.status, line(row))).or_default();
            rows.insert(row.id);
            points.insert(point);
        }
    }
    by_reason.sort_by_cached_key(|(status, _), _| !status.failed());
    let rows = by_reason.iter().map(|((status, reason), (rows, points))| {
        let is_shared = |key: &Key| points.iter().map(|point| point.get(*key)).all_equal();
        let shared = described(points[0], &columns.iter().copied().filter(is_shared).collect_vec());
        let count = if points.len() == 1 { String::new() } else { counted(points.len(), "point") };
        cells![status_cell(*status), rows.len(), format!("{count} {shared}").trim(), reason]
    });
    (rows.len() > 0)
        .then(|| section(title, [Table::block(["status", "rows", "where", "reason"], rows)]))
}

pub(crate) fn provenances<'a>(
    data: &dyn Dataset,
    groups: &'a [Group],
) -> Result<IndexMap<&'a str, Provenance>> {
    let of = |mpi| Provenance::of(data, groups.iter().filter(|group| group.mpi == mpi));
    groups.iter().map(|group| &*group.mpi).unique().map(|mpi| Ok((mpi, of(mpi)?))).collect()
}

/// The provenance table. Entries that all MPI builds share come first, then those of each build.
pub fn provenance(data: &dyn Dataset, run: &Run, groups: &[Group]) -> Result<Section> {
    let all = provenances(data, groups)?;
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
    Ok(section("Provenance", [Table::block(["mpi", "name", "value"], cells)]))
}
