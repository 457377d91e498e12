//! Turns the lines of a benchmark's output into rows, one line at a time. `import` reads logs with
//! it, and the runner reads the output of a user's program.

use anyhow::Result;
use halobench_model::{Key, Status};
use itertools::Itertools;
use jiff::Timestamp;

use super::left_out::{LeftOut, looks_like_a_row};
use super::prefix::Prefix;
use super::table::{Format, Line};
use super::{imb, json_lines, nccl, openpfc, osu};
use crate::Record;

type NewFormat = fn() -> Box<dyn Format>;

/// The tools whose tables can be read, by the name that a program's `format` gives.
const TABLES: [(&str, NewFormat); 4] = [
    ("openpfc", || Box::<openpfc::Reader>::default()),
    ("osu", || Box::<osu::Reader>::default()),
    ("imb", || Box::<imb::Reader>::default()),
    ("nccl", || Box::<nccl::Reader>::default()),
];
/// The most tests without rows that warnings name.
const MAX_NAMED: usize = 20;
const JSON_LINES: &str = "jsonl";

pub struct LogReader {
    formats: Vec<(&'static str, Box<dyn Format>)>,
    /// The one format whose rows are wanted. The others still read along, because their titles end
    /// its tables.
    only: Option<String>,
    prefix: Prefix,
    /// The rows so far. Their MPI and repeat are not set, and a later line may still mark one `wrong`.
    pub rows: Vec<Record>,
    pub left_out: Option<LeftOut>,
    /// The number of the first line that is a title.
    pub first_title: Option<u64>,
    /// The titles since the last row, each with its line.
    open_titles: Vec<(u64, String)>,
    /// The titles of the tests that gave no row.
    empty_tests: Vec<(u64, String)>,
}

impl LogReader {
    pub fn format_names() -> impl Iterator<Item = &'static str> {
        TABLES.iter().map(|table| table.0).chain([JSON_LINES])
    }

    /// A reader for the format that `only` names, or else for the tables of all tools.
    pub fn new(only: Option<&str>) -> Self {
        Self {
            formats: TABLES.map(|(name, new)| (name, new())).into(),
            only: only.map(str::to_owned),
            prefix: Prefix::default(),
            rows: Vec::new(),
            left_out: None,
            first_title: None,
            open_titles: Vec::new(),
            empty_tests: Vec::new(),
        }
    }

    fn is_title(&self, text: &str) -> bool {
        self.formats.iter().any(|(_, format)| format.is_title(text))
    }

    /// Reads the line with this `number`.
    pub fn read(&mut self, number: u64, line: &str) -> Result<()> {
        if self.only.as_deref() == Some(JSON_LINES) {
            let text =
                Some(self.prefix.removed_from(line.trim())).filter(|text| text.starts_with('{'));
            self.rows.extend(text.map(json_lines::record_of).transpose()?);
            return Ok(());
        }
        // Files that were joined have byte order marks in their middle.
        let line = console::strip_ansi_codes(line).replace(['\u{feff}', '\u{200b}'], "");
        let line = line.split_whitespace().join(" ");
        let title =
            line.match_indices('#').take(4).find(|&(at, _)| self.is_title(line[at + 1..].trim()));
        title.inspect(|&(at, _)| self.prefix.learn(&line[..at]));
        let text = title.map_or_else(|| self.prefix.removed_from(&line), |(at, _)| &line[at..]);
        let (is_comment, text) = (text.starts_with('#'), text.trim_start_matches(['#', ' ']));
        let line = Line { is_comment, text, words: &text.split_whitespace().collect_vec() };

        let (is_title, rows_before) = (self.is_title(text), self.rows.len());
        let (mut is_in_table, mut unwanted) = (false, Vec::new());
        for (name, format) in &mut self.formats {
            if is_title && !format.is_title(text) {
                format.end_table();
            }
            if self.only.as_deref().is_none_or(|only| only == *name) {
                is_in_table |= format.is_in_table();
                format.read(&line, &mut self.rows)?;
            } else {
                // Another tool's faults are of no concern here.
                drop(format.read(&line, &mut unwanted));
            }
        }
        self.first_title = self.first_title.or(is_title.then_some(number));
        let gave_nothing = self.rows.len() == rows_before && unwanted.is_empty();
        if !gave_nothing {
            self.open_titles.clear();
        } else if is_title {
            self.open_title(number, text);
        }
        if gave_nothing && !is_comment && looks_like_a_row(line.words, is_in_table) {
            self.left_out.get_or_insert(LeftOut { lines: 0, first_line: number }).lines += 1;
        }
        Ok(())
    }

    /// A test may have several titles, which begin with different words. One that begins as an
    /// earlier one does therefore starts the next test.
    fn open_title(&mut self, number: u64, text: &str) {
        let is_alike = |(_, open): &(u64, String)| open.split(' ').next() == text.split(' ').next();
        if let Some(place) = self.open_titles.iter().position(is_alike) {
            let empty = self.open_titles.drain(place..).next();
            self.empty_tests.extend(empty.filter(|_| self.empty_tests.len() < MAX_NAMED));
        }
        self.open_titles.push((number, format!("{text:.100}")));
    }

    /// What the log has that gave no measured row.
    pub fn warnings(&self) -> Vec<String> {
        let empty = self.empty_tests.iter().chain(self.open_titles.first());
        let empty =
            empty.map(|(line, title)| format!("the test at line {line} has no rows: {title}"));
        let crashed = self.rows.iter().filter(|row| row.status == Status::Crashed).take(MAX_NAMED);
        let crashed = crashed
            .map(|row| format!("a test crashed, and is stored as such: {}", row.case.get(Key::Op)));
        self.left_out.iter().map(LeftOut::to_string).chain(empty).chain(crashed).collect()
    }

    /// Rows that differ only in their number of nodes are different cases, and not repeats.
    pub fn take_rows(&mut self) -> Vec<Record> {
        let mut rows = std::mem::take(&mut self.rows);
        let counts =
            rows.iter().map(|row| (row.case.clone(), row.nodes)).unique().counts_by(|pair| pair.0);
        if counts.values().any(|&count| count > 1) {
            rows.iter_mut()
                .filter(|row| row.nodes.is_some())
                .for_each(|row| row.case.set(Key::Nodes, row.nodes));
        }
        rows
    }

    /// The date that the lines so far have given, if any.
    pub fn date(&self) -> Option<Timestamp> {
        self.formats.iter().find_map(|(_, format)| format.date())
    }
}
