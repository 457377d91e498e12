//! The trait that each tool's log reader implements, and the helpers that those readers share.

use anyhow::Result;
use halobench_model::{Key, Op, Parameters, Value, Workload};
use jiff::Timestamp;

use crate::Record;

/// No message is larger. A larger number in a row is damage, and could overflow a product.
const MAX_BYTES: u64 = 1 << 44;

/// One line of a log, without its prefix, its colour codes and its leading `#`.
pub struct Line<'a> {
    pub is_comment: bool,
    /// The words, with one space between them.
    pub text: &'a str,
    pub words: &'a [&'a str],
}

/// Reads one tool's tables. It sees every line, since a job's log may hold several tools' output.
pub trait Format: Send {
    /// Whether this text begins one of this tool's outputs or tables.
    fn is_title(&self, text: &str) -> bool;
    /// Another tool's table begins, so the rows that follow are not this tool's.
    fn end_table(&mut self);
    /// Whether rows are expected now.
    fn is_in_table(&self) -> bool;
    /// Adds the rows of `line`, if it has any, to those of the log so far. Most lines are unrelated
    /// output, and even those may begin with a number.
    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> Result<()>;
    fn date(&self) -> Option<Timestamp> {
        None
    }
}

pub fn parse_number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|number: &f64| number.is_finite() && number.is_sign_positive())
}

/// Parses a measured value. OSU, IMB and OpenPFC always print those with a decimal point, which
/// tells them apart from integers in unrelated output.
pub fn parse_decimal(word: &str) -> Option<f64> {
    parse_number(word).filter(|_| word.contains('.'))
}

pub fn parse_bytes(word: &str) -> Option<u64> {
    word.parse().ok().filter(|&bytes| bytes <= MAX_BYTES)
}

/// Parses a number of ranks, pairs or groups.
pub fn parse_count(word: &str) -> Option<i64> {
    word.parse().ok().filter(|count| (1..1 << 24).contains(count))
}

/// Recognises a row that was cut within its last number, such as `11.8` for `11.87`. That number has
/// fewer decimals than the one above it.
#[derive(Clone, Copy, Default)]
pub struct CutCheck {
    decimals: usize,
}

impl CutCheck {
    pub fn passes(&mut self, words: &[&str]) -> bool {
        let last = words.last().and_then(|word| word.split_once('.'));
        let decimals = last.map_or(0, |(_, decimals)| decimals.len().min(2));
        let is_whole = decimals >= self.decimals;
        self.decimals = self.decimals.max(decimals);
        is_whole
    }
}

/// Sets one of a table's variants, such as its window size, as a parameter.
pub fn set_variant(case: &mut Parameters, name: &str, value: impl ToString) {
    case.set(Key::any(name), Value::of_text(&value.to_string()));
}

/// halobench's name for an element type of MPI or of nccl-tests.
pub fn dtype_of(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().trim_start_matches("mpi_") {
        "char" | "int8" => "i8",
        "byte" | "uint8" => "u8",
        "int" | "int32" => "i32",
        "uint32" => "u32",
        "int64" => "i64",
        "uint64" => "u64",
        "float" => "f32",
        "double" => "f64",
        _ => return None,
    })
}

/// A record for one line of another tool's table, with only the keys that such a log reveals.
pub fn message_row(workload: Workload, op: &str, bytes: Option<u64>, ranks: Option<i64>) -> Record {
    let mut case = Parameters::default();
    case.set(Key::Workload, workload.name());
    case.set(Key::Op, op);
    case.set(Key::Ranks, ranks);
    // `complete_imported` does this for the other reductions, but this value is part of a log's `uid`.
    case.set(Key::Reduce, (op == Op::Allreduce.name()).then_some("sum"));
    if let Some(bytes) = bytes {
        case.set(Key::Size, bytes as i64);
        case.set(Key::Shape, Value::Text(bytes.to_string()));
        case.set(Key::Backend, "host");
    }
    Record::new(case, "", 1)
}

/// Sets a row's bytes and rate. If the tool printed no time, the time is computed from those two.
pub fn set_rate(record: &mut Record, sent: u64, uni_gbps: f64) {
    record.send_bytes = Some(sent as i64);
    record.send_bytes_min = record.send_bytes;
    if sent > 0 && uni_gbps > 0.0 {
        record.set_rate(Some(uni_gbps));
        record.time_us.get_or_insert(sent as f64 / uni_gbps / 1e3);
    }
}

/// Sets a row's bytes and time, and the rate that follows from them.
pub fn set_time(record: &mut Record, sent: Option<u64>, time_us: f64) {
    record.send_bytes = sent.map(|bytes| bytes as i64);
    record.send_bytes_min = record.send_bytes;
    record.set_time(time_us);
}
