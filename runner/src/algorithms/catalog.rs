//! What one MPI library has said about its collectives.

use std::collections::{BTreeMap, BTreeSet};

use halobench_model::protocol::Library;
use halobench_model::{Algorithm, KeyValue, Op};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// By the name of the MPI build.
pub type Catalogs = BTreeMap<String, Catalog>;

/// Variables with their new values. `None` takes one out of the site's entry.
pub type Changes = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    OpenMpi,
    Mpich,
    Intel,
}

/// The algorithms of one operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choices {
    /// The environment variable that forces one.
    pub variable: String,
    /// Each name, with the library's number for it.
    pub numbers: IndexMap<String, i32>,
    /// What the variable forced when the library was asked.
    pub forced: Option<String>,
}

/// It is stored with a run that has algorithms, so that `resume` writes the same files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalog {
    pub kind: Kind,
    pub library: Library,
    /// By the name of the operation.
    pub choices: IndexMap<String, Choices>,
    /// The values of the settings that concern collectives, by their variables.
    pub settings: BTreeMap<String, String>,
    /// The algorithms that the suite names, and does not only include in `all`.
    pub named: BTreeSet<String>,
    /// For MPICH, if rules are to be written: the text about its selection that the library's file holds.
    pub selection: Vec<String>,
}

impl Choices {
    /// An algorithm that the library calls `default`, `all` or `tuned` is listed by its number instead,
    /// because halobench reserves those names.
    pub fn new(
        variable: String,
        all: impl Iterator<Item = (String, i32)>,
        forced: Option<&str>,
    ) -> Self {
        let named = |(name, number): (String, i32)| {
            let own = Algorithm::parse(&name).ok().filter(Algorithm::is_forced);
            (own.map_or(number.to_string(), |own| own.name().into()), number)
        };
        let mut choices = Self { variable, numbers: all.map(named).collect(), forced: None };
        choices.forced = forced.and_then(|forced| Some(choices.find(forced)?.0.to_owned()));
        choices
    }

    /// The name and the number of the algorithm that `text` gives by either.
    pub fn find(&self, text: &str) -> Option<(&str, i32)> {
        let fits = |(name, number): &(&String, &i32)| *name == text || text.parse() == Ok(**number);
        self.numbers.iter().find(fits).map(|(name, &number)| (name.as_str(), number))
    }
}

impl Catalog {
    pub fn choices_of(&self, op: Op) -> Option<&Choices> {
        self.choices.get(op.name())
    }

    pub fn names(&self, op: Op) -> impl Iterator<Item = &String> {
        self.choices_of(op).into_iter().flat_map(|own| own.numbers.keys())
    }

    /// Empty for a setting that the library lacks.
    pub fn setting(&self, variable: &str) -> &str {
        self.settings.get(variable).map_or("", String::as_str)
    }

    pub fn number(&self, variable: &str) -> Option<i64> {
        match self.setting(variable) {
            "true" => Some(1),
            "false" => Some(0),
            text => text.parse().ok(),
        }
    }
}

/// The operations that have the key `algorithm`.
pub fn collectives() -> impl Iterator<Item = Op> {
    Op::ALL.iter().copied().filter(|&op| halobench_model::Key::Algorithm.suits(op))
}
