//! A pair's batch in MPI's calls, with the copies that its route needs.

use std::rc::Rc;

use halobench_model::{Dtype, Op};

use super::end::{Batch, PairBuffers, Role};
use crate::transport::mpi::{Comm, Items, Message, Nonblocking, Transport};

pub(super) fn batch<'a>(comm: &'a Rc<Comm>, buffers: &'a PairBuffers, role: Role) -> Batch<'a> {
    let (PairBuffers { send, receive, .. }, Role { op, peer, first, batch }) = (buffers, role);
    let [outgoing, incoming, acknowledgement] =
        [(&send.wire, 0), (&receive.wire, 0), (&buffers.acknowledgement, 1)]
            .map(|(buffer, tag)| Message { items: Items::dense(buffer, Dtype::U8), peer, tag });
    if op == Op::Latency {
        return Box::new(move || {
            for outward in (0..batch).flat_map(|_| [first, !first]) {
                if outward {
                    send.push();
                    send.settle();
                    comm.send(&outgoing);
                } else {
                    comm.receive(&incoming);
                    receive.pull();
                    receive.settle();
                }
            }
        });
    }
    let [sends, receives] = role.window();
    let mut window = Nonblocking::new(comm, vec![outgoing; sends], vec![incoming; receives]);
    Box::new(move || {
        window.expect();
        if role.sends() {
            (0..batch).for_each(|_| send.push());
            send.settle();
        }
        window.send();
        window.wait();
        if role.receives() {
            (0..batch).for_each(|_| receive.pull());
            receive.settle();
        }
        match (op, first) {
            (Op::Bandwidth, true) => comm.receive(&acknowledgement),
            (Op::Bandwidth, false) => comm.send(&acknowledgement),
            _ => {}
        }
    })
}
