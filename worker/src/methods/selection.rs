//! Which techniques a `method` stands for.

use halobench_model::protocol::Failure;
use halobench_model::{HaloPlan, Link, Method};

use super::techniques::Technique;
use super::{Setup, TechniquePlan, auto};
use crate::memory::Memory;
use crate::ranks::World;

/// Up to this many rows, a GPU writes an x face faster straight than through the ring, which
/// costs a second kernel. Beyond it, scattered writes through an IPC mapping become very slow.
const GPU_STRAIGHT_ROWS: usize = 1 << 17;

/// The memory that a field needs for `method`. Shared memory gets huge pages on fewer systems,
/// so a host field is shared only if a neighbour may write into it.
pub fn field_memory(world: &World, plan: &HaloPlan, method: Method, on_gpu: bool) -> Memory {
    let written =
        |link: &Link| world.shares_node(link.peer) && (on_gpu || link.direction.leading_axis() > 0);
    match matches!(method, Method::Direct | Method::Auto) && plan.remote_links().any(written) {
        true => Memory::Shared,
        false => Memory::Private,
    }
}

impl TechniquePlan {
    /// Collective. `prepare` runs before each exchange of a trial, as it will before each timed one.
    pub fn of(setup: Setup, method: Method, prepare: &mut dyn FnMut()) -> Result<Self, Failure> {
        let plan = &setup.field.plan;
        let [_, ny, nz] = plan.decomposition.block(0).cells;
        let thin = !setup.field.space.is_gpu() || ny * nz > GPU_STRAIGHT_ROWS;
        let technique = |axis| match method {
            Method::Datatype => Technique::Datatype,
            Method::Packed | Method::Auto => Technique::Packed,
            Method::Persistent => Technique::Persistent,
            Method::Neighbor => Technique::Neighbor,
            Method::Put => Technique::Put,
            Method::Direct if axis == 0 && thin => Technique::Ring,
            Method::Direct => Technique::DirectWrite,
            Method::Copy => Technique::Copy,
        };
        let led = |axis| plan.links.iter().any(|link| link.direction.leading_axis() == axis);
        let technique_plan =
            Self([0, 1, 2].map(|axis| setup.world.comm.any(led(axis)).then(|| technique(axis))));
        match method {
            // A floor that another method could undercut would be none.
            Method::Auto | Method::Copy => auto::fastest(setup, technique_plan, prepare),
            _ => Ok(technique_plan),
        }
    }
}
