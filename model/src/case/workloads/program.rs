//! The rules of the `program` workload, in which the ranks run a user's own program.

use super::rules::{Checked, MemoryUse, Rules, require};
use crate::case::{Case, Key, Placement, THREAD_COUNT};
use crate::{Count, KeyValue, Size, TIME_US};

pub const PROGRAM: Rules = Rules {
    complete,
    check: |_| Ok(()),
    placement: Placement::of_all_ranks,
    runs_alone: true,
    traffic: |_| None,
    memory: |_| MemoryUse::default(),
    plotted: &[TIME_US],
    only_communicates: false,
    is_duplex: |_| false,
};

fn complete(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    require!(!missing(Key::Program), "a program case needs a `program`");
    if missing(Key::CoresPerRank) {
        // `OMP_NUM_THREADS` may list the threads of each nesting level: `4,2` makes 8 threads.
        let levels = case.value(THREAD_COUNT).to_string();
        let threads = levels
            .split(',')
            .try_fold(1_u32, |all, level| all.checked_mul(level.trim().parse().ok()?));
        case.cores_per_rank = threads
            .and_then(|all| Count::parse(&all.to_string()).ok())
            .unwrap_or(case.cores_per_rank);
    }
    // Only the program knows what its size counts, so `4KiB` and `4096` are the same size.
    if let Size::Bytes(bytes) = case.size {
        case.size = Size::Number(bytes);
    }
    Ok(())
}
