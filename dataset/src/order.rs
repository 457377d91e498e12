//! The order of values in tables and figures.

use std::collections::{BTreeMap, HashMap};

use halobench_model::{Key, Parameters, Value};
use itertools::Itertools;

use crate::Group;

/// Each value's place among those of its key. Numbers go by size. Names, such as commits, keep the
/// order in which they first occur, which is that of the suite.
pub struct Order<'a>(BTreeMap<Key, HashMap<&'a Value, usize>>);

impl<'a> Order<'a> {
    pub fn of(points: impl IntoIterator<Item = &'a Parameters>) -> Self {
        let mut keys = BTreeMap::<Key, HashMap<&Value, usize>>::new();
        for (key, value) in points.into_iter().flat_map(Parameters::iter) {
            let places = keys.entry(*key).or_default();
            let next = places.len() + 1;
            places.entry(value).or_insert(next);
        }
        for places in keys.values_mut() {
            let numbers = places.keys().map(|&value| Some((value.number()?, value)));
            if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
                let sorted =
                    numbers.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
                *places = sorted.map(|own| own.1).zip(1..).collect();
            }
        }
        Self(keys)
    }

    /// A sort key. A null has the place 0.
    pub fn places(&self, point: &Parameters, keys: &[Key]) -> Vec<usize> {
        let place = |key: &Key| self.0.get(key)?.get(point.get(*key)).copied();
        keys.iter().map(|key| place(key).unwrap_or(0)).collect()
    }

    /// Sorts `groups` so that the sizes of a curve are together. They must arrive in their written order.
    pub fn sorted(groups: Vec<Group>) -> Vec<Group> {
        let points = groups.iter().map(Group::identity).collect_vec();
        let order = Order::of(&points);
        let varying = order.0.iter().filter(|(key, own)| {
            own.len() > 1 || points.iter().any(|point| *point.get(**key) == Value::Null)
        });
        let keys = varying
            .map(|own| *own.0)
            .sorted_by_key(|key| [Key::Size, Key::Shape].contains(key))
            .collect_vec();
        let placed =
            groups.into_iter().zip(&points).sorted_by_cached_key(|own| order.places(own.1, &keys));
        placed.map(|own| own.0).collect()
    }
}
