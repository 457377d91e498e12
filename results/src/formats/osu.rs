//! Parses the output of the OSU micro-benchmarks. The operation is taken from the title, because
//! nothing else tells `osu_bw` from `osu_bibw`. OSU's MB is 10^6 bytes.

use std::sync::LazyLock;

use anyhow::Result;
use halobench_model::protocol::Failure;
use halobench_model::{Key, Measurement, Workload};
use itertools::Itertools;
use regex::Regex;

use super::table::{Format, message_row, parse_decimal, set_rate};
use crate::Record;

static TITLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^OSU MPI(?:-(\w+))?[ _](.+?) Test").expect("a valid pattern"));
/// Matches one column name. The header cannot simply be split at spaces, because names such as
/// `Avg Latency(us)` contain one, and two names may be only one space apart.
static COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Size|Iterations|Validation|Messages/s|MB/s|\S[^()]*\([^)]*\)|\S+")
        .expect("a valid pattern")
});

/// The titles of point-to-point tests, with the `op` that each is stored as. These either match an
/// operation of halobench, or could not be classified from their title alone.
const OPERATIONS: [(&str, &str); 7] = [
    ("Latency", "latency"),
    ("Bandwidth", "bandwidth"),
    ("Bi-Directional Bandwidth", "bibandwidth"),
    ("Multiple Bandwidth / Message Rate", "multi_bandwidth"),
    ("Multi Latency", "multi_latency"),
    ("Multi-threaded Latency", "threaded_latency"),
    ("Multi-process Latency", "forked_latency"),
];

/// What the header lines have said about the table that is being read.
struct Test {
    workload: Workload,
    op: String,
    /// The GPU backend that the title names. The buffers may still be in host memory.
    gpu: Option<&'static str>,
    pairs: Option<i64>,
    dtype: Option<&'static str>,
    columns: Vec<String>,
}

#[derive(Default)]
pub struct Reader {
    test: Option<Test>,
    /// Whether the send and the receive buffer are on the device.
    buffers: Option<[bool; 2]>,
    /// The buffer locations from a command line that was echoed before the title, such as
    /// `osu_bw D D`.
    echoed: Option<[bool; 2]>,
}

fn operation(title: &str) -> (Workload, String) {
    if let Some((_, op)) = OPERATIONS.iter().find(|(known, _)| *known == title) {
        return (Workload::P2p, (*op).to_owned());
    }
    let name = title.to_lowercase().replace("non-blocking ", "i").replace("-to-all", "toall");
    let name = name.replace(" personalized exchange", "").replace("broadcast", "bcast");
    let one_sided =
        ["put", "get", "accumulate", "fetch", "compare"].iter().any(|word| name.contains(word));
    match one_sided || name.contains("bandwidth") {
        true => (Workload::P2p, name.replace([' ', '-'], "_")),
        false => (Workload::Collective, name.trim_end_matches(" latency").replace([' ', '-'], "_")),
    }
}

impl Format for Reader {
    fn is_title(&self, words: &[&str]) -> bool {
        matches!(words, ["OSU", ..])
    }

    fn end_table(&mut self) {
        self.test = None;
    }

    fn comment(&mut self, text: &str) -> Result<Option<Record>> {
        if let Some(title) = TITLE.captures(text) {
            let (workload, op) = operation(&title[2]);
            let gpu = title.get(1).map(|gpu| if gpu.as_str() == "ROCM" { "hip" } else { "cuda" });
            self.test =
                Some(Test { workload, op, gpu, pairs: None, dtype: None, columns: Vec::new() });
            self.buffers = self.echoed.take();
        }
        let Some(test) = &mut self.test else { return Ok(None) };
        match text.split_whitespace().collect_vec()[..] {
            ["Send", "Buffer", "on", send, _, "and", "Receive", "Buffer", "on", receive, ..] => {
                self.buffers = Some([send != "HOST", receive != "HOST"]);
            }
            ["[", "pairs:", pairs, ..] => test.pairs = pairs.parse().ok(),
            ["Datatype:", name] => {
                let known = [("MPI_CHAR.", "i8"), ("MPI_INT.", "i32"), ("MPI_FLOAT.", "f32")];
                test.dtype =
                    known.into_iter().find(|(known, _)| *known == name).map(|(_, dtype)| dtype);
            }
            ["Size" | "Avg" | "Overall(us)", ..] => {
                test.columns =
                    COLUMN.find_iter(text).map(|column| column.as_str().to_owned()).collect();
            }
            _ => {}
        }
        Ok(None)
    }

