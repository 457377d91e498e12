//! One MPI installation, as the site file describes it.

use std::collections::BTreeMap;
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
