//! The untyped form of a case, in which it is sent to the worker, stored, filtered, compared and
//! plotted.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Case, Key};
use crate::{KeyValue, Method, Scaling, Value, Workload};

/// A map from keys to values, sorted by key. An absent key reads as null. Unlike a [`Case`], it can
/// describe what another tool measured, and it can also hold the keys of a run and of an MPI build,
/// such as `machine` and `mpi`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Parameters(Vec<(Key, Value)>);

/// Read access by key to either a [`Case`] or [`Parameters`]. With it, a list of a million cases
/// can be printed without converting each one to `Parameters`.
pub trait Keyed: Copy {
    fn value(self, key: Key) -> Value;
    /// The keys that may have a value.
    fn keys(self) -> impl Iterator<Item = Key>;
}

impl Keyed for &Parameters {
    fn value(self, key: Key) -> Value {
        self.get(key).clone()
    }

    fn keys(self) -> impl Iterator<Item = Key> {
        self.0.iter().map(|(key, _)| *key)
    }
}

impl Keyed for &Case {
    fn value(self, key: Key) -> Value {
        Case::value(self, key)
    }

    fn keys(self) -> impl Iterator<Item = Key> {
        let undeclared = self.open.iter().map(|entry| entry.0).filter(|key| key.form().is_none());
        Key::ALL.iter().copied().chain([Key::Shape]).chain(undeclared)
    }
}

impl Case {
    pub fn parameters(&self) -> Parameters {
        self.keys().map(|key| (key, self.value(key))).collect()
    }
}

impl FromIterator<(Key, Value)> for Parameters {
    fn from_iter<I: IntoIterator<Item = (Key, Value)>>(entries: I) -> Self {
        let mut parameters = Self::default();
        entries.into_iter().for_each(|(key, value)| parameters.set(key, value));
        parameters
    }
}

impl Parameters {
    pub fn get(&self, key: Key) -> &Value {
        let place = self.0.binary_search_by_key(&key, |entry| entry.0);
        place.map_or(&Value::Null, |place| &self.0[place].1)
    }

    pub fn set(&mut self, key: Key, value: impl Into<Value>) {
        match (self.0.binary_search_by_key(&key, |entry| entry.0), value.into()) {
            (Ok(place), Value::Null) => drop(self.0.remove(place)),
            (Ok(place), value) => self.0[place].1 = value,
            (Err(_), Value::Null) => {}
            (Err(place), value) => self.0.insert(place, (key, value)),
        }
    }

    pub fn with(&self, key: Key, value: impl Into<Value>) -> Self {
        let mut changed = self.clone();
        changed.set(key, value);
        changed
    }

    pub fn without(&self, keys: &[Key]) -> Self {
        Self(self.iter().filter(|(key, _)| !keys.contains(key)).cloned().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Key, Value)> {
        self.0.iter()
    }

    pub fn workload(&self) -> Option<Workload> {
        let Value::Text(name) = self.get(Key::Workload) else { return None };
        name.parse().ok()
    }

    /// Whether `key` is an open key of this case, and so is stored in `parameters` rather than in a
    /// column of its own.
    pub fn is_open(&self, key: Key) -> bool {
        matches!(key, Key::Open(_))
            || (key.is_free_for_programs() && self.workload() == Some(Workload::Program))
    }

    /// The open keys with their values as text, if there are any.
    pub fn open(&self) -> Option<BTreeMap<&str, String>> {
        let open = self.iter().filter(|(key, _)| self.is_open(*key));
        let open = BTreeMap::from_iter(open.map(|(key, value)| (key.name(), value.to_string())));
        Some(open).filter(|open| !open.is_empty())
    }

    /// Whether the edges differ in length, as in `512x256x64`. `size` holds only the first edge, so
    /// it does not describe such a case fully.
    pub fn has_unequal_edges(&self) -> bool {
        self.get(Key::Shape)
            .to_string()
            .split('x')
            .any(|edge| edge != self.get(Key::Size).to_string())
    }

    /// These parameters without the size. Cases for which the result is equal lie on one curve.
    pub fn curve(&self) -> Self {
        self.without(&[Key::Size, Key::Shape])
    }

    /// Whether the case scales strongly or weakly, or `None` if that does not apply to it. A user's program
    /// counts as strong scaling unless it has a `scaling` key that says otherwise.
    pub fn scaling(&self) -> Option<Scaling> {
        let of_program = (self.workload() == Some(Workload::Program)).then_some(Scaling::Strong);
        self.get(Key::Scaling).to_string().parse().ok().or(of_program)
    }

    /// Whether the method is `copy`. It only copies within a rank, so its time is a lower bound for
    /// the other methods rather than an alternative to them.
    pub fn is_copy(&self) -> bool {
        *self.get(Key::Method) == Method::Copy.value() && !self.is_open(Key::Method)
    }
}

/// Each built-in key becomes a field, and the open keys go into a nested object named `parameters`.
impl Serialize for Parameters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in self.iter().filter(|(key, _)| !self.is_open(*key)) {
            map.serialize_entry(key.name(), value)?;
        }
        self.open().iter().try_for_each(|open| map.serialize_entry("parameters", open))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Parameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields {
            parameters: Option<BTreeMap<String, String>>,
            #[serde(flatten)]
            built_in: BTreeMap<String, Value>,
        }
        let Fields { parameters, built_in } = Fields::deserialize(deserializer)?;
        let open =
            parameters.into_iter().flatten().map(|(name, text)| (name, Value::of_text(&text)));
        Ok(open.chain(built_in).map(|(name, value)| (Key::any(&name), value)).collect())
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
