//! Parses the output of the Intel MPI Benchmarks (IMB). The columns vary from table to table, so
//! they are looked up by name.

use anyhow::Result;
use halobench_model::protocol::Failure;
use halobench_model::{Key, Measurement, Status, Workload};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::table::{Format, message_row, parse_decimal, set_rate};
use crate::Record;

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
/// The columns that may hold a row's time, in order of preference. The slowest rank's time is used
/// rather than the average, as in halobench's own samples.
const TIMES: [&str; 3] = ["t[usec]", "t_max[usec]", "t_ovrl[usec]"];
const FAILURE_MARKS: [(&str, Status); 3] = [
    ("out-of-mem", Status::Skipped),
    ("int-overflow", Status::Skipped),
    ("time-out", Status::Timeout),
];

#[derive(Default)]
pub struct Reader {
    /// Releases before 2017 count 2^20 bytes as a megabyte.
    binary_megabytes: bool,
    date: Option<Timestamp>,
    benchmark: Option<String>,
    ranks: Option<i64>,
    columns: Vec<String>,
}

impl Format for Reader {
    fn is_title(&self, words: &[&str]) -> bool {
        matches!(words, ["Benchmarking", ..])
    }

    fn end_table(&mut self) {
        self.benchmark = None;
    }

    fn comment(&mut self, text: &str) -> Result<Option<Record>> {
        let words: Vec<&str> = text.split_whitespace().collect();
        match words[..] {
            ["Benchmarking", name, ..] => {
                (self.benchmark, self.ranks) = (Some(name.to_lowercase()), None);
                self.columns.clear();
            }
            ["#processes", "=", count, ..] => self.ranks = count.parse().ok(),
            ["(", groups, "groups" | "group", "of", each, ..] => {
                let factors = groups.parse::<i64>().ok().zip(each.parse().ok());
                self.ranks = factors.and_then(|(groups, each)| groups.checked_mul(each));
            }
            ["bytes" | "repetitions", ..] => {
                self.columns = words.iter().map(|word| word.replace('#', "")).collect()
            }
            ["Date", ":", ref date @ ..] if self.date.is_none() => {
                let civil = DateTime::strptime("%a %b %e %H:%M:%S %Y", date.join(" "));
                self.date = civil
                    .and_then(|civil| civil.to_zoned_datetime(TimeZone::UTC))
                    .ok()
                    .map(|time| time.timestamp());
            }
            _ if text.starts_with("Intel") && text.contains("MPI Benchmark") => {
                let major = |word: &str| {
                    word.trim_start_matches('V').split(['.', ',']).next()?.parse::<u32>().ok()
                };
                self.binary_megabytes =
                    words.iter().find_map(|word| major(word)).is_some_and(|major| major < 2017);
            }
            _ => {}
        }
        Ok(None)
    }

    fn row(&mut self, words: &[&str]) -> Result<Option<Record>> {
        let benchmark = self.benchmark.as_deref().filter(|_| !words.is_empty());
        Ok(benchmark.and_then(|name| self.measured(name, words)))
    }

    fn date(&self) -> Option<Timestamp> {
        self.date
    }
}

impl Reader {
    fn measured(&self, benchmark: &str, words: &[&str]) -> Option<Record> {
        let cells = || self.columns.iter().map(String::as_str).zip(words.iter().copied());
        let cell = |name: &str| cells().find(|cell| cell.0 == name).map(|cell| cell.1);
        let bytes = cell("bytes").map(str::parse::<u64>).transpose().ok()?;
        let (multi, name) =
            benchmark.strip_prefix("multi-").map_or(("", benchmark), |name| ("multi_", name));
        let transfer = TRANSFERS.iter().find(|transfer| transfer.0 == name);
        let (workload, op) =
            transfer.map_or((Workload::Collective, name), |transfer| (Workload::P2p, transfer.1));
        let mut record = message_row(workload, &format!("{multi}{op}"), bytes, self.ranks);
        if workload == Workload::Collective && bytes.is_some() {
            record.case.set(Key::Dtype, if name.contains("reduce") { "f32" } else { "u8" });
        }

        let failure = FAILURE_MARKS
            .iter()
            .find(|failure| words.iter().any(|word| word.starts_with(failure.0)));
        let whole = words.len() >= self.columns.len()
            && cell("repetitions").is_some_and(|count| count.parse::<u64>().is_ok());
        if let (Some((word, status)), false, Some(_)) = (failure, whole, bytes) {
            return Some(record.failed(Failure::new(*status, format!("IMB reported {word}"))));
        }
        let time = TIMES.iter().find_map(|name| cell(name)).and_then(parse_decimal);
        let rate = cell("Mbytes/sec").and_then(parse_decimal);
        if !whole || (time.is_none() && rate.is_none()) {
            return None;
        }
        record.iters = cell("repetitions")?.parse().ok();
        record.time_us = time;
        if let (Some(&(_, _, messages, directions)), Some(rate)) = (transfer, rate) {
            // Uniband and Biband report the sum over all pairs of ranks.
            let pairs = if name.ends_with("band") { self.ranks.unwrap_or(2) as u64 / 2 } else { 1 };
            let megabyte = if self.binary_megabytes { 1_048_576.0 } else { 1e6 };
            let sent = bytes?.checked_mul(messages * pairs)?;
            set_rate(&mut record, sent, rate * megabyte / 1e9 / directions);
        }
        let others = [
            ("t_min[usec]", "t_min_us", "us"),
            ("t_avg[usec]", "t_avg_us", "us"),
            ("Msg/sec", "messages_per_s", "1/s"),
        ];
        let metric =
            |(column, name, unit)| Some(Measurement::new(name, cell(column)?.parse().ok()?, unit));
        record.measurements = others.into_iter().filter_map(metric).collect();
        Some(match cell("defects").and_then(parse_decimal) {
            Some(defects) if defects > 0.0 => {
                record.failed(Failure::wrong("IMB's check found defects"))
            }
            _ => record,
        })
    }
}
