//! The rules of the `collective` and `p2p` workloads, whose `size` is the bytes of a message.

use super::rules::{Checked, MAX_COUNT, Rules, Traffic, require};
use crate::case::{Case, Key, Placement};
use crate::{BUSBW_GBPS, Dtype, Method, Op, Size, TIME_US, UNI_GBPS, Workload, invalid};

pub const COLLECTIVE: Rules = Rules {
    complete,
    check: check_messages,
    placement: Placement::of_all_ranks,
    runs_alone: false,
    traffic,
    memory: |case| [buffers(case), 0],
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

fn buffers(case: &Case) -> u64 {
    let ranks = case.ranks.get() as u64;
    let messages = match case.op {
        Op::Alltoall => 2 * ranks,
        Op::Ialltoallv => 4 * ranks,
        Op::Gatherv | Op::Allgatherv => 2 * ranks,
        _ => 2,
    };
    case.size.first().saturating_mul(messages)
}

/// `op` is text rather than an [`Op`] because imported logs name operations that halobench does not
/// run, such as IMB's `exchange`.
fn is_duplex(op: &str) -> bool {
    let op = op.strip_prefix("multi_").unwrap_or(op);
    ["bibandwidth", "biband", "pingping", "sendrecv", "exchange"].contains(&op)
        || op.contains("bi_directional")
}
