//! The rules of the `collective` and `p2p` workloads, whose `size` is the bytes of a message.

use super::rules::{Checked, MAX_COUNT, MemoryUse, Rules, Traffic, require};
use crate::case::{Case, Key, Placement};
use crate::{
    Access, BUSBW_GBPS, Backend, Calls, Counts, Dtype, Flow, Freshness, Means, Method, Op,
    Recipients, Route, Size, Synchronization, TIME_US, Threads, Traversal, UNI_GBPS,
    WindowCreation, Workload, invalid,
};

/// Messages are written and checked in pieces of at most this size, so that verifying a large one
/// needs no second copy of it.
pub const VERIFIED_CHUNK_BYTES: usize = 1 << 20;
/// The messages that are in flight at once in a bandwidth test.
const WINDOW: usize = 64;
/// The round trips in one latency sample, for messages up to `SMALL_BYTES` and for larger ones. There are
/// enough to make the cost of reading the clock negligible.
const ROUND_TRIPS: [usize; 2] = [64, 8];
const SMALL_BYTES: usize = 8192;
/// With `data: fresh`, the messages of one latency sample total at most this many bytes, unless there is only
/// one. Each is then sent from the cache of the core that wrote it, as in an application.
const FRESH_ROUND_TRIP_BYTES: usize = 32 << 10;
/// `threaded_latency` makes this many times more round trips, to amortise the cost of waking a thread.
const THREADED_FACTOR: usize = 4;
/// The most neighbours in a neighbourhood collective, which is on a three-dimensional grid.
const MAX_NEIGHBORS: usize = 6;

pub const COLLECTIVE: Rules = Rules {
    complete,
    check: check_collective,
    placement: Placement::of_all_ranks,
    runs_alone: false,
    traffic,
    memory: |case| memory(case, collective_messages(case)),
    plotted: &[TIME_US, BUSBW_GBPS],
    only_communicates: true,
    is_duplex: |_| true,
};

pub const P2P: Rules = Rules {
    complete: complete_p2p,
    check: check_p2p,
    memory: |case| memory(case, p2p_messages(case)),
    plotted: &[UNI_GBPS, TIME_US],
    is_duplex,
    ..COLLECTIVE
};

fn complete(case: &mut Case, _missing: &dyn Fn(Key) -> bool) -> Checked {
    // A halo method such as `packed` can reach these workloads through `--set`, or through a block that
    // sweeps several workloads. Here it just means MPI.
    if case.gpu_library().is_none() {
        case.method = Method::Mpi;
    }
    case.size = match case.size {
        Size::Number(bytes) | Size::Bytes(bytes) => Size::Bytes(bytes),
        size => return Err(invalid!("a {} size is bytes, not {size}", case.workload)),
    };
    Ok(())
}

fn complete_p2p(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    complete(case, missing)?;
    if missing(Key::Threads) && case.op == Op::ThreadedLatency {
        case.threads = Threads::Multiple;
    }
    // The defaults are OSU's, so that the two measure the same.
    match case.op {
        _ if !missing(Key::Synchronization) => {}
        Op::PutBiDirectionalBandwidth => case.synchronization = Synchronization::Pscw,
        Op::GetAccumulateLatency => case.synchronization = Synchronization::Lock,
        _ => {}
    }
    if missing(Key::WindowCreation)
        && case.uses(Key::WindowCreation)
        && case.backend != Backend::Host
    {
        case.window_creation = WindowCreation::Create;
    }
    // These atomics work on one integer, so the size is rounded down to 8, 4 or 1 bytes. That lets a suite
    // use one list of sizes for all operations.
    if case.op.access().is_some_and(Access::is_on_one_element) {
        let widths =
            [8, 4].into_iter().find(|&width| missing(Key::Size) || width <= case.size.first());
        case.size = Size::Bytes(widths.unwrap_or(1));
    }
    Ok(())
}

pub fn check_op(&Case { op, workload, .. }: &Case) -> Checked {
    require!(op.belongs_to(workload), "`{op}` belongs to the workload {}", op.workload());
    Ok(())
}

fn check_p2p(case: &Case) -> Checked {
    check_op(case)?;
    require!(case.ranks.get() >= 2, "p2p needs two ranks");
    require!(case.size.first() as usize <= MAX_COUNT, "a p2p message is less than 2 GiB");
    require!(
        case.op != Op::ThreadedLatency || case.threads == Threads::Multiple,
        "`threaded_latency` needs `threads: multiple`"
    );
    require!(
        case.op != Op::ThreadedLatency || case.backend == Backend::Host,
        "`threaded_latency` is for host memory"
    );
    if case.op.access().is_some() && case.backend != Backend::Host {
        require!(
            matches!(case.route, Route::Auto | Route::Aware),
            "a one-sided target does not know when to copy a staged message, so the route is `aware` or `auto`"
        );
        require!(
            case.window_creation == WindowCreation::Create,
            "MPI allocates no GPU memory, so this needs `window_creation: create`"
        );
    }
    Ok(())
}

