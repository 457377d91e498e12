//! The `p2p` workload: latency and bandwidth between the first and the last rank. A sample is the
//! time of one message.

use halobench_model::Op;
use halobench_model::protocol::{Failure, Measured};

use super::context::CaseContext;
use super::pair::{Pair, PairBuffers, messages_in};
use crate::measure::Timed;

/// Messages in flight at once in a bandwidth test.
const WINDOW: usize = 64;
/// With messages up to this size, a latency batch needs many round trips to outweigh the cost of
/// reading the clock and the skew with which ranks leave the barrier.
const SMALL_BYTES: u64 = 8192;

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let CaseContext { world, case, .. } = *context;
    let (rank, last) = (world.comm.rank(), world.comm.size() - 1);
    let batch = match case.op {
        Op::Latency if case.size.first() <= SMALL_BYTES => 64,
        Op::Latency => 8,
        _ => WINDOW,
    };
    let buffers = world
        .or_skip((rank == 0 || rank == last).then(|| PairBuffers::new(context)).transpose())?;
    let mut pair = buffers
        .as_ref()
        .map(|buffers| buffers.connect(&world.comm, case.op, last - rank, rank == 0, batch));
    let check = |pair: &mut Option<Pair>, epoch, when: &str| {
        let outcome = pair.as_mut().map_or(Ok(()), |pair| pair.check(&*context.space, epoch));
        world.agree(outcome.map_err(|fault| Failure::wrong(format!("{when}, {fault}"))))
    };
    check(&mut pair, 1, "before the timing")?;
    let mut measured = context.measure(&mut || pair.iter_mut().for_each(Pair::run));
    check(&mut pair, 2, "after the timing")?;

    measured.own_time_us = measured.own_time_us.filter(|_| pair.is_some());
    let times = measured.samples_us.iter_mut().chain(&mut measured.own_time_us);
    times.for_each(|time| *time /= messages_in(case.op, batch));
    Ok(measured)
}
