//! The communication libraries for GPUs that a case can use in place of MPI.

use serde::{Deserialize, Serialize};

use super::workloads::{Checked, require};
use super::{Case, Placement};
use crate::{Backend, Calls, Means, Method, Op, Workload};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[strum(serialize_all = "UPPERCASE")]
pub enum GpuLibrary {
    Nccl,
    Rccl,
    Nvshmem,
}

impl GpuLibrary {
    pub const ALL: [Self; 3] = [Self::Nccl, Self::Rccl, Self::Nvshmem];

    pub const UNEVEN_NODES: &str =
        "NVSHMEM needs as many ranks on every node; give `nodes` and `ranks_per_node`";

    pub fn backend(self) -> Backend {
        if self == Self::Rccl { Backend::Hip } else { Backend::Cuda }
    }
}

impl Case {
    /// The library that moves this case's data, unless MPI or halobench itself does.
    pub fn gpu_library(&self) -> Option<GpuLibrary> {
        let library = match (self.method, self.backend) {
            (Method::Nccl, Backend::Hip) => GpuLibrary::Rccl,
            (Method::Nccl, _) => GpuLibrary::Nccl,
            (Method::Shmem, _) => GpuLibrary::Nvshmem,
            _ => return None,
        };
        Some(library)
    }
}

pub(super) fn check_gpu_library(case: &Case) -> Checked {
    let (method, op) = (case.method, case.op);
    if method == Method::Shmem {
        require!(case.workload.has_field(), "`shmem` is a method of halo and jacobi only");
        require!(
            case.backend != Backend::Hip,
            "`shmem` under hip would be rocSHMEM, which needs an AMD toolchain and is not supported"
        );
        let Placement { ranks, per_node, .. } = case.placement();
        require!(per_node.is_none_or(|each| ranks % each == 0), "{}", GpuLibrary::UNEVEN_NODES);
    }
    if method == Method::Nccl && case.workload == Workload::Collective {
        require!(
            matches!(op, Op::Allreduce | Op::Bcast | Op::Alltoall),
            "NCCL has no `{op}`; its collectives here are allreduce, bcast and alltoall"
        );
    }
    if method == Method::Nccl && case.workload == Workload::P2p {
        let is_plain = matches!(op.means(), Some(Means::Messages | Means::ManyPairs));
        require!(is_plain, "NCCL has no `{op}`");
    }
    require!(
        method != Method::Nccl || case.calls == Calls::Plain,
        "NCCL has no persistent requests"
    );
    require!(
        case.gpu_library().is_none() || case.backend != Backend::Host,
        "`{method}` moves GPU memory, so it needs a GPU backend such as `backend: cuda`"
    );
    Ok(())
}
