//! Reads CSV as `export` writes it, and as a spreadsheet saves it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, Trim};
use halobench_model::{Form, Key, Measurement};
use itertools::Itertools;
use serde_json::{Map, Value as Json};

use super::csv_metrics::metric_of;
use super::dates::{self, Order};
use super::json_metrics::{METRICS, metrics_to_json};
use super::numbers::{evident_mark, with_decimal_mark};
use super::source::Source;
use super::typed_row::{TypedRow, TypedRows, are_exported, is_remark};
use crate::{AUTO_MARGIN, Filter};

/// How far down the header may be, below a title and empty rows.
const MAX_LINES_ABOVE: usize = 50;

/// A spreadsheet runs text that begins with one of these as a formula.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The words with which a spreadsheet's rows of sums and means begin.
const SUMMARIES: [&str; 7] = ["total", "totals", "subtotal", "grand", "average", "summe", "gesamt"];
/// These may also be a key's values, as `sum` is one of `reduce`.
const SUMMARIES_OR_VALUES: [&str; 5] = ["sum", "mean", "median", "min", "max"];

/// What only the file as a whole tells about its cells.
#[derive(Clone, Copy)]
struct Conventions {
    decimal_mark: Option<char>,
    date_order: Option<Order>,
}

#[derive(Clone)]
pub struct Header {
    line: u64,
    delimiter: u8,
    /// Whether a space follows each delimiter. It is then no part of a cell's text.
    is_padded: bool,
    names: Vec<String>,
    is_numeric: Vec<bool>,
    /// The metric of each column that has one, which only an export does.
    metrics: Vec<Option<Measurement>>,
}

fn column_name(cell: &str) -> String {
    cell.trim().trim_matches('"').trim().to_lowercase().replace([' ', '-'], "_")
}

fn is_numeric(name: &str) -> bool {
    let form = Key::named(name).ok().and_then(Key::form);
    matches!(form, Some(Form::Number | Form::Size))
        || ["shape", AUTO_MARGIN].contains(&name)
        || Filter::is_numeric_column(name)
}

impl Header {
    /// The first line that has a time or a rate among several cells, if the file has one.
    pub fn find(source: &Source) -> Result<Option<Self>> {
        for line in source
            .lines()?
            .filter(|line| !line.as_ref().is_ok_and(|line| line.1.is_empty()))
            .take(MAX_LINES_ABOVE)
        {
            let (line, bytes) = line?;
            let text = String::from_utf8_lossy(&bytes);
            for delimiter in *b",;\t" {
                let names = Vec::from_iter(text.split(char::from(delimiter)).map(column_name));
                let has_figure = names.iter().any(|name| Measurement::has_column(name));
                // OpenPFC's header has a `Time_us` too, and its spaces may have become tabs.
                if has_figure && names.len() > 1 && !text.contains("Send_B\t") {
                    let is_numeric = names.iter().map(|name| is_numeric(name)).collect();
                    let is_padded = text.contains(&format!("{} ", char::from(delimiter)));
                    let is_export = are_exported(|name| names.iter().any(|own| own == name));
                    let metric =
                        |cell: &str| metric_of(cell.trim().trim_matches('"')).filter(|_| is_export);
                    let metrics = text.split(char::from(delimiter)).map(metric).collect();
                    return Ok(Some(Self {
                        line,
                        delimiter,
                        is_padded,
                        names,
                        is_numeric,
                        metrics,
                    }));
                }
            }
        }
        Ok(None)
    }

