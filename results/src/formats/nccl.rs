//! Parses the output of nccl-tests and rccl-tests.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::LazyLock;

use anyhow::Result;
use halobench_model::protocol::Failure;
use halobench_model::{
    BUSBW_GBPS, Enqueue, Key, Measurement, Parameters, Reduce, Status, Value, Workload,
};
use itertools::Itertools;
use regex::Regex;

use super::table::{
    Format, Line, dtype_of, message_row, parse_bytes, parse_count, parse_number, set_time,
    set_variant,
};
use crate::secrets::mask;
use crate::{MEAN_OF_RANKS, Record};

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(all_reduce|all_gather|broadcast|reduce_scatter|reduce|alltoallv?|gather|scatter|sendrecv|hypercube)_perf(?:_mpi)?\b")
        .expect("a valid pattern")
});
static DEVICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Rank (\d+) (?:Group (\d+) )?Pid \d+ on (\S+) device \d+ \[\S+\] ?(.*)")
        .expect("a valid pattern")
});
static AMD_CARD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(amd|instinct|radeon|vega|arcturus|aldebaran|gfx|mi\d)")
        .expect("a valid pattern")
});
static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bTest (?:[A-Z]+ )?failure\b").expect("a valid pattern"));
const STARTING: &str = "Collective test starting";
/// Only the rows of these tests have this metric.
pub const ALGBW_GBPS: &str = "algbw_gbps";

/// Turns the tests' options `graph` and `blocking` into `enqueue`. Without either, they queue their
/// iterations on a stream and wait once.
pub fn set_enqueue(case: &mut Parameters) {
    let graph = Key::any("graph");
    let enqueue = match (case.get(graph), case.get(Key::Calls)) {
        (_, calls) if *calls == "blocking".into() => Enqueue::Single,
        (Value::Null, _) => Enqueue::Stream,
        _ => Enqueue::Graph,
    };
    *case = case.without(&[graph, Key::Calls]).with(Key::Enqueue, enqueue.name());
}

/// What the lines above a table have said about it.
#[derive(Default)]
struct Preamble {
    /// The tests that were named, by the log itself or by a command line. Only one tells the `op`.
    programs: BTreeSet<String>,
    /// The group and the host of each rank.
    devices: BTreeMap<u32, (String, String)>,
    backend: Option<&'static str>,
    variants: Parameters,
    is_in_place_only: bool,
}

struct Table {
    preamble: Preamble,
    columns: Vec<String>,
    /// The index of each row among the log's, with its `error` over the tolerance of its type.
    errors: Vec<(usize, f64)>,
}

#[derive(Default)]
pub struct Reader {
    preamble: Preamble,
    table: Option<Table>,
}

impl Preamble {
    fn read(&mut self, line: &Line) {
        if line.text.starts_with(STARTING) {
            self.programs.clear();
        }
        if line.text.contains("_perf") && !line.text.starts_with("Collective test concluded") {
            self.programs.extend(PROGRAM.captures_iter(line.text).map(|found| found[1].to_owned()));
        }
        match *line.words {
            // A launch that died before its table must not lend the next one its devices.
            ["nThread", ..] => {
                (self.devices, self.variants) = Default::default();
                for (name, pattern, usual) in
                    [("aggregated", ["agg", "iters:"], "1"), ("graph", ["", "graph:"], "0")]
                {
                    let is_it = |three: &&[&str]| {
                        three[0].starts_with(pattern[0]) && three[1] == pattern[1]
                    };
                    let value = line.words.windows(3).find(is_it).map(|three| three[2]);
                    value
                        .filter(|&value| value != usual)
                        .inspect(|value| set_variant(&mut self.variants, name, value));
                }
            }
            ["Blocking", "Enabled:", ..] => set_variant(&mut self.variants, "calls", "blocking"),
            ["in-place"] => self.is_in_place_only = true,
            ["rccl-tests:" | "RCCL", ..] => self.backend = Some("hip"),
            ["Rank", ..] => {
                let Some(found) = DEVICE.captures(line.text) else { return };
                let group = found.get(2).map_or("", |group| group.as_str()).to_owned();
                self.devices
                    .extend(found[1].parse().map(|rank| (rank, (group, found[3].to_owned()))));
                if AMD_CARD.is_match(&found[4]) {
                    self.backend = Some("hip");
                } else if !found[4].is_empty() {
                    self.backend.get_or_insert("cuda");
                }
            }
            _ => {}
        }
    }

