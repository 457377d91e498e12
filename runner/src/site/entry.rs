//! One MPI installation, as the site file describes it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The kinds of launcher. Their `--version` output is matched in this order. Intel comes before
/// MPICH, because Intel's output may mention Hydra too.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    OpenMpi,
    Intel,
    Mpich,
    Pals,
    Srun,
}

/// The hosts that the site file names, with `hosts` or `hostfile`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hosts {
    #[default]
    Unnamed,
    List(Vec<String>),
    File(PathBuf),
}

/// One entry under `mpi` in the site file. It is stored with each run for `resume`, so a new field
/// needs a default, or older runs can no longer be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MpiEntry {
    pub prefix: Option<PathBuf>,
    pub mpicc: Option<PathBuf>,
    pub launcher: Option<PathBuf>,
    pub worker: Option<PathBuf>,
    pub setup: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub family: Option<Family>,
    pub template: Option<Vec<String>>,
    pub hosts: Hosts,
}

impl MpiEntry {
    /// Whether `args` have one of these options, which are named without their dashes.
    pub fn has_option(&self, names: &[&str]) -> bool {
        let mut options = self.args.iter().filter(|word| word.starts_with('-'));
        options.any(|word| {
            word.trim_start_matches('-').split('=').next().is_some_and(|name| names.contains(&name))
        })
    }

    /// The variables that `args` give the ranks, each with its value and the place of its words.
    pub fn variables_in_args(&self) -> impl Iterator<Item = (String, String, Range<usize>)> {
        (0..self.args.len()).filter_map(|index| match &self.args[index..] {
            [option, pair, ..] if option == "-x" => pair
                .split_once('=')
                .map(|(name, value)| (name.into(), value.into(), index..index + 2)),
            [option, name, value, ..] => match option.trim_start_matches('-') {
                "mca" | "gmca" | "omca" => {
                    Some((format!("OMPI_MCA_{name}"), value.clone(), index..index + 3))
                }
                "prtemca" => Some((format!("PRTE_MCA_{name}"), value.clone(), index..index + 3)),
                "genv" | "env" => Some((name.clone(), value.clone(), index..index + 3)),
                _ => None,
            },
            _ => None,
        })
    }

    /// The value that `args` or `env` gives a variable.
    pub fn variable(&self, name: &str) -> Option<String> {
        let in_args = self.variables_in_args().filter(|own| own.0 == name).last();
        in_args.map(|own| own.1).or(self.env.get(name).cloned())
    }

    /// Takes each variable of `changes` out of `args` and `env`, and then gives it its new value if it has one.
    pub fn change(&mut self, changes: &BTreeMap<String, Option<String>>) {
        while let Some(words) =
            { self.variables_in_args().find(|own| changes.contains_key(&own.0)).map(|own| own.2) }
        {
            self.args.drain(words);
        }
        self.env.retain(|name, _| !changes.contains_key(name));
        self.env.extend(
            changes.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
        );
    }
}
