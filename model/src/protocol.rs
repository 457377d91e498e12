//! What the runner and the worker say to each other. The runner writes a [`Job`] as JSON, and
//! rank 0 appends one [`Event`] a line to another file. Standard output is no place for results:
//! launchers and libraries write into it too.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Backend, Measurement, Parameters, Status, Threads, median};

/// Raised whenever a job or an event changes shape.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub version: u32,
    pub events: PathBuf,
    /// The world size that was asked of the launcher. In any other the worker measures nothing.
    pub ranks: usize,
    /// Variables that every rank should have.
    pub env: BTreeMap<String, String>,
    /// Whether a node may hold more ranks than cores.
    pub oversubscribe: bool,
    /// Whether the runner knows that one does, which the ranks cannot always see.
    pub oversubscribed: bool,
    pub awareness: BTreeMap<Backend, Awareness>,
    /// The seconds after which the runner gives up on a case.
    pub timeout_s: f64,
    pub cases: Vec<Parameters>,
}

/// Whether MPI takes one backend's device pointers, and how that was decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awareness {
    pub aware: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Provenance(Box<Provenance>),
    /// The case with this index in the job begins, or begins again after a disturbance.
    Started(usize),
    Finished(usize, Box<Outcome>),
}

/// The first event: the world as the worker found it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub version: u32,
    pub world_size: usize,
    pub library: Library,
    pub threads_granted: Threads,
    /// Rank 0's transport variables. The rest of the environment may hold secrets.
    pub variables: BTreeMap<String, String>,
    /// Open MPI's parameter files on rank 0. Other libraries have none.
    pub mca_files: Option<McaFiles>,
    /// What MPI itself says about device pointers, which is often wrong.
    pub gpu_queries: BTreeMap<Backend, bool>,
    pub ranks: Vec<RankReport>,
}

/// The files that Open MPI reads its settings from, and what they set together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct McaFiles {
    pub paths: Vec<String>,
    pub settings: BTreeMap<String, String>,
}

/// The MPI library that was really loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub version: String,
    pub path: String,
    /// Tells two builds of one version apart.
    pub checksum: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankReport {
    pub host: String,
    /// The lowest rank that shares this one's memory, which stands for the node.
    pub node: usize,
    /// The processors it may run on, such as `0-3,8`.
    pub affinity: String,
    /// Whether its node holds more ranks than they have cores.
    pub oversubscribed: bool,
    /// The physical cores that it may run on.
    pub cores: usize,
    pub cpu: String,
    pub kernel: String,
    /// The kernel's settings for transparent huge pages, such as `madvise (shared memory: never)`.
    pub huge_pages: String,
    /// The room left in its node's `/dev/shm`, if there is one.
    pub shared_memory_free: Option<u64>,
    /// The job's variables that did not arrive, or arrived changed.
    pub missing_variables: Vec<String>,
    pub devices: BTreeMap<Backend, Result<Device, String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// Relative to the visible devices; only the UUID identifies the card.
    pub index: usize,
    pub uuid: String,
    pub driver: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Measured),
    Failed(Failure),
}

/// Why a case has no time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub reason: String,
}

impl Failure {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { status, reason }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(Status::Skipped, reason)
    }

    pub fn wrong(reason: impl Into<String>) -> Self {
        Self::new(Status::Wrong, reason)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// The slowest rank's time for each iteration.
    pub samples_us: Vec<f64>,
    pub warmup: usize,
    /// The most faces that a rank sends to other nodes.
    pub offnode_faces: Option<u32>,
    /// What `auto` settled on, such as `x=direct y=packed route=staged`.
    pub chosen: Option<String>,
    /// Whether spawned ranks, which [`Provenance`] cannot know, outnumbered a node's cores.
    pub oversubscribed: bool,
    /// The nodes of a world that grew by spawning.
    pub nodes: Option<usize>,
    /// The pages that the application's host memory really lay on: `normal`, `huge` or `mixed`.
    pub pages_granted: Option<String>,
    /// The largest share of the timing that a rank spent waiting for a core.
    pub core_wait_share: f64,
    /// What made the time less trustworthy, such as another process on the GPU.
    pub disturbances: Vec<String>,
    pub measurements: Vec<Measurement>,
}

impl Measured {
    pub fn time_us(&self) -> f64 {
        median(&self.samples_us)
    }
}
