//! What a case sends in one exchange, worked out without visiting every rank.

use serde::{Deserialize, Serialize};

use crate::{Case, Decomposition, HaloPlan, Method, Op, Workload};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// What the busiest rank sends to other ranks.
    pub send_bytes: u64,
    /// What the least busy rank sends to other ranks.
    pub send_bytes_min: u64,
    /// The most faces that a rank sends to other ranks; none without a field.
    pub remote_faces: Option<u32>,
    /// The most faces that wrap onto their own rank.
    pub self_faces: Option<u32>,
}

impl Traffic {
    /// The traffic of a legal case. There is none where the bytes depend on MPI's algorithm.
    pub fn of(case: &Case) -> Option<Self> {
        let (bytes, others) = (case.size.first(), case.ranks.get() as u64 - 1);
        let uniform =
            |send_bytes| Self { send_bytes, send_bytes_min: send_bytes, ..Self::default() };
        match (case.workload, case.op) {
            (Workload::Halo | Workload::Jacobi, _) => Some(Self::of_field(case)),
            (Workload::P2p, _) => Some(uniform(bytes)),
            (Workload::Collective, Op::SendrecvReplace) => Some(uniform(bytes * others.min(1))),
            (Workload::Collective, Op::Alltoall) => Some(uniform(bytes.saturating_mul(others))),
            _ => None,
        }
    }

    fn of_field(case: &Case) -> Self {
        let decomposition = Decomposition::of(case);
        let mut traffic = Self { send_bytes_min: u64::MAX, ..Self::default() };
        for rank in representative_ranks(&decomposition) {
            let plan = HaloPlan::of(&decomposition, case.axis, rank);
            let remote = || plan.remote_links().filter(|_| case.method != Method::Copy);
            let cells: usize = remote().map(|link| link.send.volume()).sum();
            let bytes = (cells * case.dtype.bytes()) as u64;
            let faces = remote().count() as u32;
            traffic.send_bytes = traffic.send_bytes.max(bytes);
            traffic.send_bytes_min = traffic.send_bytes_min.min(bytes);
            traffic.remote_faces = traffic.remote_faces.max(Some(faces));
            traffic.self_faces = traffic.self_faces.max(Some(plan.links.len() as u32 - faces));
        }
        traffic
    }
}

/// One rank of each kind. Along an axis, blocks differ only in being first, last, or large.
fn representative_ranks(decomposition: &Decomposition) -> Vec<usize> {
    let [xs, ys, zs] = decomposition.grid.0.map(|ranks| {
        let mut positions = vec![0, 1.min(ranks - 1), ranks.saturating_sub(2), ranks - 1];
        positions.sort_unstable();
        positions.dedup();
        positions
    });
    let mut ranks = Vec::new();
    for &z in &zs {
        for &y in &ys {
            ranks.extend(xs.iter().map(|&x| decomposition.grid.rank_at([x, y, z])));
        }
    }
    ranks
}

/// Whether a `p2p` operation moves data in one direction at a time, so that it has no duplex rate.
/// `op` is text because imported logs bring operations of their own, such as IMB's `exchange`.
pub fn is_one_way(op: &str) -> bool {
    let op = op.strip_prefix("multi_").unwrap_or(op);
    let two_way = ["bibandwidth", "biband", "pingping", "sendrecv", "exchange"];
    !two_way.contains(&op) && !op.contains("bi_directional")
}
