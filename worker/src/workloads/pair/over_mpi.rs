//! A pair's batch in MPI's calls, with the copies that its route needs.

use std::rc::Rc;

use halobench_model::{Dtype, Op};

use super::end::{Batch, Role};
use crate::memory::{Buffer, StagingBuffer};
use crate::transport::mpi::{Comm, Items, Message, Nonblocking, Transport};

pub(super) fn batch<'a>(
    comm: &'a Rc<Comm>,
    [sends, receives]: [Vec<StagingBuffer>; 2],
    acknowledgement: &Buffer,
    Role { op, peer, first, batch }: Role,
) -> Batch<'a> {
    let message =
        |buffer: &Buffer, tag| Message { items: Items::dense(buffer, Dtype::U8), peer, tag };
    let [outgoing, incoming] =
        [&sends, &receives].map(|all| Vec::from_iter(all.iter().map(|one| message(&one.wire, 0))));
    if op == Op::Latency {
        return Box::new(move || {
            for trip in 0..batch {
                for outward in [first, !first] {
                    if outward {
                        sends[trip].push();
                        sends[trip].settle();
                        comm.send(&outgoing[trip]);
                    } else {
                        comm.receive(&incoming[trip]);
                        receives[trip].pull();
                        receives[trip].settle();
                    }
                }
            }
        });
    }
    let acknowledgement = message(acknowledgement, 1);
    let mut window = Nonblocking::new(comm, outgoing, incoming);
    // Even a loop that does nothing would add to the time of small messages.
    let [sends, receives] =
        [sends, receives].map(|all| Vec::from_iter(all.into_iter().filter(|one| !one.is_single())));
    Box::new(move || {
        window.expect();
        sends.iter().for_each(StagingBuffer::push);
        sends.last().inspect(|last| last.settle());
        window.send();
        window.wait();
        receives.iter().for_each(StagingBuffer::pull);
        receives.last().inspect(|last| last.settle());
        match (op, first) {
            (Op::Bandwidth, true) => comm.receive(&acknowledgement),
            (Op::Bandwidth, false) => comm.send(&acknowledgement),
            _ => {}
        }
    })
}
