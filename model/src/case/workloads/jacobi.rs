//! The rules of the `jacobi` workload.

use super::halo::{HALO, check_field, complete_field, field_memory};
use super::rules::{Checked, MemoryUse, Rules, require};
use crate::case::{Case, Key};
use crate::{Count, Enqueue, Method, Periodicity, Problem, Size, TIME_US};

pub const JACOBI: Rules = Rules {
    complete,
    check: |case| check_jacobi(case).and_then(|()| check_field(case)),
    memory,
    plotted: &[TIME_US, "lattice_updates_per_s"],
    only_communicates: false,
    ..HALO
};

fn complete(case: &mut Case, missing: &dyn Fn(Key) -> bool) -> Checked {
    if missing(Key::Periodic) {
        case.periodic = Periodicity([case.problem == Problem::Laplace; 3]);
    }
    if missing(Key::Dims) {
        case.dims = Count::new(2);
    }
    complete_field(case, missing)
}

fn check_jacobi(case: &Case) -> Checked {
    require!(case.dims.get() == 2, "jacobi is two-dimensional");
    require!(case.axis.single().is_none(), "jacobi needs all its faces, not axis {}", case.axis);
    require!(
        case.periodic.0 == [case.problem == Problem::Laplace; 3],
        "laplace is periodic and poisson is not"
    );
    require!(!case.halo.along_axes(2)[..2].contains(&0), "jacobi needs a halo along x and along y");
    require!(
        case.method != Method::Copy,
        "`copy` exchanges nothing between ranks, so it cannot solve anything"
    );
    require!(
        case.tile.is_none_or(|tile| [16, 24, 32].contains(&tile.get())),
        "a tile is 16, 24 or 32 cells wide"
    );
    let Some(order) = &case.order else {
        return Ok(());
    };
    let meshes = order.0.iter().map(|edge| Size::Plane([edge.get() as u64; 2]));
    let is_listed = meshes.clone().any(|mesh| mesh == case.size);
    require!(is_listed, "the size {} is not among the meshes of its order", case.size);
    meshes.into_iter().try_for_each(|size| {
        let mesh = Case { size, ..case.clone() };
        check_field(&mesh)
    })
}

/// Each mesh counts twice, because a sweep reads one array and writes another. The meshes are
/// verified one at a time.
fn memory(case: &Case) -> MemoryUse {
    let meshes = case.meshes().into_iter().map(|size| Case { size, ..case.clone() });
    meshes.fold(MemoryUse::default(), |all, mesh| {
        let own = field_memory(&mesh);
        MemoryUse {
            data: all.data.saturating_add(2 * own.data),
            packed: all.packed.saturating_add(2 * own.packed),
            verification: all.verification.max(verification_bytes(&mesh)),
        }
    })
}

/// The host memory that verifying `mesh` needs. The reference solver holds three arrays of doubles, each a
/// band of rows plus a margin of one cell per sweep on every side. Computing the norms needs at most five
/// arrays, each the size of one transfer.
fn verification_bytes(mesh: &Case) -> u64 {
    use super::jacobi_checks::*;
    let decomposition = mesh.decomposition();
    let [nx, ny, _] = decomposition.block(0).cells.map(|cells| cells as f64);
    // A band with its margins has over 2·sweeps rows and columns, so more sweeps than this would exceed
    // `AFFORDABLE_UPDATES`, and are not verified.
    let affordable = (AFFORDABLE_UPDATES / 2.0 / nx).sqrt().min((AFFORDABLE_UPDATES / 4.0).cbrt());
    // A queued sample has many sweeps, so `iters` does not bound them.
    let timed = mesh
        .iters
        .filter(|_| mesh.enqueue == Enqueue::Single)
        .map_or(affordable, |iters| affordable.min(iters.get() as f64));
    let margin = 2.0 * timed.max(SWEEPS as f64);
    let band = (nx + margin) * (ny.min(3.0 * BAND_ROWS as f64) + margin);
    let transfer = (nx * ny).min(nx + CELLS_PER_TRANSFER as f64);
    (8.0 * f64::max(3.0 * band, 5.0 * transfer)) as u64
}

impl Case {
    /// The sizes of the distinct meshes that a Jacobi case sweeps.
    pub fn meshes(&self) -> Vec<Size> {
        let mut sizes = vec![self.size];
        for edge in self.order.iter().flat_map(|order| &order.0) {
            let size = Size::Plane([edge.get() as u64; 2]);
            if !sizes.contains(&size) {
                sizes.push(size);
            }
        }
        sizes
    }
}