    fn row(&mut self, words: &[&str]) -> Result<Option<Record>> {
        if let [.., send @ ("D" | "H"), receive @ ("D" | "H")] = *words {
            self.echoed = Some([send == "D", receive == "D"]);
        }
        Ok(self.test.as_ref().and_then(|test| test.row(words, self.buffers)))
    }
}

impl Test {
    fn row(&self, words: &[&str], buffers: Option<[bool; 2]>) -> Option<Record> {
        if words.is_empty() || words.len() != self.columns.len() {
            return None;
        }
        let cells = || self.columns.iter().map(String::as_str).zip(words.iter().copied());
        let cell = |name: &str| cells().find(|cell| cell.0 == name).map(|cell| cell.1);
        let bytes = cell("Size").map(str::parse::<u64>).transpose().ok()?;
        let mut figures =
            cells().filter(|(name, _)| !matches!(*name, "Size" | "Iterations" | "Validation"));
        let (name, value) =
            figures.next().and_then(|(name, word)| Some((name, parse_decimal(word)?)))?;

        let between_two = self.workload == Workload::P2p && !self.op.starts_with("multi_");
        let ranks = self.pairs.map(|pairs| 2 * pairs).or(between_two.then_some(2));
        let mut record = message_row(self.workload, &self.op, bytes, ranks);
        self.place(&mut record, buffers);
        record.iters = cell("Iterations").and_then(|count| count.parse().ok());
        record.measurements =
            figures.filter_map(|(name, word)| Some(metric(name, parse_decimal(word)?))).collect();
        let sent = bytes.unwrap_or(0) * self.pairs.unwrap_or(1) as u64;
        if name.contains("MB/s") {
            let directions = if self.op.starts_with("bi") || self.op.contains("bi_directional") {
                2.0
            } else {
                1.0
            };
            set_rate(&mut record, sent, value / 1e3 / directions);
        } else {
            record.send_bytes = (self.workload == Workload::P2p).then_some(sent as i64);
            record.send_bytes_min = record.send_bytes;
            record.set_time(value);
        }
        Some(match cell("Validation") {
            Some("Fail") => record.failed(Failure::wrong("OSU's validation failed")),
            _ => record,
        })
    }

    fn place(&self, record: &mut Record, buffers: Option<[bool; 2]>) {
        if self.workload == Workload::Collective {
            record.case.set(Key::Dtype, self.dtype);
        }
        let Some(gpu) = self.gpu else { return };
        let (backend, route) = match buffers {
            Some([false, false]) => (Some("host"), None),
            Some([true, true]) => (Some(gpu), Some("aware")),
            Some([true, false]) => (Some(gpu), Some("device-to-host")),
            Some([false, true]) => (Some(gpu), Some("host-to-device")),
            // A collective names a GPU in its title only if it uses device buffers. For a
            // point-to-point test the title does not tell where the buffers are.
            None if self.workload == Workload::Collective => (Some(gpu), Some("aware")),
            None => (None, None),
        };
        record.case.set(Key::Backend, backend);
        record.case.set(Key::Route, route);
    }
}

/// Makes a measurement named after its column. For example, `Min Latency(us)` becomes
/// `min_latency_us`.
fn metric(column: &str, value: f64) -> Measurement {
    let unit = column.split_once('(').map_or("1/s", |(_, unit)| unit.trim_end_matches(')'));
    let name = column.to_lowercase().replace("/s", " per s").replace('%', "percent");
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Measurement::new(words.join("_"), value, unit)
}
