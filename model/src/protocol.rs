//! The messages between the runner and the worker. The runner writes a [`Job`] to a file as JSON,
//! and the worker's rank 0 appends one [`Event`] per line to another file. Results do not go to
//! standard output, because launchers and libraries write to it too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Backend, Disturbance, FIRST_US, GpuLibrary, MEAN_US, Measurement, P99_US, Parameters, Patterns,
    Status, Threads, Unavailable, is_same_state, median,
};

/// The protocol version. Increase it whenever the format of a job or an event changes.
pub const VERSION: u32 = 8;

/// The default of a suite's `sampling`.
pub const USUAL_SAMPLING: Duration = Duration::from_millis(40);

/// The cases that one launch of the worker should measure, and the conditions that apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub version: u32,
    /// The file that rank 0 appends its events to.
    pub events: PathBuf,
    /// The world size that was requested from the launcher. If the worker finds a different size,
    /// it measures nothing.
    pub ranks: usize,
    /// The environment variables that every rank should have, or with `None` should not have.
    pub env: BTreeMap<String, Option<String>>,
    /// Whether a node may hold more ranks than cores.
    pub oversubscribe: bool,
    /// Whether the runner knows that a node has more ranks than cores. The ranks cannot always
    /// detect this themselves.
    pub oversubscribed: bool,
    pub awareness: BTreeMap<Backend, Awareness>,
    /// The seconds after which the runner gives up on a case.
    pub timeout_s: f64,
    /// The time for which each case is sampled, unless it has `iters`.
    pub sampling: Duration,
    /// The libraries that the provenance is to describe.
    pub gpu_libraries: BTreeSet<GpuLibrary>,
    pub cases: Vec<Parameters>,
    /// How to force the algorithm of each case that names one, by the case's index in `cases`.
    pub switches: BTreeMap<usize, Switch>,
    /// The messages that the cases name.
    pub patterns: Patterns,
}

/// How to force a collective's algorithm within a launch. Each setting is the name of one of the
/// library's control variables, with a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switch {
    pub settings: Vec<(String, i32)>,
    /// A setting that makes the library fail the call instead of falling back to another algorithm.
    pub strict: Option<(String, i32)>,
}

/// Whether the MPI is GPU-aware for one backend, that is, accepts its device pointers, and how that
/// was determined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awareness {
    pub aware: bool,
    pub evidence: String,
}

/// One line of the events file, in which the worker reports its progress and results. Within the
/// runner, `O` is the rows that a case gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event<O = Outcome> {
    Provenance(Box<Provenance>),
    /// The case with this index in the job begins, or begins again after a disturbance.
    Started(usize),
    Finished(usize, O),
}

/// The first event of a launch: the MPI library, settings and hardware that the worker found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub version: u32,
    pub world_size: usize,
    pub library: Library,
    pub threads_granted: Threads,
    /// The environment variables on rank 0 that affect MPI's transports. The rest of the
    /// environment is not recorded, because it may hold secrets.
    pub variables: BTreeMap<String, String>,
    /// Open MPI's parameter files on rank 0. Other libraries have none.
    pub mca_files: Option<McaFiles>,
    /// Whether the MPI claims to be GPU-aware for each backend. The claim is often wrong.
    pub gpu_queries: BTreeMap<Backend, bool>,
    /// The job's GPU libraries as rank 0 finds them, or why it cannot use them.
    pub gpu_libraries: BTreeMap<GpuLibrary, Result<LibraryFile, Unavailable>>,
    /// Hints about what a GPU library lacks on this machine, such as a network plugin.
    pub advice: Vec<(GpuLibrary, String)>,
    /// The communication libraries under MPI that rank 0 has loaded, such as `ucx`.
    pub support_libraries: BTreeMap<String, LibraryFile>,
    /// The single-copy mechanisms that work on rank 0's node, such as `cma, xpmem`, or why none does. It is
    /// `None` if rank 0 is alone on its node.
    pub single_copy: Option<String>,
    pub ranks: Vec<RankReport>,
    /// Empty unless the worker was started with `--settings`.
    pub settings: Vec<ControlVariable>,
    /// The ways in which the samples of the job's cases start.
    pub sample_starts: BTreeSet<SampleStart>,
}

/// How the ranks begin a sample together.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
pub enum SampleStart {
    #[strum(to_string = "at an agreed time")]
    AgreedTime,
    #[strum(to_string = "after a barrier")]
    Barrier,
}

/// One of the library's settings, as MPI's tool interface (MPI_T) describes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ControlVariable {
    /// Open MPI's names lack the `OMPI_MCA_` that their environment variables begin with.
    pub name: String,
    pub help: String,
    /// The value in effect, or `None` if the library does not tell it.
    pub value: Option<String>,
    /// The value as a number, unless the setting holds text.
    pub number: Option<f64>,
    /// The names that the library has for the setting's values, if it has any.
    pub choices: Vec<String>,
    /// The number that each of `choices` stands for.
    pub choice_numbers: Vec<i32>,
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
    /// A checksum that tells apart two builds of the same version.
    pub checksum: String,
    /// The communication device that MPICH was built with, such as `ch4:ofi`.
    pub device: Option<String>,
}

/// A library that was really loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LibraryFile {
    pub version: String,
    pub path: String,
}

