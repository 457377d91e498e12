//! A case as the database holds it. Unlike a `Case`, it can describe what another tool measured.

use anyhow::{Result, anyhow};
use halobench_model::{Case, Key, Size, Value, is_one_way};

use crate::{Column, Point};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CaseKeys {
    /// In the order of `Key::ALL`.
    values: Vec<Value>,
    /// Every edge of `size`, such as `512x256x64`.
    pub shape: Value,
}

impl Default for CaseKeys {
    fn default() -> Self {
        Self { values: vec![Value::Null; Key::ALL.len()], shape: Value::Null }
    }
}

impl CaseKeys {
    pub fn of(case: &Case) -> Self {
        let mut keys = Self::default();
        for &key in Key::ALL {
            keys.set(key, case.value(key));
        }
        if case.uses(Key::Size) {
            keys.set_size(case.size);
        }
        keys
    }

    pub fn get(&self, key: Key) -> &Value {
        &self.values[key as usize]
    }

    pub(crate) fn set(&mut self, key: Key, value: impl Into<Value>) {
        self.values[key as usize] = value.into();
    }

    pub(crate) fn set_size(&mut self, size: Size) {
        self.set(Key::Size, size.first() as i64);
        self.shape = Value::Text(size.to_string());
    }

    /// Whether data travels both ways at once, so that a duplex rate means something.
    pub fn is_duplex(&self) -> bool {
        *self.get(Key::Workload) != Value::from("p2p")
            || !is_one_way(&self.get(Key::Op).to_string())
    }

    /// This case on other pages. Null stands for pages that nobody knows.
    pub(crate) fn on_pages(&self, pages: Value) -> Self {
        let mut keys = self.clone();
        keys.set(Key::Pages, pages);
        keys
    }

    pub fn point(&self) -> Point {
        let known =
            Column::of_cases().zip(self.columns()).filter(|(_, value)| **value != Value::Null);
        Point(known.map(|(column, value)| (column, value.clone())).collect())
    }

    /// The case of a stored plan.
    pub fn case(&self) -> Result<Case> {
        let text = |key| if key == Key::Size { &self.shape } else { self.get(key) };
        let given = Key::ALL.iter().filter(|&&key| *text(key) != Value::Null);
        let settings = given.map(|&key| key.parse(&text(key).to_string()));
        let case = settings.collect::<Result<Vec<_>, _>>().and_then(|all| Case::resolve(&all));
        case.map_err(|error| anyhow!("a stored case cannot be read: {error}"))
    }

    /// The values of the `cases` table's columns.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().chain([&self.shape])
    }

    pub(crate) fn from_columns(mut values: Vec<Value>) -> Self {
        let shape = values.pop().unwrap_or_default();
        Self { values, shape }
    }

    /// Orders cases so that the sizes of one curve follow each other.
    pub(crate) fn curve_order(&self) -> impl Iterator<Item = &Value> {
        let others = Key::ALL.iter().filter(|&&key| key != Key::Size).map(|&key| self.get(key));
        others.chain([self.get(Key::Size), &self.shape])
    }
}
