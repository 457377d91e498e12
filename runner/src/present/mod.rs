//! From rows and verdicts to tables and figures. Each view is built once, as sections, and then
//! written for a terminal, as Markdown or as HTML.

pub mod charts;
pub mod figures;
pub mod junit;
pub mod report;
pub mod results;
pub mod text;
pub mod verdicts;

use halobench_model::{Key, Value, human_bytes};
use halobench_plots::{Block, Cell, Section, significant};
use halobench_results::{Column, Keyed, Point};

pub fn section(title: &str, blocks: impl IntoIterator<Item = Block>) -> Section {
    Section { title: title.to_owned(), blocks: blocks.into_iter().collect() }
}

/// A key's value as people write it: a flag as a word, and a message's size with its unit.
pub fn spelled(point: impl Keyed, column: Column) -> String {
    let is_message = || {
        ["p2p", "collective"].map(Value::from).contains(&point.value(Column::Key(Key::Workload)))
    };
    match (column, point.value(column)) {
        (_, Value::Null) => String::new(),
        (Column::Key(Key::Periodic | Key::Overlap), Value::Integer(flag)) => {
            (flag != 0).to_string()
        }
        (Column::Key(Key::Size), Value::Integer(bytes)) if bytes % 1024 == 0 && is_message() => {
            human_bytes(bytes as u64)
        }
        (_, value) => value.to_string(),
    }
}

/// Such as `axis=x size=64`.
pub fn described(point: &Point, columns: &[Column]) -> String {
    let pairs = columns
        .iter()
        .map(|&column| (column, spelled(point, column)))
        .filter(|pair| !pair.1.is_empty());
    pairs.map(|(column, text)| format!("{column}={text}")).collect::<Vec<_>>().join(" ")
}

/// The keys of some points, split into the columns of a table and what all its rows share.
pub struct Keys {
    pub columns: Vec<Column>,
    pub shared: String,
}

impl Keys {
    pub fn of(points: impl Iterator<Item = impl Keyed> + Clone) -> Self {
        let (columns, common) = Point::telling_and_common(points);
        let shared: Vec<Column> =
            common.0.keys().copied().filter(|&column| is_remarkable(&common, column)).collect();
        Self { shared: described(&common, &shared), columns }
    }

    /// Shows how grids were resolved, even where they follow from the other keys.
    pub fn with_grid(points: impl Iterator<Item = impl Keyed> + Clone) -> Self {
        let mut keys = Self::of(points);
        if let (Err(place), false) =
            (keys.columns.binary_search(&Column::Key(Key::Grid)), keys.shared.contains("grid="))
        {
            keys.columns.insert(place, Column::Key(Key::Grid));
        }
        keys
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name())
    }

    pub fn cells(&self, point: impl Keyed + Copy) -> Vec<Cell> {
        let cell = |&column: &Column| Cell {
            number: point.value(column).integer().map(|number| number as f64),
            ..Cell::text(spelled(point, column))
        };
        self.columns.iter().map(cell).collect()
    }

    pub fn note(&self) -> Option<Block> {
        (!self.shared.is_empty()).then(|| Block::Text(format!("All with {}", self.shared)))
    }
}

/// Whether a value that all points share is worth a mention: a mere default mostly is not.
fn is_remarkable(point: &Point, column: Column) -> bool {
    let size = point.get(Column::Key(Key::Size)).to_string();
    match column {
        Column::Key(
            Key::Workload
            | Key::Op
            | Key::Backend
            | Key::Ranks
            | Key::Axis
            | Key::Method
            | Key::Problem,
        ) => true,
        Column::Key(key) => *point.get(column) != halobench_model::Case::default().get(key).value(),
        Column::Shape => point.get(column).to_string().split('x').any(|edge| edge != size),
        Column::Started | Column::MpiVersion => false,
        _ => true,
    }
}

/// A measured figure, to the digits that it deserves.
pub fn figure_cell(number: Option<f64>) -> Cell {
    number.map_or_else(Cell::default, |number| {
        Cell::number(number, significant(number, if number < 1.0 { 3 } else { 4 }))
    })
}

pub fn count_cell(count: u64) -> Cell {
    Cell::number(count as f64, count)
}

pub fn bytes_cell(bytes: Option<u64>) -> Cell {
    bytes.map_or_else(Cell::default, |bytes| Cell::number(bytes as f64, human_bytes(bytes)))
}
