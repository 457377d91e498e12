//! The trait that each tool's log reader implements, and the helpers that those readers share.

use anyhow::Result;
use halobench_model::{Key, Op, Parameters, Value, Workload};
use jiff::Timestamp;

use crate::Record;

/// Reads one tool's tables. It sees every line, since a job's log may hold several tools' output.
pub trait Format {
    /// Whether a comment with these words is the title of one of this tool's tables.
    fn is_title(&self, words: &[&str]) -> bool;
    /// Another tool's table begins, so the rows that follow are not this tool's.
    fn end_table(&mut self);
    /// Handles a line that began with `#`. The `#` has been removed.
    fn comment(&mut self, text: &str) -> Result<Option<Record>>;
    /// Handles any other line, split into words. Most such lines are unrelated output, and even
    /// those may begin with a number.
    fn row(&mut self, words: &[&str]) -> Result<Option<Record>>;
    fn date(&self) -> Option<Timestamp> {
        None
    }
}

/// Parses a measured value. The tools always print those with a decimal point, which tells them
/// apart from integers in unrelated output.
pub fn parse_decimal(word: &str) -> Option<f64> {
    word.parse()
        .ok()
        .filter(|number: &f64| word.contains('.') && number.is_finite() && *number >= 0.0)
}

/// A record for one line of an OSU or IMB table, with only the keys that such a log reveals.
pub fn message_row(workload: Workload, op: &str, bytes: Option<u64>, ranks: Option<i64>) -> Record {
    let mut case = Parameters::default();
    case.set(Key::Workload, workload.name());
    case.set(Key::Op, op);
    case.set(Key::Ranks, ranks);
    // OSU and IMB both reduce with `MPI_SUM`.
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
