//! Imports a text log with the tables of other benchmarks. One log becomes one run, and a case that
//! occurs in it again becomes a further repeat.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use halobench_dataset::Run;
use halobench_model::{Key, Setting, Value};

use super::source::{Source, digest};
use super::{Imported, LogReader};
use crate::Record;
use crate::store::Writer;

/// Applies a setting that the user gave, unless the log has its own value for that key.
fn apply_default(record: &mut Record, setting: &Setting) {
    if *record.case.get(setting.key()) == Value::Null {
        record.case.set(setting.key(), setting.value());
    }
}

pub fn import(source: &Source, writer: &mut Writer) -> Result<Imported> {
    let options = source.options;
    let (mut reader, mut repeats) = (LogReader::new(None), HashMap::new());
    for line in source.lines()? {
        let (number, bytes) = line?;
        reader
            .read(number, &String::from_utf8_lossy(&bytes))
            .with_context(|| format!("line {number}"))?;
    }
    let (warnings, mut records) = (reader.warnings(), reader.take_rows());
    for record in &mut records {
        options.settings.iter().for_each(|setting| apply_default(record, setting));
        let count = repeats.entry(record.case.clone()).or_insert(0);
        *count += 1;
        (record.mpi, record.repeat) = (options.mpi().to_owned(), *count);
    }
    match (reader.left_out, reader.first_title) {
        _ if !records.is_empty() => {}
        (Some(left_out), _) => bail!("it holds no rows: {left_out}"),
        (_, Some(line)) => {
            bail!("it holds no rows: the output that begins at line {line} has none")
        }
        _ => bail!(
            "it holds no rows: it does not begin with a JSON object, and no line is a CSV header with `time_us` or the title of a table of OSU, IMB, nccl-tests or OpenPFC"
        ),
    }

    // A date in a log has no time zone, so a date that the user gave takes precedence.
    let date = options.date.or(reader.date());
    let started = date.map_or_else(|| source.modified(), Ok)?;
    let mut run = Run::new(options.machine(), started, options.label.as_deref(), &source.name());
    let contents = records.iter().map(|record| {
        // Only the keys of database format 1 are hashed, so that a log keeps its `uid` when later
        // releases add keys.
        let keys = Key::ALL.iter().take_while(|&&key| key != Key::Pages).chain([&Key::Shape]);
        let keys: Vec<String> = keys.map(|&key| record.case.get(key).to_string()).collect();
        format!("{keys:?} {} {:?} {:?}\n", record.mpi, record.time_us, record.uni_gbps)
    });
    let date = date.map(|date| date.to_string()).unwrap_or_default();
    let label = run.label.as_deref().unwrap_or_default();
    run.uid = format!("{}|{date}|{label}|{}", run.machine, digest(contents));
    let (id, _) = writer.run(&run)?;
    // This is no part of the log, and so none of its `uid`.
    records.iter_mut().for_each(|record| record.case.complete_imported());
    let mut imported = Imported {
        rows: records.len() as u64,
        new_rows: 0,
        runs: vec![id],
        warnings,
        undated: date.is_empty(),
        overruled: records.iter().flat_map(|record| options.overruled(&record.case)).collect(),
    };
    for record in &records {
        imported.new_rows += u64::from(writer.record(id, record, false)?);
    }
    imported.join_duplicates(writer)?;
    Ok(imported)
}
