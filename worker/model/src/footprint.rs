//! The most memory that one rank needs for a case, known before anything is allocated.

use crate::{Backend, Case, Decomposition, Method, Op, Route, Size, Workload};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub host_bytes: u64,
    pub device_bytes: u64,
}

impl Footprint {
    /// The footprint of the largest rank of a legal case, without what MPI itself takes.
    pub fn of(case: &Case) -> Self {
        let (data, messages) = match case.workload {
            Workload::Halo => field(case),
            Workload::Jacobi => meshes(case),
            Workload::Spawn => (0, 0),
            Workload::Collective | Workload::P2p => (buffers(case), 0),
        };
        let staged = if case.workload.has_field() { messages } else { data };
        match case.backend {
            // A collective's buffers are checked against a copy of what they should hold.
            Backend::Host => Self { host_bytes: data.saturating_add(staged), device_bytes: 0 },
            _ => Self {
                host_bytes: if case.route == Route::Aware { 0 } else { staged },
                device_bytes: data.saturating_add(messages),
            },
        }
    }
}

/// The bytes of the padded array, and of a send and a receive buffer for its faces.
fn field(case: &Case) -> (u64, u64) {
    let decomposition = Decomposition::of(case);
    let block = decomposition.block(0);
    let padded: usize = decomposition.padded(&block).iter().product();
    let interior: usize = block.cells.iter().product();
    let faces = match case.axis.single() {
        _ if matches!(case.method, Method::Datatype | Method::Copy) => 0,
        Some(axis) => 2 * case.halo.get() * (interior / block.cells[axis]),
        None => padded - interior,
    };
    let element = case.dtype.bytes() as u64;
    (padded as u64 * element, 2 * faces as u64 * element)
}

/// Each mesh of a Jacobi case has an array to read and one to write.
fn meshes(case: &Case) -> (u64, u64) {
    let sizes = case.meshes().into_iter();
    let fields = sizes.map(|size| field(&Case { size, ..case.clone() }));
    fields.fold((0, 0), |(data, messages), field| {
        let add = |sum: u64, bytes: u64| sum.saturating_add(2 * bytes);
        (add(data, field.0), add(messages, field.1))
    })
}

fn buffers(case: &Case) -> u64 {
    let ranks = case.ranks.get() as u64;
    let messages = match case.op {
        Op::Alltoall => 2 * ranks,
        Op::Ialltoallv => 4 * ranks,
        Op::Gatherv | Op::Allgatherv => 2 * ranks,
        _ => 2,
    };
    case.size.first().saturating_mul(messages)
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
