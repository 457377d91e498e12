//! Parses the output of the Intel MPI Benchmarks (IMB). The columns vary from table to table, so
//! they are looked up by name.

use std::mem;

use anyhow::Result;
use halobench_model::protocol::Failure;
use halobench_model::{Key, Measurement, Parameters, Status, Workload};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::table::{
    CutCheck, Format, Line, dtype_of, message_row, parse_bytes, parse_count, parse_decimal,
    parse_number, set_rate, set_time, set_variant,
};
use crate::{Record, SLOWEST_RANK};

/// IMB's point-to-point benchmarks. Each entry has IMB's name, halobench's name for the operation,
/// the number of messages that a rank sends in one sample, and the number of directions that
/// `Mbytes/sec` adds up.
const TRANSFERS: [(&str, &str, u64, f64); 6] = [
    ("pingpong", "latency", 1, 1.0),
    ("pingping", "pingping", 1, 1.0),
    ("sendrecv", "sendrecv", 1, 2.0),
    ("exchange", "exchange", 2, 2.0),
    ("uniband", "uniband", 1, 1.0),
    ("biband", "biband", 1, 2.0),
];
/// The beginnings of further benchmarks that time one message, and whose rate counts only that one.
const SINGLE_TRANSFERS: [&str; 6] =
    ["unidir_", "bidir_", "put_local", "get_local", "pingpong", "pingping"];
/// The columns that may hold a row's time, in order of preference. The slowest rank's time is used
/// rather than the average, as in halobench's own samples. `t_ovrl` would include a computation.
const TIMES: [&str; 3] = ["t[usec]", "t_max[usec]", "t_pure[usec]"];
const METRICS: [(&str, &str, &str); 6] = [
    ("t_min[usec]", "t_min_us", "us"),
    ("t_avg[usec]", "t_avg_us", "us"),
    ("t_ovrl[usec]", "t_ovrl_us", "us"),
    ("t_CPU[usec]", "t_cpu_us", "us"),
    ("overlap[%]", "overlap_percent", "%"),
    ("Msg/sec", "messages_per_s", "1/s"),
];
const FAILURE_MARKS: [(&str, Status); 3] = [
    ("out-of-mem", Status::Skipped),
    ("int-overflow", Status::Skipped),
    ("time-out", Status::Timeout),
];

/// What the lines at the start of one launch's output say about all its tables.
#[derive(Default)]
struct Banner {
    /// Releases before 2017 count 2^20 bytes as a megabyte.
    binary_megabytes: bool,
    is_on_gpu: bool,
    /// The type of the data that is moved, and of the data that is reduced.
    datatypes: [Option<String>; 2],
}

#[derive(Default)]
struct Table {
    benchmark: String,
    ranks: Option<i64>,
    variants: Parameters,
    columns: Vec<String>,
    cut: CutCheck,
}

#[derive(Default)]
pub struct Reader {
    banner: Banner,
    date: Option<Timestamp>,
    table: Option<Table>,
}

fn is_banner(text: &str) -> bool {
    text.starts_with("Intel") && text.contains("MPI Benchmark")
}

impl Banner {
    fn read(&mut self, line: &Line) {
        match *line.words {
            _ if is_banner(line.text) => {
                let major = |word: &&str| {
                    word.trim_start_matches('V').split(['.', ',']).next()?.parse().ok()
                };
                let binary_megabytes =
                    line.words.iter().find_map(major).is_some_and(|major: u32| major < 2017);
                *self = Self { binary_megabytes, ..Self::default() };
            }
            ["MPI_Datatype", ":", name] => self.datatypes[0] = Some(name.into()),
            ["MPI_Datatype", "for", "reductions", ":", name] => {
                self.datatypes[1] = Some(name.into())
            }
            _ => {}
        }
        self.is_on_gpu |= is_banner(line.text) && line.text.contains("(GPU)");
        if let Some(option) = line.words.windows(2).find(|pair| pair[0] == "-mem_alloc_type") {
            self.is_on_gpu = option[1] != "cpu";
        }
    }
}

