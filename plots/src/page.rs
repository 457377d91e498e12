//! A report page made of text, tables and figures, and its rendering as a single HTML file that
//! works offline.

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use crate::{Drawing, HeatMap, Tone};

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
cells_from!(|count| Self::number(count as f64, count), u64, usize);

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
    pub fn new<'a>(
        columns: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            columns: columns.into_iter().map(str::to_owned).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Drops the columns with nothing in them.
    pub fn trimmed(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[index].text.is_empty()) {
                self.columns.remove(index);
                self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        self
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
    Picture(#[serde(serialize_with = "inline")] Drawing),
    HeatMap(HeatMap),
}

fn inline<S: serde::Serializer>(drawing: &Drawing, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&drawing.svg())
}

#[derive(Clone, Debug, Serialize)]
pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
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
        templates.add_template("page.html", include_str!("page/page.html"))?;
        templates.add_template("blocks.html", include_str!("page/blocks.html"))?;
        templates.add_template("page.css", include_str!("page/page.css"))?;
        templates.add_template("script", include_str!("page/page.js"))?;
        Ok(templates.get_template("page.html")?.render(Serde(self))?)
    }
}
