//! Lists the techniques for moving faces, and builds one exchange from a [`TechniquePlan`], which
//! assigns a technique to each axis.

use std::fmt;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::{
    Exchange, Setup, datatype, direct_write, local, nccl, packed, partitioned, ring, shift, shmem,
};
use crate::memory::CopyMode;

/// One way to move faces. A method, which the user chooses, stands for one or more techniques:
/// `direct` uses `Ring` and `DirectWrite`, and `auto` picks techniques by timing them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    Datatype,
    Packed,
    Persistent,
    Neighbor,
    Put,
    Partitioned,
    Shift,
    Nccl,
    Shmem,
    Ring,
    DirectWrite,
    DirectStream,
    Copy,
    StreamedCopy,
}

type Build = fn(Setup, &[Link]) -> Result<Box<dyn Exchange>, Failure>;

/// Each technique with its name and its builder, in the same order as the enum. The parts of an
/// exchange also start in this order: messages go first, so that they travel while the copies are
/// made.
const TECHNIQUES: [(Technique, &str, Build); 14] = [
    (Technique::Datatype, "datatype", datatype::build),
    (Technique::Packed, "packed", packed::nonblocking),
    (Technique::Persistent, "persistent", packed::persistent),
    (Technique::Neighbor, "neighbor", packed::neighborhood),
    (Technique::Put, "put", packed::puts),
    (Technique::Partitioned, "partitioned", partitioned::build),
    (Technique::Shift, "shift", shift::build),
    (Technique::Nccl, "nccl", nccl::build),
    (Technique::Shmem, "shmem", shmem::build),
    (Technique::Ring, "direct-ring", ring::build),
    (Technique::DirectWrite, "direct", direct_write::cached),
    (Technique::DirectStream, "direct-stream", direct_write::streamed),
    (Technique::Copy, "copy", |setup, links| local::build(setup, links, CopyMode::Rising)),
    (Technique::StreamedCopy, "copy-stream", |setup, links| {
        local::build(setup, links, CopyMode::Streaming)
    }),
];

/// The technique for each of the axes x, y and z, or `None` if no rank has a face on that axis. An
/// edge or a corner belongs to its leading axis, the first along which it is offset: the +y+z edge
/// uses the technique of y.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TechniquePlan(pub(super) [Option<Technique>; 3]);

impl TechniquePlan {
    /// The technique that really moves `link`, which may differ from the planned one. A face that
    /// wraps onto its own rank becomes a plain copy, unless the plan is `Datatype` or itself a
    /// copy. A face for another node cannot be written directly, and is packed instead.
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

    /// Builds the exchange, with one part for each technique that any rank uses. All ranks must
    /// call this.
    pub fn build(&self, setup: Setup) -> Result<Box<dyn Exchange>, Failure> {
        let (world, plan) = (setup.world, &setup.field.plan);
        let anywhere = |links: &[Link]| world.comm.any(!links.is_empty());
        // These techniques also handle the faces that wrap onto this rank, so each builds the whole exchange.
        for whole in [Technique::Shift, Technique::Nccl, Technique::Shmem] {
            if self.0.contains(&Some(whole)) {
                return TECHNIQUES[whole as usize].2(setup, &plan.links);
            }
        }
        let mut groups: [Vec<Link>; TECHNIQUES.len()] = Default::default();
        let mut wraps = Vec::new();
        for link in &plan.links {
            let is_copy_method = self.0[link.direction.leading_axis()] == Some(Technique::Copy);
            match self.technique_of(setup, link) {
                None => {}
                Some(Technique::Copy) if !is_copy_method => wraps.push(*link),
                Some(technique) => groups[technique as usize].push(*link),
            }
        }
        // Faces that wrap onto this rank join the first part that makes copies of its own (any but
        // `Datatype`), so that on a GPU they need no extra kernel.
        let used = groups.each_ref().map(|links| anywhere(links));
        let wrap_group = (Technique::Packed as usize..used.len()).find(|&index| used[index]);
        groups[wrap_group.unwrap_or(Technique::Copy as usize)].extend(wraps);

        let mut parts = Vec::new();
        for (technique, _, build) in TECHNIQUES {
            let links = &groups[technique as usize];
            if anywhere(links) {
                parts.push(build(setup, links)?);
            }
        }
        Ok(Box::new(parts))
    }

    /// Finds the techniques that move at least one face on any rank. All ranks must call this.
    pub fn used(&self, setup: Setup) -> UsedTechniques {
        let mut own = [[0.0; TECHNIQUES.len()]; 3];
        for link in &setup.field.plan.links {
            if let Some(technique) = self.technique_of(setup, link) {
                own[link.direction.leading_axis()][technique as usize] = 1.0;
            }
        }
        let anywhere = setup.world.comm.maxima(own.concat());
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
    /// Whether any face goes through MPI. The case's `route` matters only then.
    pub fn sends_messages(&self) -> bool {
        use Technique::*;
        self.0.iter().flatten().any(|technique| match technique {
            Datatype | Packed | Persistent | Neighbor | Put | Partitioned | Shift => true,
            Nccl | Shmem | Ring | DirectWrite | DirectStream | Copy | StreamedCopy => false,
        })
    }
}

/// Formats as, for example, `x=copy y=direct z=packed+direct`. There z has two techniques because
/// some of its neighbours are on other nodes.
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        for (index, (technique, ..)) in super::TECHNIQUES.into_iter().enumerate() {
            assert_eq!(technique as usize, index);
        }
    }
}