impl Format for Reader {
    fn is_title(&self, text: &str) -> bool {
        let name = text.strip_prefix("Benchmarking ").and_then(|rest| rest.split(" (").next());
        is_banner(text) || name.is_some_and(|name| !name.contains(' '))
    }

    fn end_table(&mut self) {
        self.table = None;
    }

    fn is_in_table(&self) -> bool {
        self.table.as_ref().is_some_and(|table| !table.columns.is_empty())
    }

    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> Result<()> {
        self.banner.read(line);
        let is_title = self.is_title(line.text);
        match (line.words, &mut self.table) {
            (["Benchmarking", name, ..], _) if is_title => {
                self.table = Some(Table { benchmark: name.to_lowercase(), ..Table::default() });
            }
            (["All", "processes", "entering", ..], _) => self.table = None,
            _ if is_banner(line.text) => self.table = None,
            (["Date", ":", date @ ..], _) if self.date.is_none() => {
                let civil = DateTime::strptime("%a %b %e %H:%M:%S %Y", date.join(" "));
                let time = civil.and_then(|civil| civil.to_zoned_datetime(TimeZone::UTC));
                self.date = time.ok().map(|time| time.timestamp());
            }
            (["bytes" | "repetitions" | "Group", ..], Some(table))
                if line.text.contains("repetitions") =>
            {
                let columns = line.words.iter().map(|word| word.replace('#', "")).collect();
                // A second header belongs to a table without a title.
                if !mem::replace(&mut table.columns, columns).is_empty() {
                    self.table = None;
                }
            }
            (words, Some(table)) if line.is_comment => table.describe(words),
            (words, Some(table)) => {
                let row = table.row(words, &self.banner);
                let has_failed =
                    row.as_ref().is_some_and(|row| row.status != Status::Ok && row.iters.is_none());
                let figures = &words[..words.len().min(table.columns.len())];
                rows.extend(row.filter(|_| has_failed || table.cut.passes(figures)));
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn date(&self) -> Option<Timestamp> {
        self.date
    }
}

impl Table {
    fn describe(&mut self, words: &[&str]) {
        match *words {
            ["processes", "=", count, ref rest @ ..] => {
                self.ranks = parse_count(count.trim_end_matches(';'));
                if let ["(threads:", threads] = rest {
                    set_variant(
                        &mut self.variants,
                        "threads_per_rank",
                        threads.trim_end_matches(')'),
                    );
                }
            }
            ["(", groups, "groups" | "group", "of", each, ..] => {
                let factors = parse_count(groups).zip(parse_count(each));
                self.ranks = factors.map(|(groups, each)| groups * each);
                // Pairs are the only groups of a ping-pong, so there the size tells nothing.
                if !self.benchmark.contains("ping") {
                    set_variant(&mut self.variants, "group_size", each);
                }
            }
            ["window_size", "=", size] => set_variant(&mut self.variants, "window", size),
            ["MODE:", mode] => {
                set_variant(&mut self.variants, "mode", mode.to_lowercase());
                self.columns.clear();
            }
            _ => {}
        }
    }

    fn row(&self, words: &[&str], banner: &Banner) -> Option<Record> {
        let cells = || self.columns.iter().map(String::as_str).zip(words.iter().copied());
        let cell = |name: &str| cells().find(|cell| cell.0 == name).map(|cell| cell.1);
        let bytes = match cell("bytes") {
            Some(word) => Some(parse_bytes(word)?),
            None => None,
        };
        let (multi, name) = self
            .benchmark
            .strip_prefix("multi-")
            .map_or(("", &*self.benchmark), |name| ("multi_", name));
        // IMB-P2P's time is that of one message, while its rate adds up all ranks.
        let is_p2p_part =
            ["t[usec]", "Msg/sec"].iter().all(|name| self.columns.iter().any(|own| own == name));
        let transfer = TRANSFERS.iter().find(|transfer| transfer.0 == name);
        let is_threaded =
            name.strip_suffix("mt").is_some_and(|stem| TRANSFERS.iter().any(|own| own.0 == stem));
        let is_single =
            !is_threaded && SINGLE_TRANSFERS.iter().any(|start| name.starts_with(start));
        let is_p2p = transfer.is_some() || is_single || is_threaded || is_p2p_part;
        let op = format!("{multi}{}", transfer.map_or(name, |transfer| transfer.1));
        let workload = if is_p2p { Workload::P2p } else { Workload::Collective };
        let mut record = message_row(workload, &op, bytes, self.ranks);
        self.variants.iter().for_each(|(key, value)| record.case.set(*key, value.clone()));
        if !is_p2p && bytes.is_some() {
            let (index, usual) = if name.contains("reduce") { (1, "f32") } else { (0, "u8") };
            record
                .case
                .set(Key::Dtype, banner.datatypes[index].as_deref().map_or(Some(usual), dtype_of));
        }
        if banner.is_on_gpu && bytes.is_some() {
            record.case.set(Key::Backend, None::<&str>);
            record.case.set(Key::Route, "aware");
        }

        let after_size = words.get(1 + usize::from(cell("Group").is_some())).unwrap_or(&"");
        let mark = |(mark, _): &&(&str, Status)| after_size.starts_with(mark);
        if let Some((word, status)) = FAILURE_MARKS.iter().find(mark).filter(|_| bytes.is_some()) {
            return Some(record.failed(Failure::new(*status, format!("IMB reported {word}"))));
        }
        // IMB may add a remark such as `time-out.` after a whole row.
        let is_remark = |word: &&str| FAILURE_MARKS.iter().any(|own| word.starts_with(own.0));
        let is_whole = words.len() >= self.columns.len()
            && words.get(self.columns.len()).is_none_or(is_remark)
            && cells().all(|(_, word)| parse_number(word).is_some());
        let time = TIMES.iter().find_map(|name| cell(name)).or(cell("t_avg[usec]"));
        let (time, rate) =
            (time.and_then(parse_decimal), cell("Mbytes/sec").and_then(parse_decimal));
        if !is_whole || (time.is_none() && rate.is_none()) {
            return None;
        }
        cell("Group").into_iter().for_each(|group| set_variant(&mut record.case, "group", group));
        record.iters = Some(cell("repetitions")?.parse().ok()?);
        record.time_us = time;
        record.over_ranks = (!is_p2p).then(|| SLOWEST_RANK.into());
        let metric =
            |(column, name, unit)| Some(Measurement::new(name, parse_number(cell(column)?)?, unit));
        record.measurements = METRICS.into_iter().filter_map(metric).collect();
        let rate =
            rate.map(|rate| rate * if banner.binary_megabytes { 1_048_576.0 } else { 1e6 } / 1e9);
        let counted = transfer.map(|own| (own.2, own.3)).or(is_single.then_some((1, 1.0)));
        match (counted, rate) {
            (Some((messages, directions)), Some(rate)) if !is_p2p_part => {
                // Uniband and Biband report the sum over all pairs of ranks.
                let pairs =
                    if name.ends_with("band") { self.ranks.unwrap_or(2) as u64 / 2 } else { 1 };
                set_rate(&mut record, bytes?.checked_mul(messages * pairs)?, rate / directions);
            }
            _ => {
                if let Some(messages) =
                    is_p2p_part.then_some(1).or(counted.map(|counted| counted.0))
                {
                    set_time(&mut record, Some(bytes? * messages), time?);
                }
                record
                    .measurements
                    .extend(rate.map(|rate| Measurement::new("total_gbps", rate, "GB/s")));
            }
        }
        Some(match cell("defects").and_then(parse_number) {
            Some(defects) if defects > 0.0 => {
                record.failed(Failure::wrong("IMB's check found defects"))
            }
            _ => record,
        })
    }
}
