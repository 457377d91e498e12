//! The rules of the `halo` workload, on which `jacobi` builds.

use super::rules::{Checked, MAX_COUNT, MemoryUse, Rules, Traffic, require};
use crate::case::{Case, Key, Placement};
use crate::values::MAX_VOLUME;
use crate::{
    Axis, Backend, Count, Decomposition, Dtype, Grid, GridChoice, HaloPlan, HaloWidths,
    InvalidInput, Method, Route, Scaling, Size, TIME_US, UNI_GBPS, invalid,
};

pub const HALO: Rules = Rules {
    complete: complete_field,
    check: check_field,
    placement: Placement::of_all_ranks,
    runs_alone: false,
    traffic: field_traffic,
    memory: field_memory,
    plotted: &[UNI_GBPS, TIME_US],
    only_communicates: true,
    is_duplex: |_| true,
};

/// Fills in the defaults of a `halo` or `jacobi` case, and makes its size and its grid exact.
pub fn complete_field(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    // `mpi` stands for the usual method, so that `method: [mpi, nccl]` suits every workload.
    if missing(Key::Method) || case.method == Method::Mpi {
        case.method = if case.backend == Backend::Host { Method::Datatype } else { Method::Packed };
    }
    if missing(Key::Dims) && matches!(case.size, Size::Plane(_)) {
        case.dims = Count::new(2);
    }
    case.size = size_in_cells(case)?;
    case.halo = case.halo.in_dims(case.dims.get());
    case.periodic = case.periodic.in_dims(case.dims.get());
    require!(
        case.grid != GridChoice::All,
        "`grid: all` is several cases, so only a suite can have it"
    );
    case.grid = GridChoice::Exact(chosen_grid(case));
    let blocks = if case.scaling == Scaling::Weak { case.exact_grid().ranks() as u64 } else { 1 };
    let volume = case.size.volume().saturating_mul(blocks);
    let size = case.size;
    require!(volume <= MAX_VOLUME, "size {size} makes a domain past the limit of 2^52 cells");
    Ok(())
}

fn size_in_cells(case: &Case) -> Result<Size, InvalidInput> {
    match (case.size, case.dims.get()) {
        (_, dims @ (1 | 4..)) => Err(invalid!("`dims` is 2 or 3, not {dims}")),
        (Size::Bytes(_), _) => {
            Err(invalid!("a {} size is cells along an edge, such as 256, not bytes", case.workload))
        }
        (Size::Number(edge), 2) => Ok(Size::Plane([edge; 2])),
        (Size::Number(edge), _) => Ok(Size::Volume([edge; 3])),
        (Size::Volume([x, y, 1]), 2) => Ok(Size::Plane([x, y])),
        (size, _) => Ok(size),
    }
}

fn chosen_grid(case: &Case) -> Grid {
    let halo = case.halo.along_axes(case.dims.get());
    let (ranks, dims) = (case.ranks.get(), case.dims.get());
    match (case.grid, case.axis.single()) {
        (GridChoice::Exact(grid), _) => grid,
        (GridChoice::Along, Some(axis)) => Grid::along(axis, ranks),
        (GridChoice::Ring, _) => Grid::along(dims - 1, ranks),
        // Under weak scaling a block has the same surface on every grid, so choose the grid that is
        // closest to a cube (or a square in 2D).
        _ if case.scaling == Scaling::Weak => {
            Grid::least_surface(ranks, [ranks as u64; 3], halo, dims)
        }
        _ => Grid::least_surface(ranks, case.size.edges(), halo, dims),
    }
}

