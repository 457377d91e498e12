//! Which technique moves the faces of each axis, and how those become one exchange.

use std::fmt;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::{Exchange, Setup, datatype, direct_write, local, packed, ring};
use crate::memory::CopyMode;

/// One way to move faces. `direct` uses two of them, and `auto` may use all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    Datatype,
    Packed,
    Persistent,
    Neighbor,
    Put,
    Ring,
    DirectWrite,
    DirectStream,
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
    (Technique::DirectWrite, "direct", direct_write::cached),
    (Technique::DirectStream, "direct-stream", direct_write::streamed),
    (Technique::Copy, "copy", |setup, links| local::build(setup, links, CopyMode::Plain)),
    (Technique::StreamedCopy, "copy-stream", |setup, links| {
        local::build(setup, links, CopyMode::Streaming)
    }),
];

/// The technique for the faces that each axis leads; none where no rank has such a face.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TechniquePlan(pub(super) [Option<Technique>; 3]);

impl TechniquePlan {
    /// The technique that really moves `link`. A face that wraps onto its own rank is a plain copy,
    /// and one for another node cannot be written directly.
    fn technique_of(&self, Setup { world, field, .. }: Setup, link: &Link) -> Option<Technique> {
        Some(match self.0[link.direction.leading_axis()]? {
            whole @ (Technique::Datatype | Technique::Copy | Technique::StreamedCopy) => whole,
            _ if link.peer == field.plan.rank => Technique::Copy,
            Technique::Ring | Technique::DirectWrite | Technique::DirectStream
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
            let all = TECHNIQUES.iter().map(|entry| entry.0);
            all.filter(|&technique| flags[technique as usize] > 0.0).collect()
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
