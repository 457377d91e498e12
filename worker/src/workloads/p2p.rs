//! The `p2p` workload: latency and bandwidth between two ranks, or in many pairs at once. A sample is
//! the time of one message.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Dtype, Means, Measurement, Op};

use super::context::CaseContext;
use super::one_sided;
use super::pair::{PairBuffers, Role, messages_in};
use super::verified::{Call, Verified, verify};
use crate::memory::{Host, Memory, MemorySpace};
use crate::transport::mpi::{Items, Message, Partitioned, PartitionedCalls};

/// Open MPI 5 duplicates `MPI_COMM_WORLD` for a process's first partitioned message, and so would wait
/// for ever for a rank that sends none.
fn send_partitions_to_self(context: &CaseContext, calls: PartitionedCalls) -> Result<(), Failure> {
    let comm = &context.world.comm;
    let memory = context.world.or_skip(Host.allocate(2, Memory::Private))?;
    let message = |offset| {
        vec![Message {
            items: Items::dense(&memory.slice(offset, 1), Dtype::U8),
            peer: comm.rank(),
            tag: 0,
        }]
    };
    let mut own = Partitioned::new(comm, calls, [0, 1].map(message), 1);
    own.start();
    own.mark_ready(&[1]);
    own.wait();
    Ok(())
}

/// Returns the times of whole batches, and the number of messages to divide each time by.
fn two_sided(context: &CaseContext) -> Result<(Measured, f64), Failure> {
    let CaseContext { world, case, .. } = *context;
    let (op, rank, batch) = (case.op, world.comm.rank(), case.p2p_batch());
    if op.means() == Some(Means::Partitions) {
        let calls = world.or_skip(PartitionedCalls::find())?;
        if case.ranks.get() > 2 {
            send_partitions_to_self(context, calls)?;
        }
    }
    let role = case.p2p_peer(rank).map(|peer| Role { op, peer, first: rank < peer, batch });
    let buffers =
        world.or_skip(role.map(|role| PairBuffers::for_role(context, role)).transpose())?;
    let pair = |batch| {
        buffers
            .as_ref()
            .zip(role)
            .map(|(buffers, role)| buffers.connect(context, Role { batch, ..role }))
    };
    verify(context, &mut pair(1), Call::First)?;
    let mut pair = pair(batch);
    verify(context, &mut pair, Call::BeforeTiming)?;
    let mut verified = Verified::new(context, pair);
    let measured = context.measure(&mut verified);
    verified.finish(context)?;
    Ok((measured, messages_in(op, batch)))
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let case = context.case;
    let (mut measured, messages) = match case.op.point_to_point() {
        Some((traversal, Means::OneSided(access))) => {
            one_sided::measure(context, traversal, access)
        }
        _ => two_sided(context),
    }?;
    measured.own_time_us.take_if(|_| case.is_idle(context.world.comm.rank()));
    let times = measured.samples_us.iter_mut().chain(&mut measured.own_time_us);
    times.for_each(|time| *time /= messages);
    // Without a spare core, a rank's two threads must wait for each other, so that wait is not a disturbance.
    if case.op == Op::ThreadedLatency && context.world.comm.any(!context.world.has_spare_core()) {
        measured.core_wait_share = 0.0;
    }
    if case.op == Op::MultiBandwidth {
        let rate = (case.ranks.get() / 2) as f64 * 1e6 / measured.time_us();
        measured.measurements.push(Measurement::new("messages_per_s", rate, "1/s"));
    }
    Ok(measured)
}
