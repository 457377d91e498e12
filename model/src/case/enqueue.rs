//! Which cases a GPU can run many times over with no help from the host.

use super::Case;
use super::workloads::{Checked, require};
use crate::{Enqueue, Freshness, Method, Workload};

/// Checks the case's `enqueue`. Its other keys must already have been found valid.
pub(super) fn check_enqueue(case: &Case) -> Checked {
    let Case { enqueue, method, workload, .. } = *case;
    if enqueue == Enqueue::Single {
        return Ok(());
    }
    require!(
        workload.has_field() || workload == Workload::Collective,
        "`enqueue: {enqueue}` is for halo, jacobi and collective; {workload} waits on the host between its messages"
    );
    let stays_on_rank = || {
        let sends = case.traffic().is_some_and(|traffic| traffic.send_bytes > 0);
        workload.has_field() && !sends && !matches!(method, Method::Datatype | Method::Shift)
    };
    require!(
        case.gpu_library().is_some() || stays_on_rank(),
        "`{method}` needs the host between its steps, so it cannot be queued; `enqueue: {enqueue}` suits {}",
        if workload.has_field() {
            "nccl, shmem, copy, and packed on one rank"
        } else {
            "`method: nccl`"
        }
    );
    require!(
        case.data == Freshness::Static,
        "rewriting the data between queued exchanges would be timed with them; use `data: static`"
    );
    require!(
        case.order.is_none(),
        "the other meshes of an `order` would be timed with the queued sweeps"
    );
    Ok(())
}
