//! A pair's batch in NCCL's calls. The host waits once for each round trip, or once for a window.

use halobench_model::Traversal;

use super::end::{Batch, Role};
use crate::memory::{Buffer, StagingBuffer};
use crate::transport::nccl::{Message, Nccl};

pub(super) fn batch<'a>(
    nccl: &'a Nccl,
    messages: [Vec<StagingBuffer>; 2],
    acknowledgement: &Buffer,
    role @ Role { peer, first, batch, .. }: Role,
) -> Batch<'a> {
    let [sends, receives] =
        messages.map(|all| Vec::from_iter(all.into_iter().map(|one| (one.wire, peer))));
    let alone = move |message: &Message, outward: bool| match outward {
        true => nccl.group(std::slice::from_ref(message), &[]),
        false => nccl.group(&[], std::slice::from_ref(message)),
    };
    if role.traversal() == Traversal::OneByOne {
        return Box::new(move || {
            for trip in 0..batch {
                for outward in [first, !first] {
                    alone(if outward { &sends[trip] } else { &receives[trip] }, outward);
                }
                nccl.sync();
            }
        });
    }
    let acknowledgement = (acknowledgement.clone(), peer);
    Box::new(move || {
        nccl.group(&sends, &receives);
        if role.traversal() == Traversal::Window {
            alone(&acknowledgement, !first);
        }
        nccl.sync();
    })
}
