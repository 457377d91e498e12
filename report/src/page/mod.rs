//! A report page made of text, tables and figures, and its rendering as a single HTML file that
//! works offline.

mod heat_map;

use anyhow::Result;
use halobench_plots::{Picture, Tone};
use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use crate::words::{LONG_US, duration};

pub use heat_map::{Event, HeatMap, HeatRow};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// The numeric value that the cell is sorted by, if it is in a column of numbers.
    pub number: Option<f64>,
    pub tone: Tone,
    /// Percentages to draw as the segments of one stacked bar.
    pub shares: Vec<f64>,
}

impl Cell {
    pub fn number(number: f64, text: impl ToString) -> Self {
        Self { number: Some(number), ..Self::text(text) }
    }

    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

/// Builds a table row from strings, counts, optional values and ready-made cells.
#[macro_export]
macro_rules! cells {
    ($($value:expr),+ $(,)?) => { vec![$($crate::Cell::from($value)),+] };
}

macro_rules! cells_from {
    ($make:expr, $($type:ty),+) => {
        $(impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                $make(value)
            }
        })+
    };
}
cells_from!(Self::text, &str, &String, String);
cells_from!(|count| Self::number(count as f64, count), u64, usize, i64);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::default, Into::into)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table without the columns that have nothing in them, unless it has no rows at all. In a
    /// column with a long time, each cell has its own unit.
    pub fn block<'a>(
        columns: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Block {
        let (mut columns, mut rows) =
            (Vec::from_iter(columns.into_iter().map(String::from)), Vec::from_iter(rows));
        for index in (0..columns.len()).rev() {
            if !rows.is_empty() && rows.iter().all(|row| row[index].text.is_empty()) {
                columns.remove(index);
                rows.iter_mut().for_each(|row| drop(row.remove(index)));
            } else if let Some(name) = columns[index]
                .strip_suffix("_us")
                .filter(|_| rows.iter().any(|row| row[index].number >= Some(LONG_US)))
            {
                columns[index] = name.to_owned();
                for cell in rows.iter_mut().map(|row| &mut row[index]) {
                    cell.text = cell.number.map(|time| duration(time, 4)).unwrap_or_default();
                }
            }
        }
        Block::Table(Self { columns, rows })
    }
}

/// One piece of content in a section of a page.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
pub enum Block {
    /// A main finding, displayed prominently.
    Headline(Cell),
    Text(String),
    Table(Table),
    /// Preformatted text, such as the contents of a suite file.
    Verbatim(String),
    Picture(Picture),
    HeatMap(HeatMap),
}

#[derive(Clone, Debug, Serialize)]
pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub fn section(title: &str, blocks: impl IntoIterator<Item = Block>) -> Section {
    Section { title: title.to_owned(), blocks: blocks.into_iter().collect() }
}

impl Block {
    pub fn warning(text: impl ToString) -> Self {
        Self::Headline(Cell::text(text).toned(Tone::Bad))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Page {
    pub title: String,
    pub subtitle: String,
    /// The sentences of the first screen. The first is the headline.
    pub answer: Vec<Cell>,
    /// What stands beside them.
    pub evidence: Vec<Block>,
    pub sections: Vec<Section>,
    /// The sections that stay folded until they are opened or printed.
    pub details: Vec<Section>,
}

impl Page {
    pub fn html(&self) -> Result<String> {
        // The `.html` in a template's name makes minijinja escape the values.
        let mut templates = Environment::new();
        templates.add_template("page.html", include_str!("page.html"))?;
        templates.add_template("blocks.html", include_str!("blocks.html"))?;
        templates.add_template("page.css", include_str!("page.css"))?;
        templates.add_template("script", include_str!("page.js"))?;
        Ok(templates.get_template("page.html")?.render(Serde(self))?)
    }
}
