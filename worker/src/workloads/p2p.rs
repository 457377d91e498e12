//! The `p2p` workload: latency and bandwidth between the first and the last rank. A sample is the
//! time of one message.

use halobench_model::protocol::{Failure, Measured};

use super::context::CaseContext;
use super::pair::{PairBuffers, Role, messages_in};
use super::verified::{Call, Verified, verify};

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let CaseContext { world, case, .. } = *context;
    let (rank, last) = (world.comm.rank(), world.comm.size() - 1);
    let role = Role { op: case.op, peer: last - rank, first: rank == 0, batch: case.p2p_batch() };
    let buffers = (!case.is_idle(rank)).then(|| PairBuffers::for_role(context, role));
    let buffers = world.or_skip(buffers.transpose())?;
    let pair = |role| buffers.as_ref().map(|buffers| buffers.connect(context, role));

    verify(context, &mut pair(Role { batch: 1, ..role }), Call::First)?;
    let mut pair = pair(role);
    verify(context, &mut pair, Call::BeforeTiming)?;
    let mut verified = Verified::new(context, pair);
    let mut measured = context.measure(&mut verified);
    verified.finish(context)?;

    measured.own_time_us = measured.own_time_us.filter(|_| buffers.is_some());
    let times = measured.samples_us.iter_mut().chain(&mut measured.own_time_us);
    times.for_each(|time| *time /= messages_in(case.op, role.batch));
    Ok(measured)
}