    fn op(&self) -> Option<String> {
        let program = self.programs.iter().exactly_one().ok()?;
        Some(program.replace("all_", "all").replace("broadcast", "bcast"))
    }

    /// A row with the keys that all of the test's rows share.
    fn row(&self, bytes: Option<u64>) -> Record {
        let (Self { devices, backend, variants, .. }, op) = (self, self.op());
        let workload =
            if op.as_deref() == Some("sendrecv") { Workload::P2p } else { Workload::Collective };
        let groups = devices.values().map(|device| &device.0).unique().count();
        let mut record = message_row(workload, "", bytes, self.ranks());
        let case = &mut record.case;
        case.set(Key::Op, op.as_deref());
        case.set(Key::Method, "nccl");
        case.set(Key::Backend, *backend);
        variants.iter().for_each(|(key, value)| case.set(*key, value.clone()));
        set_enqueue(case);
        case.set(Key::any("groups"), Some(groups as i64).filter(|&groups| groups > 1));
        let is_complete = self.ranks() == Some(devices.len() as i64);
        record.nodes =
            is_complete.then(|| devices.values().map(|device| &device.1).unique().count() as i64);
        record.over_ranks = Some(MEAN_OF_RANKS.into());
        record
    }

    /// The highest rank counts, so that a list that was shortened in its middle still tells.
    fn ranks(&self) -> Option<i64> {
        parse_count(&(u64::from(*self.devices.last_key_value()?.0) + 1).to_string())
    }
}

impl Reader {
    /// The row of the test that has just failed. It has no size, because the log does not say at which.
    /// Every rank reports a failure, and only the first report finds a test.
    fn crashed(&mut self, report: &str) -> Option<Record> {
        let preamble =
            self.table.take().map_or_else(|| mem::take(&mut self.preamble), |table| table.preamble);
        if preamble.devices.is_empty() && preamble.programs.is_empty() {
            return None;
        }
        let reason = format!("the test failed: {:.200}", mask(report));
        Some(preamble.row(None).failed(Failure::new(Status::Crashed, reason)))
    }
}

impl Format for Reader {
    fn is_title(&self, text: &str) -> bool {
        [STARTING, "nThread ", "nccl-tests version", "size count type "]
            .iter()
            .any(|start| text.starts_with(start))
    }

    fn end_table(&mut self) {
        self.table = None;
    }

