//! From the settings that were given to a whole case, with the defaults that depend on other keys.

use crate::size::MAX_VOLUME;
use crate::{
    Backend, Case, Count, Grid, GridChoice, Key, Method, Op, Problem, Scaling, Setting, Size,
    Workload,
};

impl Case {
    /// Applies `settings` and fills in the rest. Keys that the case does not use go back to their
    /// defaults, so that cases which measure the same thing are equal. A combination that cannot
    /// run is still a case: [`Case::obstacle`] says why.
    pub fn resolve<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self, String> {
        let mut case = Self::default();
        let mut given = [false; Key::ALL.len()];
        for setting in settings {
            given[setting.key() as usize] = true;
            case.set(setting.clone());
        }
        case.forget_unused_keys();
        let missing = |key: Key| !given[key as usize];

        if case.uses(Key::Size) && missing(Key::Size) {
            return Err(format!("a {} case needs a `size`", case.workload));
        }
        if missing(Key::Op) && case.workload == Workload::P2p {
            case.op = Op::Latency;
        }
        if missing(Key::Ranks) {
            case.ranks = case.implied_ranks()?;
        }
        if !case.workload.has_field() {
            case.size = match case.size {
                Size::Number(bytes) | Size::Bytes(bytes) => Size::Bytes(bytes),
                size => return Err(format!("a {} size is bytes, not {size}", case.workload)),
            };
            return Ok(case);
        }

        let jacobi = case.workload == Workload::Jacobi;
        if missing(Key::Method) && case.backend != Backend::Host {
            case.method = Method::Packed;
        }
        if missing(Key::Periodic) && jacobi {
            case.periodic = case.problem == Problem::Laplace;
        }
        if missing(Key::Dims) && (jacobi || matches!(case.size, Size::Plane(_))) {
            case.dims = Count::new(2);
        }
        case.size = case.size_in_cells()?;
        case.grid = GridChoice::Exact(case.chosen_grid());
        let blocks = match case.scaling {
            Scaling::Strong => 1,
            Scaling::Weak => case.exact_grid().ranks() as u64,
        };
        if case.size.volume().saturating_mul(blocks) > MAX_VOLUME {
            return Err(format!("size {} makes a domain past the limit of 2^52 cells", case.size));
        }
        Ok(case)
    }

    fn forget_unused_keys(&mut self) {
        let default = Self::default();
        // Whether `route` is used depends on `backend` and `method`, which come before it.
        for &key in Key::ALL {
            if !self.uses(key) {
                self.set(default.get(key));
            }
        }
    }

    fn implied_ranks(&self) -> Result<Count, String> {
        let ranks = match (self.grid, self.nodes, self.ranks_per_node) {
            (GridChoice::Exact(grid), ..) => grid.ranks(),
            (_, Some(nodes), Some(each)) => nodes.get() * each.get(),
            (_, Some(nodes), None) => nodes.get().max(self.ranks.get()),
            _ => self.ranks.get(),
        };
        let ranks = i32::try_from(ranks).map_err(|_| format!("MPI cannot have {ranks} ranks"))?;
        Ok(Count::new(ranks as u32))
    }

    fn size_in_cells(&self) -> Result<Size, String> {
        match (self.size, self.dims.get()) {
            (_, dims @ (1 | 4..)) => Err(format!("`dims` is 2 or 3, not {dims}")),
            (Size::Bytes(_), _) => Err(format!(
                "a {} size is cells along an edge, such as 256, not bytes",
                self.workload
            )),
            (Size::Number(edge), 2) => Ok(Size::Plane([edge; 2])),
            (Size::Number(edge), _) => Ok(Size::Volume([edge; 3])),
            (Size::Volume([x, y, 1]), 2) => Ok(Size::Plane([x, y])),
            (size, _) => Ok(size),
        }
    }

    fn chosen_grid(&self) -> Grid {
        let (ranks, dims) = (self.ranks.get(), self.dims.get());
        match (self.grid, self.axis.single()) {
            (GridChoice::Exact(grid), _) => grid,
            (GridChoice::Along, Some(axis)) => Grid::along(axis, ranks),
            (GridChoice::Ring, _) => Grid::along(dims - 1, ranks),
            // Every grid gives a weakly scaled block the same surface, so take the squarest.
            _ if self.scaling == Scaling::Weak => {
                Grid::least_surface(ranks, [ranks as u64; 3], dims)
            }
            _ => Grid::least_surface(ranks, self.size.edges(), dims),
        }
    }
}
