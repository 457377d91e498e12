//! Follows the titles and headers of an OSU log, and reads the rows below them.

use std::mem;
use std::sync::LazyLock;

use anyhow::Result;
use halobench_model::protocol::Failure;
use halobench_model::{Key, Measurement, Op, Parameters, Workload};
use itertools::Itertools;
use regex::Regex;

use super::buffers::{Buffers, set_buffers};
use super::title::Title;
use crate::formats::placement::Placement;
use crate::formats::table::{
    CutCheck, Format, Line, dtype_of, message_row, parse_bytes, parse_count, parse_decimal,
    parse_number, set_rate, set_time, set_variant,
};
use crate::{MEAN_OF_RANKS, Record};

/// Matches one column name. The header cannot simply be split at spaces, because names such as
/// `Avg Latency(us)` contain one.
static COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Transmit Size|Size|Iterations|Validation|Operation|Million ops/s|Messages/s|MB/s|\S[^()]*\([^)]*\)|\S+")
        .expect("a valid pattern")
});
/// Matches a comment that is the title or the header of some other tool's table.
static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^| )(test|benchmark|size|bytes)s?( |$)").expect("a valid pattern")
});
/// halobench's own window, and OSU's default.
const USUAL_WINDOW: &str = "64";

/// The sizes of a table rise. One row out of order is damage, and two are a new table that has lost
/// its title and its header.
#[derive(Default)]
struct SizeOrder {
    /// The last size is not trusted until another follows it, because it may be damaged itself.
    last_two: [Option<u64>; 2],
    faults: u8,
    /// The most that other output since the last row suggests that the table has ended.
    gap: Gap,
}

/// Launchers and libraries print between a table's rows, and so does whatever follows the table.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Gap {
    #[default]
    None,
    Blank,
    Text,
    /// Plain words, as many as the table has columns.
    Header,
    HeaderAfterBlank,
}

impl SizeOrder {
    fn note_other_output(&mut self, words: &[&str], columns: usize) {
        let is_name =
            |word: &&str| parse_number(word).is_none() && !word.ends_with([':', '.', ',']);
        let gap = match (words.len() == columns && words.iter().all(is_name), self.gap) {
            _ if words.is_empty() => Gap::Blank,
            (true, Gap::Blank) => Gap::HeaderAfterBlank,
            (true, _) => Gap::Header,
            (false, _) => Gap::Text,
        };
        if self.last_two[1].is_some() && gap > self.gap {
            self.gap = gap;
        }
    }

    /// OSU doubles its sizes, so after other output only a row that goes on doing so is its own.
    fn continues(&self, size: u64) -> bool {
        let last = self.last_two[1].unwrap_or(0).max(1);
        match self.gap {
            Gap::None => true,
            Gap::Blank | Gap::Text if self.last_two[1] == Some(0) => true,
            Gap::Blank | Gap::Text => size.is_multiple_of(last) && (size / last).is_power_of_two(),
            Gap::Header => size == 2 * last,
            Gap::HeaderAfterBlank => false,
        }
    }

    fn admits(&mut self, size: u64) -> bool {
        let ([trusted, last], continues, size) = (self.last_two, self.continues(size), Some(size));
        let fits = self.faults < 2 && size > trusted && size != last && continues;
        self.faults = if fits { 0 } else { self.faults.saturating_add(1) };
        if fits {
            (self.last_two, self.gap) =
                ([if size > last { last } else { trusted }, size], Gap::None);
        }
        fits
    }
}

/// What the header lines have said about the table that is being read.
struct Test {
    title: Title,
    buffers: Option<Buffers>,
    placement: Placement,
    pairs: Option<i64>,
    variants: Parameters,
    columns: Vec<String>,
    /// The window of each column, where `osu_mbw_mr` varies it.
    windows: Vec<i64>,
    /// Whether a header may follow. Any other header belongs to a table without a title.
    expects_header: bool,
    order: SizeOrder,
    cut: CutCheck,
}

#[derive(Default)]
pub struct Reader {
    test: Option<Test>,
    /// The buffers of the first few command lines that were echoed since the last title.
    echoed: Vec<Buffers>,
    /// The same for their ranks and nodes.
    placements: Vec<Placement>,
    /// The variants that were printed before their title.
    early_variants: Parameters,
    /// Whether a topology was made since the last title, as a neighbourhood test does before its own.
    has_topology: bool,
}

/// Keeps enough to tell whether all command lines agree.
fn note_echoed<T: PartialEq>(all: &mut Vec<T>, new: Option<T>) {
    all.extend(new);
    all.dedup();
    all.truncate(2);
}

fn is_header(line: &Line) -> bool {
    matches!(line.words, ["Size" | "Avg" | "Overall(us)" | "Operation", ..])
        && ["(us)", "/s"].iter().any(|unit| line.text.contains(unit))
}

