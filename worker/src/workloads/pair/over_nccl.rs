//! A pair's batch in NCCL's calls. The host waits once for each round trip, or once for a window.

use halobench_model::Op;

use super::end::{Batch, PairBuffers, Role};
use crate::transport::nccl::{Message, Nccl};

pub(super) fn batch<'a>(nccl: &'a Nccl, buffers: &PairBuffers, role: Role) -> Batch<'a> {
    let Role { op, peer, first, batch } = role;
    let [outgoing, incoming, acknowledgement] =
        [&buffers.send.wire, &buffers.receive.wire, &buffers.acknowledgement]
            .map(|buffer| (buffer.clone(), peer));
    let alone = move |message: &Message, outward: bool| match outward {
        true => nccl.group(std::slice::from_ref(message), &[]),
        false => nccl.group(&[], std::slice::from_ref(message)),
    };
    if op == Op::Latency {
        return Box::new(move || {
            for _ in 0..batch {
                for outward in [first, !first] {
                    alone(if outward { &outgoing } else { &incoming }, outward);
                }
                nccl.sync();
            }
        });
    }
    let [sends, receives] = role.window();
    let (sends, receives) = (vec![outgoing; sends], vec![incoming; receives]);
    Box::new(move || {
        nccl.group(&sends, &receives);
        if op == Op::Bandwidth {
            alone(&acknowledgement, !first);
        }
        nccl.sync();
    })
}
