//! The rules of the `program` workload, in which the ranks run a user's own program.

use super::rules::{Checked, MemoryUse, Rules, require};
use crate::case::{Case, Key, Placement, THREAD_COUNT, thread_count};
use crate::{Size, TIME_US};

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
        let threads = thread_count(&case.value(THREAD_COUNT).to_string());
        case.cores_per_rank = threads.unwrap_or(case.cores_per_rank);
    }
    // Only the program knows what its size counts, so `4KiB` and `4096` are the same size.
    if let Size::Bytes(bytes) = case.size {
        case.size = Size::Number(bytes);
    }
    Ok(())
}
