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

use crate::field::Field;
use crate::methods::{Recipe, Setup, field_memory};
use crate::space::Space;
use crate::world::World;
use crate::{capacity, port};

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
    let mut measurement = measure(&Bench { world, case, options, space, route })?;
    if case.uses(Key::Route) && case.route == Route::Auto {
        let choices = measurement.chosen.into_iter().chain([format!("route={route}")]);
        measurement.chosen = Some(choices.collect::<Vec<_>>().join(" "));
    }
    Ok(measurement)
}

impl Bench<'_> {
    /// Collective. This rank's array of `case`, which may be another size of this bench's case.
    fn field(&self, case: &Case) -> Result<Field, Failure> {
        let plan = HaloPlan::of(&Decomposition::of(case), case.axis, self.world.comm.rank());
        let memory = field_memory(self.world, &plan, case.method, self.space.is_gpu());
        self.world.or_skip(Field::new(&self.space, &plan, case.dtype, memory))
    }

    fn setup<'a>(&'a self, field: &'a Field) -> Setup<'a> {
        Setup { world: self.world, field, route: self.route }
    }

    /// Collective. Adds what only the running job knows about an exchange.
    fn describe_exchange(&self, plan: &HaloPlan, recipe: Recipe, measurement: &mut Measurement) {
        let method = self.case.method;
        let offnode = plan
            .links
            .iter()
            .filter(|link| method != Method::Copy && !self.world.shares_node(link.peer));
        measurement.offnode_faces = Some(self.world.comm.max(offnode.count() as f64) as u32);
        measurement.chosen =
            matches!(method, Method::Auto | Method::Direct).then(|| recipe.describe());
    }
}

/// Spreads the bits of a number, so that neighbouring inputs give unrelated outputs.
fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 31)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let number = (number ^ (number >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    number ^ (number >> 32)
}
