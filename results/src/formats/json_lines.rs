//! Reads JSON Lines, with one row of the `results` view on each line.

use anyhow::{Context, Result, anyhow};

use super::ImportOptions;
use super::source::Source;
use super::typed_row::{TypedRow, TypedRows};
use crate::Record;

fn parse(text: &str) -> Result<TypedRow> {
    let fields = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    fields.map(TypedRow::new).map_err(|error| anyhow!("not a JSON object ({error})"))
}

/// The row that one line stands for, whatever its run.
pub fn record_of(text: &str) -> Result<Record> {
    let (line, options) = (parse(text)?, ImportOptions::default());
    line.check_keys()?;
    Ok(Record { id: None, ..line.record(line.template(&options)?, &options)? })
}

pub fn rows(source: &Source) -> Result<TypedRows> {
    let row = |(number, bytes): (u64, Vec<u8>)| {
        let text =
            String::from_utf8(bytes).map_err(|_| anyhow!("it is not UTF-8; save the file as that"));
        let row = text.and_then(|text| parse(&text)).with_context(|| format!("line {number}"))?;
        Ok((number, row))
    };
    let lines = source
        .lines()?
        .filter(|line| !line.as_ref().is_ok_and(|line| line.1.trim_ascii().is_empty()));
    Ok(Box::new(lines.map(move |line| row(line?))))
}
