//! What the log formats share. A log is one run, and a case that it lists again is a repeat.

use std::collections::HashMap;

use anyhow::{Context, Result};
use halobench_model::{Key, Setting, Value};
use regex::Regex;

use super::source::{Source, digest};
use super::table::Format;
use super::{Imported, imb, openpfc, osu};
use crate::store::Writer;
use crate::{Record, Run};

/// What launchers put before a rank's lines: `3:`, `nid001 3:`, `[3]` and `[1,3]<stdout>:`.
const RANK_PREFIX: &str = r"^\s*(?:(?:\[[^\]]*\])+(?:<\w+>)?:?|(?:[\w.-]+ )?\d+:)";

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
                source.options.settings.iter().for_each(|setting| supply(&mut record, setting));
                record.mpi = source.options.mpi().to_owned();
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

    let options = source.options;
    // A log's own date has no time zone, so the user's word is the better one.
    let date = options.date.or(formats.iter().find_map(|format| format.date()));
    let started = date.map_or_else(|| source.modified(), Ok)?;
    let mut run = Run::new(options.machine(), started, options.label.as_deref(), &source.name());
    let contents = records.iter().map(|record| {
        // Only the keys of format 1 count, so that a log keeps its identity as keys are added.
        let keys = Key::ALL.iter().take_while(|&&key| key != Key::Pages).chain([&Key::Shape]);
        let keys: Vec<String> = keys.map(|&key| record.case.get(key).to_string()).collect();
        format!("{keys:?} {} {:?} {:?}\n", record.mpi, record.time_us, record.uni_gbps)
    });
    let date = date.map(|date| date.to_string()).unwrap_or_default();
    let label = run.label.as_deref().unwrap_or_default();
    run.uid = format!("{}|{date}|{label}|{}", run.machine, digest(contents));
    let (id, _) = writer.run(&run)?;
    let mut imported = Imported {
        rows: records.len() as u64,
        new_rows: 0,
        runs: vec![id],
        undated: date.is_empty(),
        overruled: records.iter().flat_map(|record| options.overruled(&record.case)).collect(),
    };
    for record in &records {
        imported.new_rows += u64::from(writer.record(id, record, false)?);
    }
    imported.join_duplicates(writer)?;
    Ok(imported)
}
