//! The rules of the `jacobi` workload.

use super::halo::{HALO, check_field, complete_field, field_memory};
use super::rules::{Checked, Rules, require};
use crate::case::{Case, Key};
use crate::{Count, Method, Periodicity, Problem, Size, TIME_US};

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

/// Each mesh counts twice, because a sweep reads one array and writes another.
fn memory(case: &Case) -> [u64; 2] {
    let meshes = case.meshes().into_iter().map(|size| field_memory(&Case { size, ..case.clone() }));
    meshes.fold([0; 2], |sum, mesh| [0, 1].map(|part| sum[part].saturating_add(2 * mesh[part])))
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