    /// The records below the header, each with its line and its cells. Empty ones are left
    /// out, and so is a repetition of the header, as where files were joined.
    fn records(
        &self,
        source: &Source,
    ) -> Result<impl Iterator<Item = Result<(u64, Vec<String>)>> + use<>> {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(if self.is_padded { Trim::All } else { Trim::None })
            .delimiter(self.delimiter)
            .from_reader(source.text()?);
        let (names, mut is_below) = (self.names.clone(), false);
        let mut cells = move |record: ByteRecord| {
            let line = record.position().map_or(0, csv::Position::line);
            let is_header = record
                .iter()
                .map(|cell| column_name(&String::from_utf8_lossy(cell)))
                .eq(names.iter().cloned());
            is_below |= is_header;
            if is_header || !is_below {
                return Ok(None);
            }
            let record = csv::StringRecord::from_byte_record(record)
                .map_err(|_| anyhow!("line {line}: it is not UTF-8; save the file as CSV UTF-8"))?;
            let is_empty = record.iter().all(|cell| cell.trim().is_empty());
            Ok((!is_empty).then(|| (line, record.iter().map(String::from).collect())))
        };
        Ok(reader
            .into_byte_records()
            .filter_map(move |record| record.map_err(Into::into).and_then(&mut cells).transpose()))
    }

    /// The decimal mark of the first number that tells. Failing that, a file with commas between
    /// its cells has points in its numbers.
    fn decimal_mark(&self, source: &Source) -> Result<Option<char>> {
        let in_record = |(_, cells): (u64, Vec<String>)| {
            let mut numbers = cells.iter().zip(&self.is_numeric).filter(|cell| *cell.1);
            numbers.find_map(|cell| evident_mark(cell.0.trim()))
        };
        let evident = self.records(source)?.map_while(Result::ok).find_map(in_record);
        Ok(evident.or((self.delimiter == b',').then_some('.')))
    }

    fn date_order(&self, source: &Source) -> Result<Option<Order>> {
        let Some(column) = self.names.iter().position(|name| name == "started") else {
            return Ok(None);
        };
        let mut records = self.records(source)?.map_while(Result::ok);
        Ok(records.find_map(|(_, cells)| dates::evident_order(cells.get(column)?.trim())))
    }

    /// The label of a row of sums or means. A run may have such a name too, so it counts only if
    /// the row differs from the one `above`.
    fn summary(&self, cells: &[String], above: &[String]) -> Option<String> {
        let is_blank = |index: usize| cells.get(index).is_none_or(|cell| cell.trim().is_empty());
        let first_word =
            |cell: &str| cell.split([' ', ':']).next().unwrap_or_default().to_lowercase();
        let texts = || cells.iter().map(|cell| cell.trim());
        let is_sum = |cell: &&str| SUMMARIES.contains(&&*first_word(cell));
        let first = || texts().find_position(|cell| !cell.is_empty());
        let (column, label) = texts()
            .find_position(is_sum)
            .filter(|(column, _)| {
                self.names.get(*column).is_some_and(|name| !is_remark(name) && name != "reason")
            })
            .or_else(first)?;
        let word = first_word(label);
        let has_gaps =
            (0..above.len()).any(|index| is_blank(index) && !above[index].trim().is_empty());
        let is_misplaced =
            self.is_numeric.get(column) == Some(&true) || self.names.get(column)?.is_empty();
        let is_new = above.get(column).is_some_and(|cell| cell.trim() != label)
            && cells.iter().all(|cell| !cell.is_empty());
        let is_odd = has_gaps || is_misplaced;
        let is_summary = (SUMMARIES.contains(&&*word) && (is_odd || is_new))
            || (SUMMARIES_OR_VALUES.contains(&&*word) && is_odd);
        is_summary.then(|| label.into())
    }

    fn number(&self, text: &str, mark: Option<char>) -> Result<String> {
        let [with_point, with_comma] = ['.', ','].map(|mark| with_decimal_mark(text, mark));
        Ok(match (mark, with_point, with_comma) {
            // Such as `4 MiB`, which the key itself reads.
            (_, None, None) => text.to_owned(),
            (Some('.'), Some(number), _) | (Some(','), _, Some(number)) => number,
            (None, Some(one), Some(other)) if one == other => one,
            // Spreadsheets use semicolons where the comma is the decimal mark, and programs use tabs.
            (None, _, Some(number)) if self.delimiter == b';' && text.contains(',') => number,
            (None, Some(number), _) if self.delimiter == b'\t' && text.contains('.') => number,
            (None, ..) => bail!(
                "`{text}` may have a decimal mark or a thousands separator; save the numbers without separators, and with a decimal point"
            ),
            (Some(mark), ..) => bail!(
                "`{text}` does not have the decimal mark `{mark}` of the file's other numbers"
            ),
        })
    }

