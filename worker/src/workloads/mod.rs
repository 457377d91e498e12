//! The workloads that the worker can measure. All ranks run a workload together. It verifies its
//! results before and after the timing, and gives every rank the same outcome.

mod application;
mod collective;
mod context;
mod halo;
mod jacobi;
mod links;
mod mismatch;
mod one_sided;
mod p2p;
mod pair;
mod pattern;
mod payload;
mod queue;
pub mod spawn;
mod startup;
mod verified;
mod verifier;

use application::ApplicationMemory;
use context::CaseContext;
pub use context::{Options, sample_start};
use halobench_model::protocol::{Failure, Measured, SampleStart, Switch};
use halobench_model::{Case, Key, Workload, unavailable};

use crate::measure::{Carrier, Timer, disturbance, gather_rank_times};
use crate::memory::route_of;
use crate::ranks::{World, capacity};

/// Measures and verifies one case, or says why it was skipped or failed. All ranks must call this.
pub fn run(
    world: &World,
    case: &Case,
    switch: Option<&Switch>,
    options: &Options,
) -> Result<Measured, Failure> {
    if let Some(why_invalid) = case.why_invalid() {
        return Err(Failure::skipped(why_invalid));
    }
    let granted = world.threads_granted;
    let too_low = || unavailable!("MPI granted the thread level {granted}, not {}", case.threads);
    world.or_skip(if granted < case.threads { Err(too_low()) } else { Ok(()) })?;
    let space = world.space(case.backend)?;
    let route = route_of(case, &options.awareness)?;
    world.start_library(case)?;
    capacity::check(world, case)?;

    let measure = match case.workload {
        Workload::Halo => halo::measure,
        Workload::Jacobi => jacobi::measure,
        Workload::Collective => collective::measure,
        Workload::P2p => p2p::measure,
        Workload::Pattern => pattern::measure,
        Workload::Links => links::measure,
        Workload::Startup => startup::measure,
        Workload::Spawn => spawn::measure,
        Workload::Program => unreachable!("the runner launches a user's program itself"),
    };
    let memory = ApplicationMemory::new(&space, case.pages);
    let is_agreed = sample_start(case, true) == Some(SampleStart::AgreedTime);
    let timer = Timer::new(&world.comm, options.agreed_start.as_ref().filter(|_| is_agreed));
    let context = CaseContext {
        world,
        case,
        switch,
        options,
        timer,
        carrier: Carrier::default(),
        space,
        memory,
        route,
    };
    let gpu_before = disturbance::of_gpu(world, case.backend);
    let mut measured = measure(&context)?;
    measured.transport = context.carrier.transport(world, case, &options.patterns);
    measured.first_us = measured.first_us.max(context.timer.first_us());
    measured.disturbances.extend(disturbance::of_gpu(world, case.backend).or(gpu_before));
    measured.measurements.extend(gather_rank_times(world, measured.own_time_us));
    if case.uses(Key::Pages) {
        measured.pages_granted = Some(context.memory.granted(world)?.into());
    }
    if !case.workload.has_field() {
        measured.chosen = measured.chosen.or(context.chosen_route());
    }
    measured.chosen = measured.chosen.or(context.nccl_transports());
    Ok(measured)
}
