//! Which technique moves the faces of each axis, and how those become one exchange.

use std::fmt;

use halobench_model::protocol::Failure;
use halobench_model::{HaloPlan, Link, Method};

use super::{Exchange, Setup, auto, datatype, local, packed, ring, straight};
use crate::copy::Manner;
use crate::space::Memory;
use crate::world::World;

/// One way to move faces. `direct` uses two of them, and `auto` may use all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    Datatype,
    Packed,
    Persistent,
    Neighbor,
    Put,
    Ring,
    Straight,
    Streamed,
    Copy,
    StreamedCopy,
}

type Build = fn(Setup, &[Link]) -> Result<Box<dyn Exchange>, Failure>;

/// In the order in which the parts of an exchange start: messages first, so that they travel
/// while the copies are made.
const TECHNIQUES: [(Technique, &str, Build); 10] = [
    (Technique::Datatype, "datatype", datatype::build),
    (Technique::Packed, "packed", packed::nonblocking),
    (Technique::Persistent, "persistent", packed::persistent),
    (Technique::Neighbor, "neighbor", packed::neighborhood),
    (Technique::Put, "put", packed::puts),
    (Technique::Ring, "direct-ring", ring::build),
    (Technique::Straight, "direct", straight::cached),
    (Technique::Streamed, "direct-stream", straight::streamed),
    (Technique::Copy, "copy", |setup, links| local::build(setup, links, Manner::Plain)),
    (Technique::StreamedCopy, "copy-stream", |setup, links| {
        local::build(setup, links, Manner::Streaming)
    }),
];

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

/// The technique for the faces that each axis leads; none where no rank has such a face.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Recipe(pub(super) [Option<Technique>; 3]);

impl Recipe {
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
            Method::Direct => Technique::Straight,
            Method::Copy => Technique::Copy,
        };
        let led = |axis| plan.links.iter().any(|link| link.direction.leading_axis() == axis);
        let recipe =
            Self([0, 1, 2].map(|axis| setup.world.comm.any(led(axis)).then(|| technique(axis))));
        match method {
            // A floor that another method could undercut would be none.
            Method::Auto | Method::Copy => auto::fastest(setup, recipe, prepare),
            _ => Ok(recipe),
        }
    }

    /// The technique that really moves `link`. A face that wraps onto its own rank is a plain copy,
    /// and one for another node cannot be written directly.
    fn technique_of(&self, Setup { world, field, .. }: Setup, link: &Link) -> Option<Technique> {
        Some(match self.0[link.direction.leading_axis()]? {
            whole @ (Technique::Datatype | Technique::Copy | Technique::StreamedCopy) => whole,
            _ if link.peer == field.plan.rank => Technique::Copy,
            Technique::Ring | Technique::Straight | Technique::Streamed
                if !world.shares_node(link.peer) =>
            {
                Technique::Packed
            }
            technique => technique,
        })
    }

    /// Collective.
    pub fn build(&self, setup: Setup) -> Result<Box<dyn Exchange>, Failure> {
        let (world, plan) = (setup.world, &setup.field.plan);
        let anywhere = |links: &[Link]| world.comm.any(!links.is_empty());
        let mut groups: [Vec<Link>; TECHNIQUES.len()] = Default::default();
        let mut wraps = Vec::new();
        for link in &plan.links {
            let is_floor = self.0[link.direction.leading_axis()] == Some(Technique::Copy);
            match self.technique_of(setup, link) {
                None => {}
                Some(Technique::Copy) if !is_floor => wraps.push(*link),
                Some(technique) => groups[technique as usize].push(*link),
            }
        }
        // Faces that wrap onto this rank ride with the first part that copies: one kernel on a GPU.
        let used = groups.each_ref().map(|links| anywhere(links));
        let carrier = (Technique::Packed as usize..used.len()).find(|&index| used[index]);
        groups[carrier.unwrap_or(Technique::Copy as usize)].extend(wraps);

        let mut parts = Vec::new();
        for (technique, _, build) in TECHNIQUES {
            let links = &groups[technique as usize];
            if anywhere(links) {
                parts.push(build(setup, links)?);
            }
        }
        Ok(Box::new(parts))
    }

    /// Collective. The techniques that move a face on any rank.
    pub fn used(&self, setup: Setup) -> UsedTechniques {
        let mut own = [[0.0; TECHNIQUES.len()]; 3];
        for link in &setup.field.plan.links {
            if let Some(technique) = self.technique_of(setup, link) {
                own[link.direction.leading_axis()][technique as usize] = 1.0;
            }
        }
        let anywhere = setup.world.comm.maxima(own.as_flattened());
        let of_axis = |flags: &[f64]| {
            TECHNIQUES
                .iter()
                .map(|entry| entry.0)
                .filter(|&one| flags[one as usize] > 0.0)
                .collect()
        };
        UsedTechniques(anywhere.chunks(TECHNIQUES.len()).map(of_axis).collect())
    }
}

/// For each axis, the techniques that ran.
pub struct UsedTechniques(Vec<Vec<Technique>>);

impl UsedTechniques {
    /// Whether any face goes through MPI, and so takes a route.
    pub fn sends_messages(&self) -> bool {
        self.0.iter().flatten().any(|&technique| technique as usize <= Technique::Put as usize)
    }
}

/// Such as `x=copy y=direct z=packed+direct`, where some z neighbours are on other nodes.
impl fmt::Display for UsedTechniques {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.0.iter().zip(['x', 'y', 'z']).filter(|(used, _)| !used.is_empty());
        let named = axes.map(|(used, axis)| {
            let names = used.iter().map(|&technique| TECHNIQUES[technique as usize].1);
            format!("{axis}={}", Vec::from_iter(names).join("+"))
        });
        out.write_str(&Vec::from_iter(named).join(" "))
    }
}
