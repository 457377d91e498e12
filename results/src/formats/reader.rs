//! Turns the lines of a benchmark's output into rows, one line at a time. `import` reads logs with
//! it, and the runner reads the output of a user's program.

use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use regex::Regex;

use super::table::Format;
use super::{imb, json_lines, openpfc, osu};
use crate::Record;

/// Matches the prefixes that launchers add to a rank's output, such as `3:`, `nid001 3:`, `[3]` and
/// `[1,3]<stdout>:`.
static RANK_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:(?:\[[^\]]*\])+(?:<\w+>)?:?|(?:[\w.-]+ )?\d+:)").expect("a valid pattern")
});

type NewFormat = fn() -> Box<dyn Format>;

/// The tools whose tables can be read, by the name that a program's `format` gives.
const TABLES: [(&str, NewFormat); 3] = [
    ("openpfc", || Box::<openpfc::Reader>::default()),
    ("osu", || Box::<osu::Reader>::default()),
    ("imb", || Box::<imb::Reader>::default()),
];
const JSON_LINES: &str = "jsonl";

pub struct LogReader {
    formats: Vec<(&'static str, Box<dyn Format>)>,
    /// The one format whose rows are wanted. The others still read along, because their titles end
    /// its tables.
    only: Option<String>,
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
        }
    }

    /// Returns the rows that `line` holds. Their MPI and repeat are not set.
    pub fn read(&mut self, line: &str) -> Result<Vec<Record>> {
        let text = RANK_PREFIX.replace(line, "");
        let (text, words) = (text.trim(), Vec::from_iter(text.split_whitespace()));
        if self.only.as_deref() == Some(JSON_LINES) {
            return text
                .starts_with('{')
                .then(|| json_lines::record_of(text))
                .into_iter()
                .collect();
        }
        let comment = text.strip_prefix('#');
        let title = Vec::from_iter(comment.unwrap_or_default().split_whitespace());
        let is_title = self.formats.iter().any(|(_, format)| format.is_title(&title));
        let mut records = Vec::new();
        for (name, format) in &mut self.formats {
            if is_title && !format.is_title(&title) {
                format.end_table();
            }
            if self.only.as_deref().is_none_or(|only| only == *name) {
                records.extend(match comment {
                    Some(comment) => format.comment(comment.trim())?,
                    None => format.row(&words)?,
                });
            }
        }
        Ok(records)
    }

    /// The date that the lines so far have given, if any.
    pub fn date(&self) -> Option<Timestamp> {
        self.formats.iter().find_map(|(_, format)| format.date())
    }
}
