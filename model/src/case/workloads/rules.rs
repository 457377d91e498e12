//! Everything that distinguishes one workload from another, short of running it.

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

pub type Checked = Result<(), InvalidInput>;

pub struct Rules {
    /// Fills in the defaults that depend on other keys. The function tells which keys were left out.
    pub complete: fn(&mut Case, &dyn Fn(Key) -> bool) -> Checked,
    /// Says why a completed case cannot run on any machine.
    pub check: fn(&Case) -> Checked,
    pub placement: fn(&Case) -> Placement,
    /// Whether each case needs a launch of its own.
    pub runs_alone: bool,
    /// None where the bytes that are sent depend on MPI's algorithm.
    pub traffic: fn(&Case) -> Option<Traffic>,
    /// The bytes of the largest rank's data, and of the buffers that its faces are packed into.
    pub memory: fn(&Case) -> [u64; 2],
    /// The metrics that are drawn unless the user names one.
    pub plotted: &'static [&'static str],
    /// Whether the time is all communication, so that a latency and a bandwidth can be fitted to it.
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
    /// The most faces that a rank sends to other ranks; none without a field.
    pub remote_faces: Option<u32>,
    /// The most faces that wrap onto their own rank.
    pub self_faces: Option<u32>,
}

/// The most memory that one rank needs for a case, without what MPI itself takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub host_bytes: u64,
    pub device_bytes: u64,
}