pub fn check_field(case: &Case) -> Checked {
    let (grid, dims, halo) = (case.exact_grid(), case.dims.get(), case.halo);
    let (size, ranks) = (case.size, case.ranks);
    let (in_grid, dtype) = (grid.ranks(), case.dtype);
    require!(in_grid == ranks.get(), "the grid {grid} has {in_grid} ranks, not {ranks}");
    require!(matches!(dtype, Dtype::F64 | Dtype::F32), "a field is f64 or f32, not {dtype}");
    require!(
        matches!((size, dims), (Size::Plane(_), 2) | (Size::Volume(_), 3)),
        "the size {size} does not have {dims} dimensions"
    );
    require!(dims == 3 || (case.axis != Axis::Z && grid.0[2] == 1), "a 2D domain has no z axis");
    require!(
        !matches!((halo, dims), (HaloWidths::Plane(_), 3) | (HaloWidths::Volume(_), 2)),
        "the halo {halo} does not have {dims} dimensions"
    );
    let decomposition = case.decomposition();
    require!(
        case.axis.single().is_none_or(|axis| decomposition.ghosts[axis] > 0),
        "the halo {halo} has no width along {}, so there is nothing to exchange",
        case.axis
    );
    let smallest = decomposition.block(grid.ranks() - 1).cells;
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(dims) {
        let cells = smallest[axis];
        require!(
            cells > 0,
            "the size {size} has fewer cells along {name} than the grid {grid} has ranks"
        );
        require!(
            cells >= decomposition.ghosts[axis]
                || case.axis.single().is_some_and(|only| only != axis),
            "the halo ({halo}) is wider than a rank's block ({cells} cells along {name})"
        );
    }
    let padded = decomposition.padded(&decomposition.block(0));
    let fields = case.fields.get();
    let volume = padded.into_iter().fold(fields, usize::saturating_mul);
    require!(
        volume < 1 << 56 && padded.iter().all(|&edge| edge * fields <= MAX_COUNT),
        "a rank's block with its ghosts is too large to address"
    );
    require!(
        case.method != Method::Datatype || !matches!(case.route, Route::Staged | Route::Pageable),
        "`datatype` hands device memory to MPI, so its route is `aware` or `auto`"
    );
    // Under `shift`, a rank with neighbours on both sides has wider faces than rank 0.
    let ranks =
        if case.method == Method::Shift { representative_ranks(&decomposition) } else { vec![0] };
    let links = |rank| HaloPlan::of(&decomposition, case.axis, rank).links_under(case.method);
    require!(
        ranks.into_iter().flat_map(links).all(|link| link.send.volume() * fields <= MAX_COUNT),
        "a face has more than {MAX_COUNT} cells, which MPI cannot count"
    );
    Ok(())
}

/// The padded array, and a send and a receive buffer for its faces. A halo is verified in place.
pub fn field_memory(case: &Case) -> MemoryUse {
    let decomposition = case.decomposition();
    let block = decomposition.block(0);
    let padded: usize = decomposition.padded(&block).iter().product();
    let interior: usize = block.cells.iter().product();
    let faces = match case.axis.single() {
        _ if matches!(case.method, Method::Datatype | Method::Copy) => 0,
        Some(axis) => 2 * decomposition.ghosts[axis] * (interior / block.cells[axis]),
        None => padded - interior,
    };
    let [data, packed] = [padded, 2 * faces].map(|cells| (cells * case.cell_bytes()) as u64);
    MemoryUse { data, packed, verification: 0 }
}

/// Computes the traffic from a few representative ranks, so that the cost is the same for 100,000
/// ranks as for a few.
pub fn field_traffic(case: &Case) -> Option<Traffic> {
    let decomposition = case.decomposition();
    let mut traffic = Traffic { send_bytes_min: u64::MAX, ..Traffic::default() };
    for rank in representative_ranks(&decomposition) {
        let links = HaloPlan::of(&decomposition, case.axis, rank).links_under(case.method);
        let remote =
            || links.iter().filter(|link| link.peer != rank && case.method != Method::Copy);
        let cells: usize = remote().map(|link| link.send.volume()).sum();
        let bytes = (cells * case.cell_bytes()) as u64;
        let faces = remote().count() as u32;
        traffic.send_bytes = traffic.send_bytes.max(bytes);
        traffic.send_bytes_min = traffic.send_bytes_min.min(bytes);
        traffic.remote_faces = traffic.remote_faces.max(Some(faces));
        traffic.self_faces = traffic.self_faces.max(Some(links.len() as u32 - faces));
    }
    Some(traffic)
}

/// A few ranks that between them have every combination of block size and neighbours. Along an
/// axis, blocks differ only in being the first, being the last, or having one extra cell.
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