/// The name and the value of the variant that a header line states.
fn variant<'a>(words: &[&'a str]) -> Option<(&'static str, &'a str)> {
    Some(match *words {
        ["Window", "creation:", call] => ("window_creation", call.trim_start_matches("MPI_Win_")),
        ["Synchronization:", call] => ("synchronization", call.trim_start_matches("MPI_Win_")),
        ["Number", "of", "Sender", "threads:", count] => ("sender_threads", count),
        ["Number", "of", "Receiver", "threads:", count] => ("receiver_threads", count),
        ["Number", "of", "forked", .., "sender:", count] => ("sender_processes", count),
        ["Number", "of", "forked", .., "receiver:", count] => ("receiver_processes", count),
        ["[", .., "window", "size:", size, "]"] if size != USUAL_WINDOW => ("window", size),
        _ => return None,
    })
}

impl Format for Reader {
    fn is_title(&self, text: &str) -> bool {
        text.starts_with("OSU ") && text.contains(" Test")
    }

    fn end_table(&mut self) {
        self.test = None;
    }

    fn is_in_table(&self) -> bool {
        self.test.as_ref().is_some_and(|test| !test.columns.is_empty())
    }

    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> Result<()> {
        if self.is_title(line.text) {
            // Several command lines before one title do not tell which of them ran.
            let buffers = self.echoed.drain(..).exactly_one().ok();
            let placement = self.placements.drain(..).exactly_one().unwrap_or_default();
            let variants = mem::take(&mut self.early_variants);
            let mut title = Title::parse(line.text);
            // `osu_neighbor_alltoallw` prints the title of `osu_alltoallw`.
            let has_topology = mem::take(&mut self.has_topology);
            if let Some(title) =
                title.as_mut().filter(|own| has_topology && own.op == Op::Alltoallw.name())
            {
                title.op = Op::NeighborhoodAlltoallw.name().into();
            }
            self.test = title.map(|title| Test::new(title, buffers, placement, variants));
        } else if line.text.starts_with("Time took to create topology graph") {
            self.has_topology = true;
        } else if let Some(program) = line.words.iter().rposition(|word| word.contains("osu_"))
            && !line.is_comment
        {
            note_echoed(&mut self.echoed, Buffers::in_command(line.words));
            note_echoed(&mut self.placements, Placement::in_command(&line.words[..program]));
        }
        if let Some((name, value)) = variant(line.words) {
            let own = self.test.as_mut().filter(|test| test.columns.is_empty());
            set_variant(
                own.map_or(&mut self.early_variants, |test| &mut test.variants),
                name,
                value,
            );
        }
        let is_title = self.is_title(line.text);
        let Some(test) = self.test.as_mut().filter(|_| !is_title) else { return Ok(()) };
        if !test.read(line, rows) {
            self.test = None;
        }
        Ok(())
    }
}

impl Test {
    fn new(
        title: Title,
        buffers: Option<Buffers>,
        placement: Placement,
        mut variants: Parameters,
    ) -> Self {
        if title.is_persistent {
            set_variant(&mut variants, "calls", "persistent");
        }
        let (pairs, columns, windows, order, cut) = Default::default();
        Self {
            title,
            buffers,
            placement,
            pairs,
            variants,
            columns,
            windows,
            expects_header: true,
            order,
            cut,
        }
    }

    /// Returns false if `line` shows that the table has ended.
    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> bool {
        let varies_window = self.variants.get(Key::any("window")).to_string() == "varied";
        match *line.words {
            _ if is_header(line) => {
                self.columns =
                    COLUMN.find_iter(line.text).map(|name| name.as_str().into()).collect();
                return mem::take(&mut self.expects_header);
            }
            ["Datatype:", name] => self.begin_datatype(name.trim_end_matches('.')),
            ["[", "pairs:", pairs, ..] => self.pairs = parse_count(pairs),
            ["nprocs:", ranks, "min:", least, "ms,", "max:", most, "ms,", "avg:", mean, "ms"]
                if self.title.workload == Workload::Startup =>
            {
                rows.extend(self.init_row(ranks.trim_end_matches(','), [least, most, mean]));
            }
            ["Message", "Rate", "Profile"] => return false,
            _ if line.is_comment && varies_window && self.windows.is_empty() => {
                let windows = line.words.iter().map(|word| parse_count(word));
                self.windows = windows.collect::<Option<_>>().unwrap_or_default();
                self.columns = ["Size", "MB/s"].map(String::from).into();
            }
            _ if line.is_comment => {
                self.buffers = Buffers::in_header(line.words).or(self.buffers);
                return !FOREIGN.is_match(line.text);
            }
            _ => {
                let found = self.rows(line.words).unwrap_or_default();
                let size = line.words.first().and_then(|word| parse_bytes(word));
                let is_whole = !found.is_empty() && self.cut.passes(line.words);
                if found.is_empty() {
                    self.order.note_other_output(line.words, self.columns.len());
                } else if is_whole && self.admits(size) {
                    self.expects_header = false;
                    rows.extend(found);
                }
            }
        }
        true
    }

    /// A table without sizes has one row, or one for each operation.
    fn admits(&mut self, size: Option<u64>) -> bool {
        self.columns[0] == "Operation" || self.order.admits(size.unwrap_or(0))
    }