    fn is_in_table(&self) -> bool {
        self.table.is_some()
    }

    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> Result<()> {
        self.preamble.read(line);
        match line.words {
            ["size", "count", "type", ..] => {
                let columns = line.words.iter().map(|word| word.replace('#', "")).collect();
                self.table = Some(Table {
                    preamble: mem::take(&mut self.preamble),
                    columns,
                    errors: Vec::new(),
                });
            }
            _ if self.is_title(line.text) => self.table = None,
            ["Out", "of", "bounds", .., outcome] => {
                let table = self.table.take().filter(|_| *outcome == "FAILED");
                table.inspect(|table| table.mark_errors(rows));
            }
            _ if FAILURE.is_match(line.text) => rows.extend(self.crashed(line.text)),
            words if !line.is_comment => {
                if let Some(table) = &mut self.table
                    && let Some((record, error)) = table.row(words)
                {
                    table.errors.extend(error.map(|error| (rows.len(), error)));
                    rows.push(record);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The bytes of an element, and the rounding difference that the old tests allow for each rank.
fn element(type_name: &str) -> Option<(u64, f64)> {
    Some(match type_name {
        "half" | "bfloat16" => (2, 1e-2),
        "float" => (4, 1e-5),
        "double" => (8, 1e-12),
        "int32" | "uint32" => (4, 1e-200),
        "int64" | "uint64" => (8, 1e-200),
        name if name.contains('8') => (1, 1e-200),
        _ => return None,
    })
}

impl Table {
    /// The old `error` column is a rounding difference, which is a fault only in a test that failed.
    /// Then the rows beyond the tolerance are to blame, or all of them if none is.
    fn mark_errors(&self, rows: &mut [Record]) {
        let has_culprit = self.errors.iter().any(|&(_, error)| error > 1.0);
        for &(index, _) in self.errors.iter().filter(|&&(_, error)| error > 1.0 || !has_culprit) {
            if let Some(row) = rows.get_mut(index) {
                *row = mem::take(row).failed(Failure::wrong("the test found values out of bounds"));
            }
        }
    }

    /// The row, and its `error` over the tolerance if the table has that column.
    fn row(&self, words: &[&str]) -> Option<(Record, Option<f64>)> {
        let mut columns = self.columns.iter().map(String::as_str).collect_vec();
        // A timestamp is two words, and the old alltoall leaves its `redop` blank.
        columns.extend(columns.contains(&"timestamp").then_some("time of day"));
        if words.get(3).is_some_and(|word| parse_number(word).is_some())
            && columns.contains(&"error")
        {
            columns.retain(|&name| name != "redop");
        }
        if words.len() != columns.len() {
            return None;
        }
        let all = |name: &'static str| {
            columns.iter().zip(words).filter(move |cell| *cell.0 == name).map(|cell| *cell.1)
        };
        let figures = |name| all(name).map(parse_number).collect::<Option<Vec<f64>>>();
        let checks = |name| {
            let checked = all(name)
                .filter(|&word| word != "N/A")
                .map(|word| parse_number(word.trim_end_matches('*')));
            checked.collect::<Option<Vec<f64>>>()
        };
        // For a gather, a scatter or an all-to-all, `size` is that of all ranks' parts together. The
        // size of one rank's message is stored, as for MPI.
        let (total, (width, tolerance)) = (parse_bytes(words[0])?, element(words[2])?);
        let bytes = Some(parse_bytes(words[1])? * width)
            .filter(|&bytes| total.is_multiple_of(bytes) && bytes <= total)?;

        let mut record = self.preamble.row(Some(bytes));
        let (workload, case) = (record.case.workload()?, &mut record.case);
        case.set(Key::any("root"), all("root").next().and_then(parse_count));
        case.set(Key::any("buffers"), self.preamble.is_in_place_only.then_some("in-place"));
        match dtype_of(words[2]) {
            Some(dtype) if workload == Workload::Collective => case.set(Key::Dtype, dtype),
            Some("f32") => {}
            _ => set_variant(case, "datatype", words[2]),
        }
        match all("redop").next().filter(|&name| name != "none" && workload == Workload::Collective)
        {
            Some(name) if name.parse::<Reduce>().is_ok() => case.set(Key::Reduce, name),
            other => case.set(Key::any("redop"), other),
        }

        // Each figure comes twice: out of place, and then in place.
        for (column, name, unit) in [
            ("time", "time_us", "us"),
            ("cputime", "cpu_time_us", "us"),
            ("algbw", ALGBW_GBPS, "GB/s"),
            ("busbw", BUSBW_GBPS, "GB/s"),
        ] {
            for (start, value) in ["", "in_place_"].into_iter().zip(figures(column)?) {
                match (start, column) {
                    ("", "time") => {
                        set_time(&mut record, (workload == Workload::P2p).then_some(bytes), value)
                    }
                    _ => record.measurements.push(Measurement::new(
                        format!("{start}{name}"),
                        value,
                        unit,
                    )),
                }
            }
        }
        let others = self.preamble.ranks().map_or(1, |ranks| (ranks - 1).max(1)) as f64;
        let worst = checks("error")?.into_iter().fold(0.0, f64::max) / (tolerance * others);
        if checks("wrong")?.iter().any(|&count| count > 0.0)
            || all("error").any(|word| word.ends_with('*'))
        {
            record = record.failed(Failure::wrong("the test found wrong elements"));
        }
        Some((record, columns.contains(&"error").then_some(worst)))
    }
}
