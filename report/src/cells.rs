//! The building blocks of tables: cells for keys and numbers, and the choice of key columns.

use halobench_analysis::Judgement;
use halobench_model::Key::{self, *};
use halobench_model::{Case, Form, Keyed, Parameters, Status, Value, human_bytes};
use halobench_plots::{Tone, significant};
use itertools::Itertools;

use crate::distinctions::distinguishing_keys;
use crate::{Block, Cell, Table, words};

/// Keys that a heading names even at their default value.
const ESSENTIAL: [Key; 9] = [Workload, Op, Backend, Ranks, Axis, Data, Method, Problem, Program];
/// Keys whose values need no name beside them, as `openmpi` needs no `mpi=`.
pub const SELF_EXPLANATORY: [Key; 10] =
    [Mpi, Label, Machine, Method, Backend, Op, Route, Dtype, Layout, Program];
pub const JUDGEMENT: [&str; 4] = ["ratio", "low", "high", "verdict"];

/// Formats a key's value for a reader: a flag as `true` or `false`, and a message size with its
/// unit.
pub fn spelled(point: impl Keyed, key: Key) -> String {
    let whole = || Parameters::from_iter(point.keys().map(|key| (key, point.value(key))));
    let counts_bytes = || whole().message_bytes().is_some();
    match (key.form(), point.value(key)) {
        (_, Value::Null) => String::new(),
        (Some(Form::Flag), Value::Integer(flag)) if !whole().is_open(key) => {
            (flag != 0).to_string()
        }
        (Some(Form::Size), Value::Integer(bytes)) if bytes % 1024 == 0 && counts_bytes() => {
            human_bytes(bytes as u64)
        }
        (_, value) => value.to_string(),
    }
}

/// Formats the values that `point` has for `columns`, such as `axis=x size=64`.
pub fn described(point: &Parameters, columns: &[Key]) -> String {
    let pairs = columns
        .iter()
        .map(|&column| (column, spelled(point, column)))
        .filter(|pair| !pair.1.is_empty());
    pairs.map(|(column, text)| format!("{column}={text}")).join(" ")
}

/// The name of one side of a comparison in a sentence, such as `openmpi` or `halo=2`.
pub fn side_name(key: Key, value: &Value) -> String {
    if SELF_EXPLANATORY.contains(&key) { value.to_string() } else { format!("{key}={value}") }
}

/// The keys of a table's points. Those that tell the points apart become `columns`, and the values
/// that all points have in common go into the text `shared`.
pub struct KeyColumns {
    pub columns: Vec<Key>,
    pub shared: String,
}

impl KeyColumns {
    pub fn of(points: impl Iterator<Item = impl Keyed> + Clone) -> Self {
        let (columns, common) = distinguishing_keys(points.clone());
        let shown = common.keys().filter(|&column| is_worth_showing(&common, column));
        // In a suite of several workloads, a key such as `axis` may have one value and yet apply to only some.
        let (of_all, of_some): (Vec<_>, Vec<_>) =
            shown.partition(|&key| points.clone().all(|point| point.value(key) != Value::Null));
        let [of_all, of_some] = [of_all, of_some].map(|keys| described(&common, &keys));
        let of_some =
            (!of_some.is_empty()).then(|| format!("{of_some} in those that have such a key"));
        let shared =
            Some(of_all).filter(|text| !text.is_empty()).into_iter().chain(of_some).join(", and ");
        Self { shared, columns }
    }

    /// Adds a column for `key` even if the other columns imply its value, unless all rows share it.
    pub fn showing(mut self, key: Key) -> Self {
        if let (Err(place), false) =
            (self.columns.binary_search(&key), self.shared.contains(&format!("{key}=")))
        {
            self.columns.insert(place, key);
        }
        self
    }

    /// A table whose rows begin with the keys of their points. Empty columns are left out.
    pub fn table<'a, C: IntoIterator<Item = Cell>>(
        &self,
        names: &[&str],
        rows: impl Iterator<Item = (&'a Parameters, C)>,
    ) -> Block {
        let rows = rows.map(|(point, cells)| self.cells(point).into_iter().chain(cells).collect());
        Table::block(self.names().chain(names.iter().copied()), rows)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name())
    }

    pub fn cells(&self, point: impl Keyed) -> Vec<Cell> {
        let cell = |&column: &Key| Cell {
            number: point.value(column).integer().map(|number| number as f64),
            ..Cell::text(spelled(point, column))
        };
        self.columns.iter().map(cell).collect()
    }

    pub fn note(&self) -> Option<Block> {
        (!self.shared.is_empty()).then(|| Block::Text(format!("All with {}", self.shared)))
    }
}

/// Whether the value of `key` is worth showing to the reader. A default value usually is not.
pub fn is_worth_showing(point: &Parameters, key: Key) -> bool {
    match (key, Case::default().get(key)) {
        _ if ESSENTIAL.contains(&key) || point.is_open(key) => true,
        (_, Some(default)) => *point.get(key) != default.value(),
        (Shape, _) => point.has_unequal_edges(),
        _ => !matches!(key, Started | Suite | MpiVersion),
    }
}

/// A cell for a measured number, with four significant digits, or three if it is below 1.
pub fn number_cell(number: Option<f64>) -> Cell {
    number.map_or_else(Cell::default, |number| {
        Cell::number(number, significant(number, if number < 1.0 { 3 } else { 4 }))
    })
}

pub fn bytes_cell(bytes: Option<u64>) -> Cell {
    bytes.map_or_else(Cell::default, |bytes| Cell::number(bytes as f64, human_bytes(bytes)))
}

pub fn status_cell(status: Status) -> Cell {
    Cell::text(status).toned(if status.failed() { Tone::Bad } else { Tone::Faint })
}

pub fn ratio_cell(ratio: Option<f64>) -> Cell {
    ratio.map_or_else(Cell::default, |ratio| Cell::number(ratio, format!("{ratio:.3}")))
}

/// The cells under [`JUDGEMENT`].
pub fn judgement_cells(&Judgement { ratio, low, high, verdict }: &Judgement) -> Vec<Cell> {
    let word = Cell::text(verdict).toned(words::tone(verdict));
    vec![ratio_cell(ratio), ratio_cell(low), ratio_cell(high), word]
}