    /// Each datatype has rows of its own, with or without a new header.
    fn begin_datatype(&mut self, name: &str) {
        (self.expects_header, self.order) = (true, SizeOrder::default());
        let is_collective = self.title.workload == Workload::Collective;
        let dtype = dtype_of(name).filter(|_| is_collective);
        let is_described = dtype.is_some() || name == "MPI_CHAR";
        self.variants.set(Key::Dtype, dtype);
        self.variants.set(Key::any("datatype"), Some(name).filter(|_| !is_described));
    }

    /// The time is the slowest rank's, as halobench's own is.
    fn init_row(&self, ranks: &str, milliseconds: [&str; 3]) -> Option<Record> {
        let [least, most, mean] = milliseconds.map(|word| Some(1e3 * parse_number(word)?));
        let mut record =
            message_row(Workload::Startup, &self.title.op, None, Some(parse_count(ranks)?));
        (record.time_us, record.nodes) = (Some(most?), self.placement.nodes);
        record.measurements =
            vec![Measurement::new("min_us", least?, "us"), Measurement::new("avg_us", mean?, "us")];
        Some(record)
    }

    fn rows(&self, words: &[&str]) -> Option<Vec<Record>> {
        if self.windows.is_empty() {
            return Some(vec![self.row(words)?]);
        }
        let (size, rates) = words.split_first().filter(|row| row.1.len() == self.windows.len())?;
        let row = |(&window, rate): (&i64, &&str)| {
            let mut record = self.row(&[size, rate])?;
            let is_unusual = window.to_string() != USUAL_WINDOW;
            record.case.set(Key::any("window"), is_unusual.then_some(window));
            Some(record)
        };
        self.windows.iter().zip(rates).map(row).collect()
    }

    fn row(&self, words: &[&str]) -> Option<Record> {
        if words.len() != self.columns.len() {
            return None;
        }
        let cells = || self.columns.iter().map(String::as_str).zip(words.iter().copied());
        let cell = |name: &str| cells().find(|cell| cell.0 == name).map(|cell| cell.1);
        let bytes = match cell("Size") {
            Some(word) => Some(parse_bytes(word)?),
            None => None,
        };
        let others = ["Size", "Iterations", "Validation", "Transmit Size", "Operation"];
        let figures = cells().filter(|(name, _)| !others.contains(name));
        let mut figures: Vec<_> = figures
            .map(|(name, word)| Some((name, parse_decimal(word)?)))
            .collect::<Option<_>>()?;
        figures.first()?;
        // A nonblocking operation's first time includes the computation that it was overlapped with.
        let main = (figures.iter().position(|(name, _)| name.starts_with("Pure Comm")))
            .or_else(|| {
                figures.iter().position(|(name, _)| name.contains("(us)") || name.contains("MB/s"))
            })
            .map(|index| figures.remove(index));

        let Title { workload, op, method, .. } = &self.title;
        let between_two =
            *workload == Workload::P2p && !op.starts_with("multi_") && !op.ends_with("_rate");
        let ranks =
            self.pairs.map(|pairs| 2 * pairs).or(between_two.then_some(2)).or(self.placement.ranks);
        let op = cell("Operation")
            .map_or(Some(op.as_str()), |own| own.contains("shmem").then_some(own))?;
        let mut record = message_row(*workload, op, bytes, ranks);
        record.case.set(Key::Method, *method);
        set_buffers(&mut record.case, &self.title, self.buffers);
        self.variants.iter().for_each(|(key, value)| record.case.set(*key, value.clone()));
        if let Some(sent) = cell("Transmit Size") {
            set_variant(&mut record.case, "transmit_size", parse_bytes(sent)?);
        }
        record.nodes = self.placement.nodes;
        record.iters = cell("Iterations").and_then(|count| count.parse().ok());
        record.over_ranks = (*workload == Workload::Collective).then(|| MEAN_OF_RANKS.into());
        record.measurements = figures.into_iter().map(metric).collect();
        let sent = bytes.unwrap_or(0).checked_mul(self.pairs.unwrap_or(1) as u64)?;
        match main {
            Some((name, rate)) if name.contains("MB/s") => {
                let directions = if self.title.is_bidirectional() { 2.0 } else { 1.0 };
                set_rate(&mut record, sent, rate / 1e3 / directions);
            }
            Some((_, time)) => {
                set_time(&mut record, (*workload == Workload::P2p).then_some(sent), time)
            }
            None => {}
        }
        match cell("Validation") {
            Some("Fail") => Some(record.failed(Failure::wrong("OSU's validation failed"))),
            Some("Pass") | None => Some(record),
            Some(_) => None,
        }
    }
}

/// Makes a measurement named after its column. For example, `Min Latency(us)` becomes
/// `min_latency_us`.
fn metric((column, value): (&str, f64)) -> Measurement {
    let bare_unit = if column.starts_with("Million") { "M/s" } else { "1/s" };
    let unit = column.split_once('(').map_or(bare_unit, |(_, unit)| unit.trim_end_matches(')'));
    let name = column.to_lowercase().replace("/s", " per s").replace('%', "percent");
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Measurement::new(words.join("_"), value, unit)
}