    fn row(&self, cells: &[String], conventions: Conventions) -> Result<TypedRow> {
        let Conventions { decimal_mark: mark, date_order } = conventions;
        // pandas and R number the rows in a first column with no name. R writes NA for an empty cell.
        let has_index = self.names[0].is_empty();
        // Some programs leave out the empty cells at the end of a row, but never its time.
        let needed =
            self.names.iter().position(|name| Measurement::has_column(name)).unwrap_or(0) + 1;
        let last = cells.iter().rposition(|cell| !cell.trim().is_empty()).unwrap_or(0);
        ensure!(
            cells.len() >= needed && last < self.names.len(),
            "it has {} cells, and the header on line {} has {}",
            cells.len(),
            self.line,
            self.names.len()
        );
        let (mut fields, mut measurements) = (Map::new(), Vec::new());
        for (index, name) in self.names.iter().enumerate() {
            let cell = cells.get(index).map_or("", String::as_str);
            // `export` puts an apostrophe before text that a spreadsheet would take for a formula.
            let cell = cell
                .strip_prefix('\'')
                .filter(|rest| rest.starts_with(FORMULA_STARTS))
                .unwrap_or(cell);
            if let Some(metric) = &self.metrics[index] {
                let number = self.number(cell.trim(), mark).with_context(|| format!("`{name}`"))?;
                let value = number.parse().ok().filter(|value: &f64| value.is_finite());
                measurements.extend(value.map(|value| Measurement { value, ..metric.clone() }));
                if value.is_some() || number.is_empty() || number == "NA" {
                    continue;
                }
            }
            let value = match name.as_str() {
                "" if index == 0 || cell.trim().is_empty() => continue,
                "" => bail!("`{cell}` is in column {}, which has no name", index + 1),
                _ if cell.trim().is_empty() || (has_index && cell == "NA") => Json::Null,
                "started" if cell.contains('/') && date_order.is_some() => {
                    dates::parse(cell.trim(), date_order).context("`started`")?.to_string().into()
                }
                "parameters" => {
                    serde_json::from_str(cell).context("`parameters` is not a JSON object")?
                }
                _ if self.is_numeric[index] => {
                    self.number(cell.trim(), mark).with_context(|| format!("`{name}`"))?.into()
                }
                _ => cell.into(),
            };
            ensure!(
                fields.insert(name.clone(), value).is_none(),
                "the header on line {} has `{name}` twice",
                self.line
            );
        }
        fields.extend(metrics_to_json(&measurements).map(|metrics| (METRICS.into(), metrics)));
        Ok(TypedRow::new(fields))
    }

    pub fn rows(&self, source: &Source) -> Result<TypedRows> {
        let conventions = Conventions {
            decimal_mark: self.decimal_mark(source)?,
            date_order: self.date_order(source)?,
        };
        let (header, mut above, mut filled) = (self.clone(), Vec::new(), BTreeSet::new());
        let mut row = move |(line, cells): (u64, Vec<String>)| {
            if let Some(label) = header.summary(&cells, &above) {
                return Ok((line, TypedRow::summary(label)));
            }
            let mut row =
                header.row(&cells, conventions).with_context(|| format!("line {line}"))?;
            row.note_empty_cells(&mut filled);
            above = cells;
            Ok((line, row))
        };
        Ok(Box::new(self.records(source)?.map(move |record| row(record?))))
    }
}
