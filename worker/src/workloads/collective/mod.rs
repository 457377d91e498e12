//! The `collective` workload: the time of one collective operation, and for one that does not block,
//! how much of that time a computation can hide.

mod algorithm;
mod instance;
mod layout;
mod neighbors;
mod operations;
mod reduction;

use std::thread;
use std::time::{Duration, Instant};

use algorithm::ForcedAlgorithm;
use halobench_model::protocol::{Failure, Measured};
use halobench_model::{BUSBW_GBPS, Counts, Enqueue, Flow, Key, Measurement, median};
use instance::Instance;
use layout::bus_bytes;

use super::context::CaseContext;
use super::verified::{Call, Verifiable, Verified, measure_queued, verify};
use crate::measure::{Budget, Timed};
use crate::memory::MallocState;
use crate::transport::mpi::Form;

/// The most elements of a message in the check of uneven counts.
const UNEVEN_CHECK_COUNT: usize = 100;

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let (case, comm) = (context.case, &context.world.comm);
    let (flow, count) =
        (case.op.flow().expect("a collective"), case.size.first() as usize / case.dtype.bytes());
    let (algorithm, mut malloc) = (ForcedAlgorithm::new(context)?, MallocState::initial());
    let mut instance = Instance::new(context, &algorithm, (count, case.counts))?;
    let largest = comm.max(instance.largest_buffer_bytes() as f64);
    malloc.as_after_freeing(largest as usize);
    verify(context, &mut instance, Call::First)?;
    for _ in 1..instance.checks_needed() {
        verify(context, &mut instance, Call::BeforeTiming)?;
    }
    if flow == Flow::Nothing {
        check_barrier(context, &mut instance, 0)?;
    }
    malloc.fill_gaps();
    let mut verified = Verified::new(context, instance);
    let mut measured = match case.enqueue {
        Enqueue::Single => context.measure(&mut verified),
        _ => {
            let step = verified.operation.queued();
            measure_queued(context, &mut verified.operation, step)?
        }
    };
    if verified.operation.form != Form::Blocking {
        measured.measurements.extend(overlap(context, &mut verified, measured.time_us()));
    }
    let mut instance = verified.finish(context)?;
    if flow == Flow::Nothing {
        return check_barrier(context, &mut instance, comm.size() - 1).map(|()| measured);
    }
    // Check uneven counts too: with equal ones, a library that used the first count for every rank would
    // pass. A forced algorithm is exempt, because it need not support uneven counts.
    if case.uses(Key::Counts) && case.counts == Counts::Equal && context.switch.is_none() {
        let mut uneven =
            Instance::new(context, &algorithm, (count.min(UNEVEN_CHECK_COUNT), Counts::Uneven))?;
        verify(context, &mut uneven, Call::WithUnevenCounts)?;
    }
    if comm.size() > 1 {
        let rate = bus_bytes(flow, comm.size(), largest) / measured.time_us() / 1e3;
        measured.measurements.push(Measurement::new(BUSBW_GBPS, rate, "GB/s"));
    }
    Ok(measured)
}

/// Measures overlap as OSU does. Between the start and the wait, each rank computes without calling MPI for
/// as long as the operation takes alone. Any time beyond the computation is communication that was not
/// hidden.
fn overlap(
    context: &CaseContext,
    verified: &mut Verified<Instance>,
    alone_us: f64,
) -> [Measurement; 3] {
    let (comm, mut times) = (&context.world.comm, [Vec::new(), Vec::new()]);
    Budget::AUXILIARY.spend(comm, || {
        let mut compute_us = 0.0;
        let mut compute = || {
            let start = Instant::now();
            while compute_us < alone_us {
                if comm.is_oversubscribed {
                    thread::yield_now();
                }
                compute_us = start.elapsed().as_nanos() as f64 / 1e3;
            }
        };
        verified.prepare();
        let sample = context.timer.once(&mut || verified.operation.run_around(&mut compute));
        verified.check();
        times[0].push(sample.slowest_us);
        times[1].push(compute_us);
        true
    });
    let [overall_us, compute_us] = times.map(|own| median(&comm.maxima(own)));
    let hidden = (1.0 - (overall_us - compute_us) / alone_us).clamp(0.0, 1.0);
    [
        Measurement::new("overall_us", overall_us, "us"),
        Measurement::new("compute_us", compute_us, "us"),
        Measurement::new("overlap_percent", 100.0 * hidden, "%"),
    ]
}

/// Checks that no rank leaves a barrier while rank `late` is still sleeping before it.
///
/// The check must not rest on estimated clocks, so each rank starts its own timer and then enters a reduction. Rank `late`
/// begins to sleep only after that reduction, by when every timer is running. A correct barrier
/// therefore ends at least `DELAY` after each timer's start.
fn check_barrier(
    context: &CaseContext,
    barrier: &mut Instance,
    late: usize,
) -> Result<(), Failure> {
    const DELAY: Duration = Duration::from_millis(10);
    let (comm, start) = (&context.world.comm, Instant::now());
    comm.sum(0.0);
    if comm.rank() == late {
        thread::sleep(DELAY);
    }
    barrier.run();
    let early = || {
        Failure::wrong(format!("rank {} left a barrier before rank {late} entered it", comm.rank()))
    };
    context.world.agree(if start.elapsed() < DELAY.mul_f64(0.9) { Err(early()) } else { Ok(()) })
}
