//! Translates a case's `method` into a technique for each axis, and into the kind of memory that
//! its field needs.

use halobench_model::protocol::Failure;
use halobench_model::{HaloPlan, Link, Method};

use super::techniques::Technique;
use super::{Setup, TechniquePlan, auto};
use crate::memory::Memory;
use crate::ranks::World;
use crate::transport::mpi::PartitionedCalls;

/// Up to this many rows, a GPU is faster writing an x face directly into the neighbour's ghosts
/// than using the ring, which costs a second kernel. With more rows, scattered writes through an
/// IPC mapping become very slow.
const GPU_DIRECT_WRITE_ROWS: usize = 1 << 17;

/// The kind of memory that a field needs for `method`. Fewer systems grant huge pages to shared
/// memory than to private memory, so a field is shared only if a neighbour may write into it.
pub fn field_memory(world: &World, plan: &HaloPlan, method: Method, on_gpu: bool) -> Memory {
    let written =
        |link: &Link| world.shares_node(link.peer) && (on_gpu || link.direction.leading_axis() > 0);
    match matches!(method, Method::Direct | Method::Auto) && plan.remote_links().any(written) {
        true => Memory::Shared,
        false => Memory::Private,
    }
}

impl TechniquePlan {
    /// Chooses the techniques for `method`. `auto` and `copy` do so by timing trials, and call
    /// `prepare` before each trial exchange, just as it will run before each timed one. All ranks
    /// must call this.
    pub fn of(setup: Setup, method: Method, prepare: &mut dyn FnMut()) -> Result<Self, Failure> {
        if method == Method::Partitioned {
            setup.world.or_skip(PartitionedCalls::find())?;
        }
        let plan = &setup.field.plan;
        let [_, ny, nz] = plan.decomposition.block(0).cells;
        let use_ring = !setup.field.space.is_gpu()
            || ny * nz * setup.field.storage.arrays > GPU_DIRECT_WRITE_ROWS;
        let technique = |axis| match method {
            Method::Datatype => Technique::Datatype,
            Method::Packed | Method::Auto => Technique::Packed,
            Method::Persistent => Technique::Persistent,
            Method::Neighbor => Technique::Neighbor,
            Method::Put => Technique::Put,
            Method::Partitioned => Technique::Partitioned,
            Method::Shift => Technique::Shift,
            Method::Nccl => Technique::Nccl,
            Method::Shmem => Technique::Shmem,
            Method::Mpi => unreachable!("a halo resolves it to its usual method"),
            Method::Direct if axis == 0 && use_ring => Technique::Ring,
            Method::Direct => Technique::DirectWrite,
            Method::Copy => Technique::Copy,
        };
        let has_faces = |axis| plan.links.iter().any(|link| link.direction.leading_axis() == axis);
        let technique_plan = Self(
            [0, 1, 2].map(|axis| setup.world.comm.any(has_faces(axis)).then(|| technique(axis))),
        );
        match method {
            // `copy` is meant as a lower bound on the time of every method, so it too must use the
            // fastest of its techniques.
            Method::Auto | Method::Copy => auto::fastest(setup, technique_plan, prepare),
            _ => Ok(technique_plan),
        }
    }
}
