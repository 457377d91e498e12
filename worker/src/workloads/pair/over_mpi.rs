//! A pair's batch in MPI's calls, with the copies that its route needs.

use halobench_model::{Calls, Dtype, Means, Traversal};

use super::end::{Batch, Role};
use crate::memory::{Buffer, StagingBuffer};
use crate::transport::mpi::{
    Comm, Items, Message, Nonblocking, Partitioned, PartitionedCalls, Persistent, Responder,
    Transport,
};
use crate::workloads::context::CaseContext;

/// OSU's default.
const PARTITIONS: usize = 8;
const ACKNOWLEDGEMENT_TAG: i32 = 1;
const SECOND_THREAD_TAG: i32 = 2;

/// The buffers that an end sends from, and those that it receives into.
type Buffers = [Vec<StagingBuffer>; 2];
type Messages = [Vec<Message>; 2];
const OUT: usize = 0;
const IN: usize = 1;

pub(super) fn batch<'a>(
    context: &'a CaseContext,
    buffers: Buffers,
    acknowledgement: &Buffer,
    role: Role,
) -> Batch<'a> {
    let (comm, calls, slots) =
        (&context.world.comm, context.case.calls, context.case.p2p_slots().min(role.batch));
    let message = |buffer: &Buffer, tag| Message {
        items: Items::dense(buffer, Dtype::U8),
        peer: role.peer,
        tag,
    };
    let messages =
        buffers.each_ref().map(|all| Vec::from_iter(all.iter().map(|one| message(&one.wire, 0))));
    // Messages that share their memory also share a request.
    let alone = |way: usize| {
        messages[way][..slots].iter().map(move |own| {
            [OUT, IN].map(|side| Vec::from_iter((side == way).then(|| own.clone())))
        })
    };
    match role.op.point_to_point().expect("a point-to-point operation") {
        (Traversal::OneByOne, Means::Threads) => with_threads(context, messages, role),
        (Traversal::OneByOne, Means::Partitions) => {
            let calls = PartitionedCalls::find().expect("the workload has checked that");
            // Both ends make their requests in the order of the first round trip.
            let mut requests = [const { Vec::new() }; 2];
            for way in if role.first { [OUT, IN] } else { [IN, OUT] } {
                requests[way]
                    .extend(alone(way).map(|own| Partitioned::new(comm, calls, own, PARTITIONS)));
            }
            round_trips(buffers, role, move |way, trip| {
                let request = &mut requests[way][trip % slots];
                request.start();
                request.mark_ready(&[usize::MAX]);
                request.wait();
            })
        }
        (Traversal::OneByOne, _) if calls == Calls::Persistent => {
            let mut requests = [OUT, IN].map(|way| {
                Vec::from_iter(
                    alone(way).map(|[sends, receives]| Persistent::new(comm, sends, receives)),
                )
            });
            round_trips(buffers, role, move |way, trip| {
                let request = &mut requests[way][trip % slots];
                request.expect();
                request.send();
                request.wait();
            })
        }
        (Traversal::OneByOne, _) => {
            round_trips(buffers, role, move |way, trip| blocking(comm, way, &messages[way][trip]))
        }
        (traversal, _) => {
            let [sends, receives] = messages;
            let transport: Box<dyn Transport> = match calls {
                Calls::Plain => Box::new(Nonblocking::new(comm, sends, receives)),
                Calls::Persistent => Box::new(Persistent::new(comm, sends, receives)),
            };
            let acknowledgement = (traversal == Traversal::Window)
                .then(|| message(acknowledgement, ACKNOWLEDGEMENT_TAG));
            window(
                comm,
                buffers,
                transport,
                acknowledgement.map(|own| (if role.first { IN } else { OUT }, own)),
            )
        }
    }
}

fn blocking(comm: &Comm, way: usize, message: &Message) {
    if way == OUT { comm.send(message) } else { comm.receive(message) }
}

/// `transfer` moves the message of one way and one trip, and returns when that is done.
fn round_trips<'a>(
    [sends, receives]: Buffers,
    role: Role,
    mut transfer: impl FnMut(usize, usize) + 'a,
) -> Batch<'a> {
    Box::new(move || {
        for trip in 0..role.batch {
            for outward in [role.first, !role.first] {
                if outward {
                    sends[trip].push();
                    sends[trip].settle();
                    transfer(OUT, trip);
                } else {
                    transfer(IN, trip);
                    receives[trip].pull();
                    receives[trip].settle();
                }
            }
        }
    })
}

fn window<'a>(
    comm: &'a Comm,
    buffers: Buffers,
    mut transport: Box<dyn Transport>,
    acknowledgement: Option<(usize, Message)>,
) -> Batch<'a> {
    // Even a loop that does nothing would add to the time of small messages.
    let [sends, receives] =
        buffers.map(|all| Vec::from_iter(all.into_iter().filter(|one| !one.is_single())));
    Box::new(move || {
        transport.expect();
        sends.iter().for_each(StagingBuffer::push);
        sends.last().inspect(|last| last.settle());
        transport.send();
        transport.wait();
        receives.iter().for_each(StagingBuffer::pull);
        receives.last().inspect(|last| last.settle());
        acknowledgement.iter().for_each(|(way, message)| blocking(comm, *way, message));
    })
}

/// A second thread answers the second half of the round trips. If it has a core of its own, it waits
/// in MPI from the start. Otherwise it would spin there on the core that the first thread needs, and the
/// time would be the kernel's time slice, so it begins when its turn comes.
fn with_threads<'a>(
    context: &'a CaseContext,
    [sends, receives]: Messages,
    role: Role,
) -> Batch<'a> {
    let (comm, half) = (&context.world.comm, role.batch.div_ceil(2));
    let in_order = |(send, receive)| if role.first { [send, receive] } else { [receive, send] };
    // Static messages alternate between two buffers, and each thread is to have one of them.
    let (even, odd): (Vec<_>, Vec<_>) =
        (0..).zip(sends.into_iter().zip(receives)).partition(|trip| trip.0 % 2 == 0);
    let mut trips: Vec<[Message; 2]> =
        even.into_iter().chain(odd).map(|trip| in_order(trip.1)).collect();
    trips[half..].as_flattened_mut().iter_mut().for_each(|message| message.tag = SECOND_THREAD_TAG);
    let responder = (!role.first).then(|| Responder::new(comm, trips.split_off(half)));
    let (is_early, ways) =
        (context.world.has_spare_core(), if role.first { [OUT, IN] } else { [IN, OUT] });
    Box::new(move || {
        responder.iter().filter(|_| is_early).for_each(Responder::start);
        for trip in &trips {
            ways.iter().zip(trip).for_each(|(&way, message)| blocking(comm, way, message));
        }
        responder.iter().filter(|_| !is_early).for_each(Responder::start);
        responder.iter().for_each(Responder::wait);
    })
}