fn check_collective(case: &Case) -> Checked {
    check_op(case)?;
    let (op, bytes, element) = (case.op, case.size.first() as usize, case.dtype.bytes());
    require!(
        !(op.is_reduction() && case.dtype == Dtype::Bool),
        "MPI defines no arithmetic on bool; use u8, or an operation that only moves data"
    );
    require!(
        !case.algorithm.is_forced() || (case.method == Method::Mpi && case.calls == Calls::Plain),
        "an `algorithm` can be chosen only for MPI's plain calls"
    );
    let is_whole = bytes.is_multiple_of(element);
    require!(is_whole, "{bytes} bytes are not a whole number of {} elements", case.dtype);
    // A call such as `MPI_Alltoallv` takes displacements, so the whole buffer must be countable in an `int`.
    let parts = if case.uses(Key::Counts) {
        largest_buffers(case).into_iter().max().unwrap_or(1)
    } else {
        1
    };
    require!(
        (bytes / element).saturating_mul(parts) <= MAX_COUNT,
        "`{op}` of this size has more elements than MPI can count"
    );
    Ok(())
}

fn traffic(case: &Case) -> Option<Traffic> {
    let (bytes, ranks) = (case.size.first(), case.ranks.get() as u64);
    let send_bytes = match (case.op, case.op.flow()) {
        // As in OSU, this one rate is that of all pairs together.
        (Op::MultiBandwidth, _) => bytes.saturating_mul(ranks / 2),
        (_, None) => bytes,
        (_, Some(Flow::ToNext)) => bytes * (ranks - 1).min(1),
        (_, Some(Flow::ToEach)) if !case.uses(Key::Counts) => bytes.saturating_mul(ranks - 1),
        _ => return None,
    };
    Some(Traffic { send_bytes, send_bytes_min: send_bytes, ..Traffic::default() })
}

/// The root's send and receive buffers, at most, in multiples of `size`.
fn largest_buffers(case: &Case) -> [usize; 2] {
    let messages = match case.op.flow() {
        // The `size` of a reduce-scatter is already the whole vector.
        Some(Flow::Reduced(Recipients::Scattered)) | None => [1, 1],
        Some(flow) if flow.is_among_neighbors() => flow.messages(true, MAX_NEIGHBORS),
        Some(flow) => flow.messages(true, case.ranks.get()),
    };
    messages.map(|count| if case.counts == Counts::Uneven { 2 * count } else { count })
}

fn collective_messages(case: &Case) -> usize {
    largest_buffers(case).iter().sum()
}

fn p2p_messages(case: &Case) -> usize {
    match case.op.point_to_point() {
        // The window, what is sent, and what is fetched.
        Some((_, Means::OneSided(_))) => 3 * case.p2p_slots(),
        Some((Traversal::Window, _)) => case.p2p_slots().max(2),
        _ => 2 * case.p2p_slots(),
    }
}

pub(super) fn memory(case: &Case, messages: usize) -> MemoryUse {
    let data = case.size.first().saturating_mul(messages as u64);
    // One piece holds what is expected, and one what was found.
    MemoryUse { data, packed: 0, verification: 2 * data.min(VERIFIED_CHUNK_BYTES as u64) }
}

impl Case {
    /// The round trips, or the messages of the window, that make up one iteration of a `p2p` case.
    pub fn p2p_batch(&self) -> usize {
        let Some((Traversal::OneByOne, means)) = self.op.point_to_point() else { return WINDOW };
        let bytes = self.size.first() as usize;
        let trips = match self.data {
            Freshness::Static => ROUND_TRIPS[usize::from(bytes > SMALL_BYTES)],
            Freshness::Fresh => (FRESH_ROUND_TRIP_BYTES / bytes.max(1)).clamp(1, ROUND_TRIPS[0]),
        };
        if means == Means::Threads { THREADED_FACTOR * trips } else { trips }
    }

    /// The number of separate buffers that the messages of one iteration use in each direction. As in OSU,
    /// static messages share one, except that threads and concurrent one-sided calls must not. Fresh messages
    /// each have their own: otherwise only the first would be fresh, and only the last could be checked.
    pub fn p2p_slots(&self) -> usize {
        let are_concurrent = matches!(
            self.op.point_to_point(),
            Some((Traversal::Window | Traversal::BothWays, Means::OneSided(_)))
        );
        let threads = if self.op == Op::ThreadedLatency { 2 } else { 1 };
        if are_concurrent || self.data == Freshness::Fresh { self.p2p_batch() } else { threads }
    }

    /// The peer of `rank` in a `p2p` case, or `None` if the rank is idle. The first rank pairs with the last,
    /// except in the `multi_` operations, where rank `i` of the first half pairs with rank `i` of the second.
    pub fn p2p_peer(&self, rank: usize) -> Option<usize> {
        let (last, half) = (self.ranks.get() - 1, self.ranks.get() / 2);
        match self.op.means() {
            Some(Means::ManyPairs) => (rank < 2 * half).then(|| (rank + half) % (2 * half)),
            _ => [0, last].contains(&rank).then(|| last - rank),
        }
    }

    /// Whether `rank` only waits for the others, as those between the two ends of `p2p` do.
    pub fn is_idle(&self, rank: usize) -> bool {
        self.workload == Workload::P2p && self.p2p_peer(rank).is_none()
    }
}

/// `op` is text rather than an [`Op`] because imported logs name operations that halobench does not
/// run, such as IMB's `exchange`.
fn is_duplex(op: &str) -> bool {
    let op = op.strip_prefix("multi_").unwrap_or(op);
    ["bibandwidth", "biband", "pingping", "sendrecv", "exchange"].contains(&op)
        || op.contains("bi_directional")
}
