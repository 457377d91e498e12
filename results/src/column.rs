//! The columns that results can be told apart by, and a point: one value of each.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use halobench_model::{Case, Key, Setting, Size, Value, unknown};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Column {
    Machine,
    Run,
    Label,
    Started,
    Key(Key),
    Shape,
    Mpi,
    MpiVersion,
}

impl Column {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let of_runs = [Self::Machine, Self::Run, Self::Label, Self::Started];
        of_runs.into_iter().chain(Self::of_cases()).chain([Self::Mpi, Self::MpiVersion])
    }

    pub fn of_cases() -> impl Iterator<Item = Self> + Clone {
        Key::ALL.iter().map(|&key| Self::Key(key)).chain([Self::Shape])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Machine => "machine",
            Self::Run => "run",
            Self::Label => "label",
            Self::Started => "started",
            Self::Key(key) => key.name(),
            Self::Shape => "shape",
            Self::Mpi => "mpi",
            Self::MpiVersion => "mpi_version",
        }
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let name = name.trim();
        let found = Self::all().find(|column| column.name().eq_ignore_ascii_case(name));
        let found = found.or_else(|| Key::named(name).ok().map(Self::Key));
        found.ok_or_else(|| unknown("key", name, Self::all().map(Self::name)))
    }

    /// Whether all rows of a run have the same value.
    pub fn belongs_to_run(self) -> bool {
        matches!(self, Self::Machine | Self::Run | Self::Label | Self::Started)
    }

    /// What the user means by `text`: a size with several edges is a value of `shape`.
    pub fn parse(self, text: &str) -> Result<(Self, Value), String> {
        match self {
            Self::Key(key) => match key.parse(text) {
                Ok(Setting::Size(size @ (Size::Plane(_) | Size::Volume(_)))) => {
                    Ok((Self::Shape, Value::Text(size.to_string())))
                }
                Ok(setting) => Ok((self, setting.value())),
                // Imported logs bring operations of their own.
                Err(_) if key == Key::Op => Ok((self, Value::Text(text.trim().to_lowercase()))),
                Err(error) => Err(error),
            },
            Self::Run => match text.trim().parse() {
                Ok(number) => Ok((self, Value::Integer(number))),
                Err(_) => Err(format!("`{text}` is not a run's number; see `halobench runs`")),
            },
            _ => Ok((self, text.into())),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Anything that has a value in each column, if only null.
pub trait Keyed {
    fn value(&self, column: Column) -> Value;
}

impl Keyed for &Point {
    fn value(&self, column: Column) -> Value {
        self.get(column).clone()
    }
}

impl Keyed for &Case {
    fn value(&self, column: Column) -> Value {
        match column {
            Column::Key(key) => Case::value(self, key),
            Column::Shape if self.uses(Key::Size) => Value::Text(self.size.to_string()),
            _ => Value::Null,
        }
    }
}

/// The values of some columns. A column that is left out is null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Point(pub BTreeMap<Column, Value>);

impl Point {
    pub fn get(&self, column: Column) -> &Value {
        self.0.get(&column).unwrap_or(&Value::Null)
    }

    pub fn without(&self, columns: &[Column]) -> Self {
        let kept = self.0.iter().filter(|(column, _)| !columns.contains(column));
        Self(kept.map(|(&column, value)| (column, value.clone())).collect())
    }

    /// Of each column, up to three different values: enough to tell none, one and several apart
    /// with or without null.
    fn samples(points: impl Iterator<Item = impl Keyed>) -> Vec<(Column, Vec<Value>)> {
        let mut samples: Vec<_> = Column::all().map(|column| (column, Vec::new())).collect();
        for point in points {
            for (column, values) in samples.iter_mut().filter(|sample| sample.1.len() < 3) {
                let value = point.value(*column);
                if !values.contains(&value) {
                    values.push(value);
                }
            }
        }
        samples
    }

    /// The value of `column`, if all points agree on it, or all whose workload has such a key.
    fn only_value(column: Column, sample: &[Value]) -> Option<&Value> {
        let can_be_unset = match column {
            Column::Key(key) => Case::default().get(key).value() == Value::Null,
            other => other != Column::Shape,
        };
        let mut values = sample.iter().filter(|value| can_be_unset || **value != Value::Null);
        values.next().filter(|_| values.next().is_none())
    }

    /// The columns that tell `points` apart, and the values that they share in the other columns.
    pub fn telling_and_common(
        points: impl Iterator<Item = impl Keyed> + Clone,
    ) -> (Vec<Column>, Self) {
        let samples = Self::samples(points.clone());
        let shared = |(column, sample): &(Column, Vec<_>)| {
            Some((*column, Self::only_value(*column, sample)?.clone()))
        };
        let common = Self(samples.iter().filter_map(shared).collect());
        let varying = samples.iter().filter(|(_, sample)| sample.len() > 1).map(|entry| entry.0);
        let telling = Self::telling(points, varying.collect(), &common);
        let common = common.without(&telling);
        (telling, common)
    }

    /// Leaves out of the varying `columns` each that merely follows from the others, as a grid
    /// does from the ranks and the axis.
    fn telling<K: Keyed>(
        points: impl Iterator<Item = K> + Clone,
        mut columns: Vec<Column>,
        common: &Self,
    ) -> Vec<Column> {
        // Hashes stand for the points, of which there may be a million.
        let distinct = |columns: &[Column]| {
            let hash = |point: K| {
                let mut hasher = DefaultHasher::new();
                columns.iter().for_each(|&column| point.value(column).hash(&mut hasher));
                hasher.finish()
            };
            points.clone().map(hash).collect::<HashSet<u64>>().len()
        };
        let followers = [Key::Grid, Key::Periodic, Key::Dims, Key::Bind].map(Column::Key);
        let others = [Column::Shape, Column::MpiVersion, Column::Started, Column::Run];
        // Such as a key that has one value wherever the workload has the key at all.
        let single = common.0.keys().copied();
        let all = distinct(&columns);
        for follower in single.chain(others).chain(followers) {
            let fewer: Vec<Column> = columns.iter().copied().filter(|&c| c != follower).collect();
            if fewer.len() < columns.len() && distinct(&fewer) == all {
                columns = fewer;
            }
        }
        columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_listed_in_their_order() {
        assert!(Column::all().is_sorted());
    }
}
