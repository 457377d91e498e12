//! What can make a time differ from that on an undisturbed machine.

use serde::{Deserialize, Serialize};

/// Its text is what the column `disturbed` holds, so a released one must not change.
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
    /// Whether it follows from how the run was set up, and so will be there the next time too.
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

    /// With a core latency far beyond that of any hardware, a hypervisor ran two ranks' virtual cores
    /// in turns, which the kernel's own statistics do not show.
    pub fn of_core_latency(latency_ns: f64) -> Option<Self> {
        (latency_ns > 20_000.0).then_some(Self::CoresTookTurns)
    }
}
