//! What can be measured. Every workload is collective, verifies itself before and after its
//! timing, and gives all ranks the same answer.

mod collective;
mod halo;
mod jacobi;
mod p2p;
mod payload;
pub mod spawn;
mod verifier;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use halobench_model::protocol::{Awareness, Failure, Measurement};
use halobench_model::{Backend, Case, Decomposition, HaloPlan, Key, Method, Route, Workload};

use crate::application::ApplicationMemory;
use crate::field::Field;
use crate::methods::{Recipe, Setup, field_memory};
use crate::port::Port;
use crate::space::{Memory, Space};
use crate::world::World;
use crate::{capacity, disturbance, port};

/// What holds for all cases of a launch.
pub struct Options {
    pub awareness: BTreeMap<Backend, Awareness>,
    pub print_field: bool,
    /// Whether spawned ranks may outnumber a node's cores.
    pub oversubscribe: bool,
    /// When the runner gives up on a case.
    pub timeout: Option<Duration>,
}

/// A legal case that fits in memory, and what it runs on.
struct Bench<'a> {
    world: &'a World,
    case: &'a Case,
    options: &'a Options,
    space: Rc<dyn Space>,
    memory: ApplicationMemory,
    route: Route,
}

pub fn run(world: &World, case: &Case, options: &Options) -> Result<Measurement, Failure> {
    if let Some(obstacle) = case.obstacle() {
        return Err(Failure::skipped(obstacle));
    }
    let granted = world.threads_granted;
    let too_low = || format!("MPI granted the thread level {granted}, not {}", case.threads);
    world.or_skip(if granted < case.threads { Err(too_low()) } else { Ok(()) })?;
    let space = world.space(case.backend)?;
    let route = port::route_of(case, &options.awareness)?;
    capacity::check(world, case)?;

    let measure = match case.workload {
        Workload::Halo => halo::measure,
        Workload::Jacobi => jacobi::measure,
        Workload::Collective => collective::measure,
        Workload::P2p => p2p::measure,
        Workload::Spawn => spawn::measure,
    };
    let memory = ApplicationMemory::new(&space, case.pages);
    let bench = Bench { world, case, options, space, memory, route };
    let gpu_before = disturbance::of_gpu(world, case.backend);
    let mut measurement = measure(&bench)?;
    measurement.disturbances.extend(disturbance::of_gpu(world, case.backend).or(gpu_before));
    if case.uses(Key::Pages) {
        measurement.pages_granted = Some(bench.memory.granted(world)?.into());
    }
    if !case.workload.has_field() {
        measurement.chosen = measurement.chosen.or(bench.chosen_route());
    }
    Ok(measurement)
}

impl Bench<'_> {
    /// Collective. This rank's array of `case`, which may be another size of this bench's case.
    fn field(&self, case: &Case) -> Result<Field, Failure> {
        let plan = HaloPlan::of(&Decomposition::of(case), case.axis, self.world.comm.rank());
        let memory = field_memory(self.world, &plan, case.method, self.space.is_gpu());
        let buffer = self.memory.allocate(Field::bytes(&plan, case.dtype), memory);
        let buffer = self.world.or_skip(buffer)?;
        Ok(Field { space: Rc::clone(&self.space), plan, dtype: case.dtype, buffer })
    }

    fn message_buffer(&self, bytes: usize) -> Result<Port, String> {
        Port::around(&self.space, self.memory.allocate(bytes, Memory::Private)?, self.route)
    }

    fn setup<'a>(&'a self, field: &'a Field) -> Setup<'a> {
        Setup { world: self.world, field, route: self.route }
    }

    /// Such as `route=staged`, if the case left its route to halobench.
    fn chosen_route(&self) -> Option<String> {
        let is_open = self.case.uses(Key::Route) && self.case.route == Route::Auto;
        is_open.then(|| format!("route={}", self.route))
    }

    /// Collective. Adds what only the running job knows about an exchange.
    fn describe_exchange(&self, field: &Field, recipe: Recipe, measurement: &mut Measurement) {
        let (method, links) = (self.case.method, field.plan.links.iter());
        let offnode =
            links.filter(|link| method != Method::Copy && !self.world.shares_node(link.peer));
        measurement.offnode_faces = Some(self.world.comm.max(offnode.count() as f64) as u32);
        let used = recipe.used(self.setup(field));
        let techniques = matches!(method, Method::Auto | Method::Direct).then(|| used.to_string());
        let choices = [techniques, self.chosen_route().filter(|_| used.sends_messages())];
        let chosen = Vec::from_iter(choices.into_iter().flatten()).join(" ");
        measurement.chosen = Some(chosen).filter(|chosen| !chosen.is_empty());
    }
}

/// Spreads the bits of a number, so that neighbouring inputs give unrelated outputs.
fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 31)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let number = (number ^ (number >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    number ^ (number >> 32)
}
