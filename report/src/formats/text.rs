//! Renders sections as text for a terminal, or as Markdown.

use console::{Alignment, Style, measure_text_width, pad_str};
use itertools::Itertools;

use crate::{Block, Cell, Section, Table, Tone};

/// Replaces control characters with spaces, so that a name cannot move the cursor or break a row.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The widths and alignment of a table's columns, which must be known before any row is written.
pub struct Layout {
    names: Vec<String>,
    /// The width of each column's widest cell, not counting the header. It is 0 for an empty
    /// column.
    widths: Vec<usize>,
    is_numeric: Vec<bool>,
    /// The columns that are written.
    shown: Vec<usize>,
}

impl Layout {
    pub fn of<'a>(
        names: impl IntoIterator<Item = &'a str>,
        rows: impl Iterator<Item = impl AsRef<[Cell]>>,
    ) -> Self {
        let names = Vec::from_iter(names.into_iter().map(str::to_owned));
        let (mut widths, mut is_numeric) = (vec![0; names.len()], vec![false; names.len()]);
        for row in rows {
            for (column, cell) in row.as_ref().iter().enumerate() {
                widths[column] = widths[column].max(measure_text_width(&printable(&cell.text)));
                is_numeric[column] |= cell.number.is_some();
            }
        }
        Self { shown: (0..names.len()).collect(), names, widths, is_numeric }
    }

    fn of_table(table: &Table) -> Self {
        Self::of(table.columns.iter().map(String::as_str), table.rows.iter())
    }

    /// Drops the columns with nothing in them.
    pub fn trimmed(mut self) -> Self {
        self.shown.retain(|&column| self.widths[column] > 0);
        self
    }

    /// The header and then each row, aligned for a terminal.
    pub fn terminal(
        &self,
        rows: impl Iterator<Item = impl AsRef<[Cell]>>,
    ) -> impl Iterator<Item = String> {
        let headers =
            Vec::from_iter(self.names.iter().map(|name| measure_text_width(&printable(name))));
        let line = move |row: &[Cell]| {
            let pad = |&column: &usize| {
                let (cell, width) = (&row[column], self.widths[column].max(headers[column]));
                let side = if self.is_numeric[column] { Alignment::Right } else { Alignment::Left };
                pad_str(&painted(&printable(&cell.text), cell.tone), width, side, None).into_owned()
            };
            self.shown.iter().map(pad).join("  ").trim_end().to_owned()
        };
        let header =
            Vec::from_iter(self.names.iter().map(|name| Cell::text(name).toned(Tone::Faint)));
        [line(&header)].into_iter().chain(rows.map(move |row| line(row.as_ref())))
    }

    pub fn markdown(
        &self,
        rows: impl Iterator<Item = impl AsRef<[Cell]>>,
    ) -> impl Iterator<Item = String> {
        let line = |cell: &dyn Fn(usize) -> String| {
            format!("| {} |", self.shown.iter().map(|&column| cell(column)).join(" | "))
        };
        let cell = |cell: &Cell| match cell.tone {
            Tone::Bad if !cell.text.is_empty() => format!("**{}**", escaped(&cell.text)),
            _ => escaped(&cell.text),
        };
        let head = [
            line(&|column| escaped(&self.names[column])),
            line(&|column| if self.is_numeric[column] { "---:" } else { "---" }.into()),
        ];
        head.into_iter().chain(rows.map(move |row| line(&|column| cell(&row.as_ref()[column]))))
    }
}

/// Colours `text` by its tone, but only on a terminal, and not if NO_COLOR is set.
fn painted(text: &str, tone: Tone) -> String {
    let style = match tone {
        Tone::Plain => return text.to_owned(),
        Tone::Bad => Style::new().red().bold(),
        Tone::Good => Style::new().green(),
        Tone::Faint => Style::new().dim(),
    };
    style.apply_to(text).to_string()
}

pub fn terminal(sections: &[Section]) -> String {
    let block = |block: &Block| match block {
        Block::Headline(cell) => Some(painted(&printable(&cell.text), cell.tone)),
        Block::Text(text) => Some(printable(text)),
        Block::Verbatim(text) => Some(text.lines().map(printable).join("\n")),
        Block::Table(table) => Some(Layout::of_table(table).terminal(table.rows.iter()).join("\n")),
        Block::Picture(_) | Block::HeatMap(_) => None,
    };
    let section = |section: &Section| {
        let title = (!section.title.is_empty())
            .then(|| console::style(printable(&section.title)).bold().to_string());
        title.into_iter().chain(section.blocks.iter().filter_map(block)).join("\n")
    };
    sections.iter().map(section).join("\n\n")
}

fn escaped(text: &str) -> String {
    let plain = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    plain
        .chars()
        .flat_map(|c| "\\`*_|[]~".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

pub fn markdown(sections: &[Section]) -> String {
    let block = |block: &Block| match block {
        Block::Headline(cell) => Some(format!("**{}**", escaped(&cell.text))),
        Block::Text(text) => Some(escaped(text)),
        Block::Verbatim(text) => Some(text.lines().map(|line| format!("    {line}")).join("\n")),
        Block::Table(table) => Some(Layout::of_table(table).markdown(table.rows.iter()).join("\n")),
        Block::Picture(_) | Block::HeatMap(_) => None,
    };
    let mut parts = sections.iter().flat_map(|section| {
        let title = (!section.title.is_empty()).then(|| format!("### {}", escaped(&section.title)));
        title.into_iter().chain(section.blocks.iter().filter_map(block))
    });
    parts.join("\n\n")
}
