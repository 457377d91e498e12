//! The rules of the `collective` and `p2p` workloads, whose `size` is the bytes of a message.

use super::rules::{Checked, MAX_COUNT, MemoryUse, Rules, Traffic, require};
use crate::case::{Case, Key, Placement};
use crate::{BUSBW_GBPS, Dtype, Freshness, Method, Op, Size, TIME_US, UNI_GBPS, Workload, invalid};

/// Messages are written and checked in pieces of at most this size, so that verifying a large one
/// needs no second copy of it.
pub const VERIFIED_CHUNK_BYTES: usize = 1 << 20;
/// The messages that are in flight at once in a bandwidth test.
const WINDOW: usize = 64;
/// The round trips in one sample of latency outweigh the cost of reading the clock. These are their
/// numbers for messages up to `SMALL_BYTES`, and for larger ones.
const ROUND_TRIPS: [usize; 2] = [64, 8];
const SMALL_BYTES: usize = 8192;
/// The fresh messages of one sample of latency have at most this many bytes together, unless there
/// is only one. Each is then still in the cache of the core that wrote it, as an application's is.
const FRESH_ROUND_TRIP_BYTES: usize = 32 << 10;

pub const COLLECTIVE: Rules = Rules {
    complete,
    check: check_messages,
    placement: Placement::of_all_ranks,
    runs_alone: false,
    traffic,
    memory,
    plotted: &[TIME_US, BUSBW_GBPS],
    only_communicates: true,
    is_duplex: |_| true,
};

pub const P2P: Rules = Rules { plotted: &[UNI_GBPS, TIME_US], is_duplex, ..COLLECTIVE };

fn complete(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    if missing(Key::Op) && case.workload == Workload::P2p {
        case.op = Op::Latency;
    }
    // The methods of a halo reach these workloads through `--set`, or a block of several workloads.
    if case.gpu_library().is_none() {
        case.method = Method::Mpi;
    }
    case.size = match case.size {
        Size::Number(bytes) | Size::Bytes(bytes) => Size::Bytes(bytes),
        size => return Err(invalid!("a {} size is bytes, not {size}", case.workload)),
    };
    Ok(())
}

fn check_messages(case: &Case) -> Checked {
    let (op, ranks, bytes) = (case.op, case.ranks.get(), case.size.first() as usize);
    require!(op.workload() == case.workload, "`{op}` belongs to the workload {}", op.workload());
    if case.workload == Workload::P2p {
        require!(ranks >= 2, "p2p needs two ranks");
        require!(bytes <= MAX_COUNT, "a p2p message is less than 2 GiB");
        return Ok(());
    }
    require!(
        !(case.uses(Key::Reduce) && case.dtype == Dtype::Bool),
        "MPI defines no arithmetic on bool; use u8, or an operation that only moves data"
    );
    let element = case.dtype.bytes();
    let is_whole = bytes.is_multiple_of(element);
    require!(is_whole, "{bytes} bytes are not a whole number of {} elements", case.dtype);
    let parts = match op {
        Op::Ialltoallv | Op::Gatherv | Op::Allgatherv => 2 * ranks,
        _ => 1,
    };
    require!(
        (bytes / element).saturating_mul(parts) <= MAX_COUNT,
        "`{op}` of this size has more elements than MPI can count"
    );
    Ok(())
}

fn traffic(case: &Case) -> Option<Traffic> {
    let (bytes, others) = (case.size.first(), case.ranks.get() as u64 - 1);
    let send_bytes = match case.op {
        Op::Latency | Op::Bandwidth | Op::Bibandwidth => bytes,
        Op::SendrecvReplace => bytes * others.min(1),
        Op::Alltoall => bytes.saturating_mul(others),
        _ => return None,
    };
    Some(Traffic { send_bytes, send_bytes_min: send_bytes, ..Traffic::default() })
}

fn memory(case: &Case) -> MemoryUse {
    let (ranks, bytes) = (case.ranks.get() as u64, case.size.first());
    let messages = match case.op {
        Op::Alltoall => 2 * ranks,
        Op::Ialltoallv => 4 * ranks,
        Op::Gatherv | Op::Allgatherv => 2 * ranks,
        Op::Bandwidth if case.data == Freshness::Fresh => case.p2p_batch() as u64,
        Op::Latency | Op::Bibandwidth if case.data == Freshness::Fresh => {
            2 * case.p2p_batch() as u64
        }
        _ => 2,
    };
    let data = bytes.saturating_mul(messages);
    // One piece holds what is expected, and one what was found.
    MemoryUse { data, packed: 0, verification: 2 * data.min(VERIFIED_CHUNK_BYTES as u64) }
}

impl Case {
    /// The round trips, or the messages of the window, that make up one iteration of a `p2p` case.
    pub fn p2p_batch(&self) -> usize {
        let bytes = self.size.first() as usize;
        match (self.op, self.data) {
            (Op::Latency, Freshness::Static) => ROUND_TRIPS[usize::from(bytes > SMALL_BYTES)],
            (Op::Latency, Freshness::Fresh) => {
                (FRESH_ROUND_TRIP_BYTES / bytes.max(1)).clamp(1, ROUND_TRIPS[0])
            }
            _ => WINDOW,
        }
    }

    /// Whether `rank` only waits for the others, as those between the two ends of `p2p` do.
    pub fn is_idle(&self, rank: usize) -> bool {
        self.workload == Workload::P2p && (1..self.ranks.get() - 1).contains(&rank)
    }
}

/// `op` is text rather than an [`Op`] because imported logs name operations that halobench does not
/// run, such as IMB's `exchange`.
fn is_duplex(op: &str) -> bool {
    let op = op.strip_prefix("multi_").unwrap_or(op);
    ["bibandwidth", "biband", "pingping", "sendrecv", "exchange"].contains(&op)
        || op.contains("bi_directional")
}
