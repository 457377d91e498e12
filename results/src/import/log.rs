//! What the log formats share. A log is one run, and a case that it lists again is a repeat.

use std::collections::HashMap;

use anyhow::{Context, Result};
use halobench_model::{Key, Op, Setting, Size, Value, Workload};
use jiff::Timestamp;
use regex::Regex;

use super::{Imported, Source, digest, imb, openpfc, osu};
use crate::store::Writer;
use crate::{CaseKeys, Column, Record, Run};

/// What launchers put before a rank's lines: `3:`, `nid001 3:`, `[3]` and `[1,3]<stdout>:`.
const RANK_PREFIX: &str = r"^\s*(?:(?:\[[^\]]*\])+(?:<\w+>)?:?|(?:[\w.-]+ )?\d+:)";

/// Reads one tool's tables. It sees every line, since a job's log may hold several tools' output.
pub trait Format {
    /// A line that began with `#`, without that.
    fn comment(&mut self, text: &str) -> Result<Option<Record>>;
    /// Any other line. Most are noise, and noise can begin with a number.
    fn row(&mut self, words: &[&str]) -> Result<Option<Record>>;
    fn date(&self) -> Option<Timestamp> {
        None
    }
}

/// A measured figure. These are always printed with decimals, which tells them from noise.
pub fn figure(word: &str) -> Option<f64> {
    word.parse()
        .ok()
        .filter(|number: &f64| word.contains('.') && number.is_finite() && *number >= 0.0)
}

/// A row of a table of message sizes, with only the keys that such a log can tell.
pub fn message_row(workload: Workload, op: &str, bytes: Option<u64>, ranks: Option<i64>) -> Record {
    let mut case = CaseKeys::default();
    case.set(Key::Workload, workload.name());
    case.set(Key::Op, op);
    case.set(Key::Ranks, ranks);
    // Both tools reduce with MPI_SUM.
    case.set(Key::Reduce, (op == Op::Allreduce.name()).then_some("sum"));
    if let Some(bytes) = bytes {
        case.set_size(Size::Bytes(bytes));
        case.set(Key::Backend, "host");
    }
    Record::new(case, "", 1)
}

/// Sets a row's rate, and the time of a message that follows from it unless the tool gave one.
pub fn set_rate(record: &mut Record, sent: u64, uni_gbps: f64) {
    record.send_bytes = Some(sent as i64);
    record.send_bytes_min = record.send_bytes;
    if sent > 0 && uni_gbps > 0.0 {
        record.set_rate(Some(uni_gbps));
        record.time_us.get_or_insert(sent as f64 / uni_gbps / 1e3);
    }
}

fn supply(record: &mut Record, setting: &Setting) {
    if *record.case.get(setting.key()) == Value::Null {
        record.case.set(setting.key(), setting.value());
    }
}

pub fn import(source: &Source, writer: &mut Writer) -> Result<Imported> {
    let prefix = Regex::new(RANK_PREFIX).expect("a valid pattern");
    let mut formats: [Box<dyn Format>; 3] = [
        Box::<openpfc::Reader>::default(),
        Box::<osu::Reader>::default(),
        Box::<imb::Reader>::default(),
    ];
    let (mut records, mut repeats) = (Vec::new(), HashMap::new());
    for (number, line) in (1..).zip(source.lines()?) {
        let line = line?;
        let text = prefix.replace(&line, "");
        let (text, words) = (text.trim(), Vec::from_iter(text.split_whitespace()));
        for format in &mut formats {
            let read = match text.strip_prefix('#') {
                Some(comment) => format.comment(comment.trim()),
                None => format.row(&words),
            };
            if let Some(mut record) = read.with_context(|| format!("line {number}"))? {
                source.supplied.settings.iter().for_each(|setting| supply(&mut record, setting));
                record.mpi = source.supplied.mpi().to_owned();
                record.repeat = *repeats
                    .entry(record.case.clone())
                    .and_modify(|count| *count += 1)
                    .or_insert(1);
                records.push(record);
            }
        }
    }
    if records.is_empty() {
        return Ok(Imported::default());
    }

    let supplied = source.supplied;
    // A log's own date has no time zone, so the user's word is the better one.
    let date = supplied.date.or(formats.iter().find_map(|format| format.date()));
    let started = date.map_or_else(|| source.modified(), Ok)?;
    let mut run = Run::new(supplied.machine(), started, supplied.label.as_deref(), &source.name());
    let contents = records.iter().map(|record| {
        // Format 1 had no `pages`. Leaving it out keeps the identity of logs that were read then.
        let keys = record.case.point();
        let columns = Column::of_cases().filter(|&column| column != Column::Key(Key::Pages));
        let keys: Vec<String> = columns.map(|column| keys.get(column).to_string()).collect();
        format!("{keys:?} {} {:?} {:?}\n", record.mpi, record.time_us, record.uni_gbps)
    });
    let date = date.map(|date| date.to_string()).unwrap_or_default();
    run.uid = format!(
        "{}|{date}|{}|{}",
        run.machine,
        run.label.as_deref().unwrap_or_default(),
        digest(contents)
    );
    let (id, _) = writer.run(&run)?;
    let mut imported = Imported {
        rows: records.len() as u64,
        new_rows: 0,
        runs: vec![id],
        undated: date.is_empty(),
        overruled: records.iter().flat_map(|record| supplied.overruled(&record.case)).collect(),
    };
    for record in &records {
        imported.new_rows += u64::from(writer.record(id, record, false)?);
    }
    imported.join_duplicates(writer)?;
    Ok(imported)
}