/// Where one rank runs, and the hardware and environment that it sees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankReport {
    pub host: String,
    /// The batch scheduler's name for the node, which need not be its host name. It is empty if not known.
    pub node_name: String,
    /// The switches above the node from the top down, such as `spine.leaf3`, if the scheduler tells.
    pub switches: String,
    /// Identifies the node, as the lowest rank that shares memory with this one.
    pub node: usize,
    /// The logical processors that the rank may run on, such as `0-3,8`.
    pub affinity: String,
    /// Whether the ranks on this rank's node outnumber the cores that they may run on.
    pub oversubscribed: bool,
    /// The number of physical cores that the rank may run on.
    pub cores: usize,
    /// The socket that all those cores are in, if they are in one.
    pub socket: Option<usize>,
    pub cpu: String,
    pub kernel: String,
    /// This and the next two are empty where the system does not show them.
    pub governor: String,
    pub microcode: String,
    /// Each network adapter with its firmware, such as `mlx5_0 20.39.1002`.
    pub adapter_firmware: String,
    /// The kernel's settings for transparent huge pages, such as `madvise (shared memory: never)`.
    pub huge_pages: String,
    /// The free space in the node's `/dev/shm`, if it has one.
    pub shared_memory_free: Option<u64>,
    /// The job's variables that did not arrive, or arrived changed.
    pub missing_variables: Vec<String>,
    pub devices: BTreeMap<Backend, Result<Device, Unavailable>>,
}

/// The GPU that a rank uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// The index among the devices that are visible to the rank. See [`Self::identity`].
    pub index: usize,
    pub uuid: String,
    /// What tells apart the partitions of an AMD GPU, which may share their UUID and their address.
    pub partition: String,
    /// Such as `0000:c1:00.0`.
    pub pci_address: String,
    /// Whether the rank runs on cores that are local to the card, if the kernel tells.
    pub is_near: Option<bool>,
    pub driver: String,
    /// Whether its memory is the host's, as on an MI300A.
    pub is_integrated: bool,
    /// Whether the CPU can read its memory, as on Frontier. Any MPI can then send from it, by copying slowly.
    pub is_host_readable: bool,
}

impl Device {
    /// It is equal for the ranks of a node that share a GPU.
    pub fn identity(&self) -> String {
        format!("{} {}", self.uuid, self.partition)
    }
}

/// How one case ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Box<Measured>),
    Failed(Failure),
}

/// Why a case produced no timing: it was skipped, gave wrong data, crashed or timed out.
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

/// The results of a case that ran successfully.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// The slowest rank's time for each iteration.
    pub samples_us: Vec<f64>,
    /// The slowest rank's time for the case's first call, which comes before the warm-up.
    pub first_us: f64,
    pub warmup: usize,
    /// The most faces that a rank sends to other nodes.
    pub offnode_faces: Option<u32>,
    /// What the `auto` settings selected, such as `x=direct y=packed route=staged`.
    pub chosen: Option<String>,
    /// What carried the bytes, such as `shm+tcp`, if that is known.
    pub transport: Option<String>,
    /// Whether spawned ranks outnumbered a node's cores. [`Provenance`] cannot report this, because
    /// it is sent before any rank is spawned.
    pub oversubscribed: bool,
    /// For a `spawn` case, the number of nodes in use after spawning.
    pub nodes: Option<usize>,
    /// The kind of pages that actually backed the application's host memory: `normal`, `huge` or
    /// `mixed`.
    pub pages_granted: Option<String>,
    /// The largest fraction of the timed period that any rank spent waiting for a core.
    pub core_wait_share: f64,
    /// The round trip of a cache line between two ranks' cores, before and after the samples.
    pub core_latencies_ns: Option<(f64, f64)>,
    /// What made the time less trustworthy, such as another process on the GPU.
    pub disturbances: Vec<Disturbance>,
    pub measurements: Vec<Measurement>,
    /// This rank's own median time, or `None` if the rank was idle.
    #[serde(skip)]
    pub own_time_us: Option<f64>,
}

impl Measured {
    pub fn time_us(&self) -> f64 {
        median(&self.samples_us)
    }

    /// The mean, the 99th percentile and the first call's time, which show what the median hides. The
    /// percentile is the fastest of the slowest 1% of the samples, so it shows a stall that hits one sample
    /// in a hundred.
    pub fn distribution(&self) -> [Measurement; 3] {
        let mut sorted = self.samples_us.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let mean = sorted.iter().sum::<f64>() / sorted.len() as f64;
        let p99 = sorted.get((sorted.len() / 100).saturating_sub(1)).copied().unwrap_or(f64::NAN);
        [(MEAN_US, mean), (P99_US, p99), (FIRST_US, self.first_us)]
            .map(|(name, time)| Measurement::new(name, time, "us"))
    }

    pub fn changed_state(&self) -> bool {
        self.core_latencies_ns.is_some_and(|(before, after)| !is_same_state(before, after))
    }

    /// The core latency during the samples, if it is known and stayed the same.
    pub fn core_latency_ns(&self) -> Option<f64> {
        let steady = self.core_latencies_ns.filter(|_| !self.changed_state());
        steady.map(|(before, after)| (before + after) / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mean_and_p99(samples_us: impl Iterator<Item = f64>) -> [f64; 2] {
        let measured = Measured { samples_us: samples_us.collect(), ..Measured::default() };
        let [mean, p99, _] = measured.distribution();
        [mean.value, p99.value]
    }

    #[test]
    fn the_99th_percentile_sees_one_stall_in_a_hundred() {
        // numpy.percentile(range(1, 1001), 99, method="higher") is 991.
        assert_eq!(mean_and_p99((1..=1000).map(f64::from)), [500.5, 991.0]);
        for count in 100..1100 {
            let stalling = (1..=count).map(|index| if index % 100 == 0 { 50.0 } else { 1.0 });
            assert_eq!(mean_and_p99(stalling)[1], 50.0);
        }
        let rarer = (1..=1000).map(|index| if index % 200 == 0 { 50.0 } else { 1.0 });
        assert_eq!(mean_and_p99(rarer)[1], 1.0);
        assert_eq!(mean_and_p99([7.0].into_iter()), [7.0, 7.0]);
    }
}
