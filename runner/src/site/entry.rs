//! One MPI installation, as the site file describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The kinds of launcher, in the order in which their banners are tried: Intel's may mention Hydra.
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hosts {
    #[default]
    Unnamed,
    List(Vec<String>),
    File(PathBuf),
}

/// Stored with each run, for `resume`: a new field needs a default.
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
