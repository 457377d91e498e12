//! Why a case cannot run on any machine.

use crate::{
    Axis, Case, Decomposition, Dtype, HaloPlan, Key, Method, Op, Problem, Route, Size, Workload,
};

/// MPI counts elements in a signed 32-bit number.
const MAX_COUNT: usize = i32::MAX as usize;
const MAX_ITERS: usize = 1_000_000;

/// Returns the formatted reason unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(format!($($reason)+));
        }
    };
}

impl Case {
    /// The reason that this combination of keys is impossible, if it is.
    pub fn obstacle(&self) -> Option<String> {
        let by_workload = || match self.workload {
            Workload::Halo => self.check_field(),
            Workload::Jacobi => self.check_jacobi().and_then(|()| self.check_field()),
            Workload::Collective | Workload::P2p => self.check_messages(),
            Workload::Spawn => self.check_spawn(),
        };
        let common = self.check_iterations().and_then(|()| self.check_placement());
        common.and_then(|()| by_workload()).err()
    }

    fn check_iterations(&self) -> Result<(), String> {
        require!(
            self.iters.is_none_or(|iters| iters.get() <= MAX_ITERS),
            "every sample is kept, so `iters` is at most {MAX_ITERS}"
        );
        Ok(())
    }

    fn check_placement(&self) -> Result<(), String> {
        let ranks = self.ranks.get();
        let Some(nodes) = self.nodes.map(|nodes| nodes.get()) else {
            return Ok(());
        };
        let each = self.ranks_per_node.map_or(ranks.div_ceil(nodes), |n| n.get());
        require!(
            ranks.div_ceil(each) == nodes,
            "{ranks} ranks, {each} on each node, do not make {nodes} nodes"
        );
        Ok(())
    }

    fn check_field(&self) -> Result<(), String> {
        let (grid, dims, halo) = (self.exact_grid(), self.dims.get(), self.halo.get());
        let (size, ranks) = (self.size, self.ranks);
        require!(
            grid.ranks() == ranks.get(),
            "the grid {grid} has {} ranks, not {ranks}",
            grid.ranks()
        );
        require!(
            matches!(self.dtype, Dtype::F64 | Dtype::F32),
            "a field is f64 or f32, not {}",
            self.dtype
        );
        require!(
            matches!((size, dims), (Size::Plane(_), 2) | (Size::Volume(_), 3)),
            "the size {size} does not have {dims} dimensions"
        );
        require!(
            dims == 3 || (self.axis != Axis::Z && grid.0[2] == 1),
            "a 2D domain has no z axis"
        );
        let decomposition = Decomposition::of(self);
        let smallest = decomposition.block(grid.ranks() - 1).cells;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(dims) {
            let cells = smallest[axis];
            require!(
                cells > 0,
                "the size {size} has fewer cells along {name} than the grid {grid} has ranks"
            );
            require!(
                cells >= halo || self.axis.single().is_some_and(|only| only != axis),
                "the halo ({halo}) is wider than a rank's block ({cells} cells along {name})"
            );
        }
        let padded = decomposition.padded(&decomposition.block(0));
        let volume = padded.into_iter().fold(1, usize::saturating_mul);
        require!(
            volume < 1 << 56 && padded.iter().all(|&edge| edge <= MAX_COUNT),
            "a rank's block with its ghosts is too large to address"
        );
        require!(
            self.method != Method::Datatype
                || !matches!(self.route, Route::Staged | Route::Pageable),
            "`datatype` hands device memory to MPI, so its route is `aware` or `auto`"
        );
        let cells = HaloPlan::of(&decomposition, self.axis, 0).links.into_iter();
        require!(
            cells.map(|link| link.send.volume()).all(|n| n <= MAX_COUNT),
            "a face has more than {MAX_COUNT} cells, which MPI cannot count"
        );
        Ok(())
    }

    fn check_jacobi(&self) -> Result<(), String> {
        require!(self.dims.get() == 2, "jacobi is two-dimensional");
        require!(
            self.axis.single().is_none(),
            "jacobi needs all its faces, not axis {}",
            self.axis
        );
        require!(
            self.periodic == (self.problem == Problem::Laplace),
            "laplace is periodic and poisson is not"
        );
        require!(
            self.method != Method::Copy,
            "`copy` exchanges nothing between ranks, so it cannot solve anything"
        );
        require!(
            self.tile.is_none_or(|tile| [16, 24, 32].contains(&tile.get())),
            "a tile is 16, 24 or 32 cells wide"
        );
        let Some(order) = &self.order else {
            return Ok(());
        };
        let meshes = order.0.iter().map(|edge| Size::Plane([edge.get() as u64; 2]));
        require!(
            meshes.clone().any(|mesh| mesh == self.size),
            "the size {} is not among the meshes of its order",
            self.size
        );
        meshes.into_iter().try_for_each(|size| {
            let mesh = Self { size, ..self.clone() };
            mesh.check_field()
        })
    }

    fn check_messages(&self) -> Result<(), String> {
        let (op, ranks, bytes) = (self.op, self.ranks.get(), self.size.first() as usize);
        require!(
            op.workload() == self.workload,
            "`{op}` belongs to the workload {}",
            op.workload()
        );
        if self.workload == Workload::P2p {
            require!(ranks >= 2, "p2p needs two ranks");
            require!(bytes <= MAX_COUNT, "a p2p message is less than 2 GiB");
            return Ok(());
        }
        require!(
            !(self.uses(Key::Reduce) && self.dtype == Dtype::Bool),
            "MPI defines no arithmetic on bool; use u8, or an operation that only moves data"
        );
        let element = self.dtype.bytes();
        require!(
            bytes.is_multiple_of(element),
            "{bytes} bytes are not a whole number of {} elements",
            self.dtype
        );
        let parts = match op {
            Op::Ialltoallv | Op::Gatherv | Op::Allgatherv => 2 * ranks,
            _ => 1,
        };
        require!(
            (bytes / element).saturating_mul(parts) <= MAX_COUNT,
            "`{op}` of this size has more elements than MPI can count"
        );
        Ok(())
    }

    fn check_spawn(&self) -> Result<(), String> {
        require!(
            self.ranks.get() >= 2,
            "spawn needs two ranks: one to start and one to be spawned"
        );
        Ok(())
    }
}
