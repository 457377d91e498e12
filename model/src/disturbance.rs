//! What can make a time differ from that on an undisturbed machine.

use serde::{Deserialize, Serialize};

/// A reason to distrust a time. Its text is stored in the column `disturbed`, so the text of a released
/// variant must not change.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
pub enum Disturbance {
    #[strum(to_string = "oversubscribed")]
    Oversubscribed,
    #[strum(to_string = "ranks lost their cores to another process")]
    LostCores,
    #[strum(to_string = "the ranks' cores did not run at the same time")]
    CoresTookTurns,
    #[strum(to_string = "ranks could not start together")]
    LateRanks,
    #[strum(to_string = "the job was suspended")]
    Suspended,
    #[strum(to_string = "another process uses the GPU")]
    BusyGpu,
    #[strum(to_string = "ranks share a GPU")]
    SharedGpu,
    #[strum(to_string = "the launcher placed the ranks in another way than asked")]
    Misplaced,
    #[strum(to_string = "the MPI ignores a setting of the site file")]
    IgnoredSetting,
    #[strum(to_string = "/dev/shm is too small for MPI's shared-memory transport")]
    SmallSharedMemory,
    #[strum(to_string = "the launch crashed in MPI_Finalize")]
    CrashInFinalize,
    #[strum(to_string = "the launch hung in MPI_Finalize")]
    HangInFinalize,
    /// What an imported row says in its own words.
    #[strum(default)]
    Other(String),
}

impl Disturbance {
    /// Whether the run's configuration caused this disturbance, so that running again will not remove it.
    pub fn is_of_the_setup(&self) -> bool {
        match self {
            Self::Oversubscribed
            | Self::SharedGpu
            | Self::Misplaced
            | Self::IgnoredSetting
            | Self::SmallSharedMemory
            | Self::CrashInFinalize
            | Self::HangInFinalize => true,
            Self::LostCores
            | Self::CoresTookTurns
            | Self::LateRanks
            | Self::Suspended
            | Self::BusyGpu
            | Self::Other(_) => false,
        }
    }

    /// Detects a hypervisor that time-sliced two ranks' virtual cores, which the kernel's statistics do not
    /// show. The sign is a core-to-core latency far beyond that of any hardware.
    pub fn of_core_latency(latency_ns: f64) -> Option<Self> {
        (latency_ns > 20_000.0).then_some(Self::CoresTookTurns)
    }
}
