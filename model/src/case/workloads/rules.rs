//! The [`Rules`] that each workload defines: everything specific to it except the code that runs
//! it.

use serde::Serialize;

use crate::InvalidInput;
use crate::case::{Case, Key, Placement};

/// MPI counts elements in a signed 32-bit number.
pub const MAX_COUNT: usize = i32::MAX as usize;

/// Returns the formatted reason as an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err($crate::invalid!($($reason)+));
        }
    };
}
pub(crate) use require;

/// The result of validating a case. The error says what is wrong with it.
pub type Checked = Result<(), InvalidInput>;

/// One workload's defaults, limits and resource needs. `Workload::rules` looks them up.
pub struct Rules {
    /// Fills in the defaults that depend on other keys. The second argument tells whether the user
    /// left a key unset.
    pub complete: fn(&mut Case, &dyn Fn(Key) -> bool) -> Checked,
    /// Says why a completed case cannot run on any machine.
    pub check: fn(&Case) -> Checked,
    pub placement: fn(&Case) -> Placement,
    /// Whether each case needs a launch of its own.
    pub runs_alone: bool,
    /// The bytes that a case sends, or `None` if they depend on the algorithm that MPI chooses.
    pub traffic: fn(&Case) -> Option<Traffic>,
    pub memory: fn(&Case) -> MemoryUse,
    /// The metrics that are drawn unless the user names one.
    pub plotted: &'static [&'static str],
    /// Whether the time is all communication, so that a latency and a bandwidth can be fitted to
    /// it.
    pub only_communicates: bool,
    /// Whether the operation with this name moves data in both directions at once.
    pub is_duplex: fn(&str) -> bool,
}

/// What a case sends in one exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    /// What the busiest rank sends to other ranks.
    pub send_bytes: u64,
    /// What the least busy rank sends to other ranks.
    pub send_bytes_min: u64,
    /// The most faces that any rank sends to other ranks. `None` unless the workload is `halo` or
    /// `jacobi`.
    pub remote_faces: Option<u32>,
    /// The most faces that any rank sends to itself, as it does on a periodic axis with one rank.
    pub self_faces: Option<u32>,
}

/// The bytes that the largest rank of a case allocates, by their purpose.
#[derive(Clone, Copy, Default)]
pub struct MemoryUse {
    /// Fields and message buffers.
    pub data: u64,
    /// The buffers that faces are packed into.
    pub packed: u64,
    /// The host memory in which the expected data is made and compared.
    pub verification: u64,
}

/// The most memory that one rank needs for a case, without what MPI itself takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub host_bytes: u64,
    pub device_bytes: u64,
}
