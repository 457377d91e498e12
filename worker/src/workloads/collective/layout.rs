//! Which rank's data lies where in the buffers of a collective.

use std::ops::Range;

use halobench_model::Op;

/// A run of `count` elements that rank `source` contributes for rank `target`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub source: usize,
    pub target: usize,
    pub count: usize,
}

/// The pieces in this rank's send and receive buffers. An in-place operation uses only the receive
/// buffer.
#[derive(Default)]
pub struct Layout {
    pub send: Vec<Piece>,
    pub receive: Vec<Piece>,
    /// In an in-place operation, the index of the piece of `receive` that initially holds this
    /// rank's contribution.
    pub own: Option<usize>,
}

impl Layout {
    pub fn of(op: Op, rank: usize, ranks: usize, count: usize) -> Self {
        let even = |source, target| Piece { source, target, count };
        let uneven = |source: usize, target: usize| Piece {
            source,
            target,
            count: count + ((source + 2 * target) % 3 * count).div_ceil(2),
        };
        let to_all = |piece: &dyn Fn(usize, usize) -> Piece| Self {
            send: (0..ranks).map(|target| piece(rank, target)).collect(),
            receive: (0..ranks).map(|source| piece(source, rank)).collect(),
            own: None,
        };
        let in_place = |receive, own| Self { send: Vec::new(), receive, own };
        match op {
            Op::Bcast => in_place(vec![even(0, 0)], (rank == 0).then_some(0)),
            Op::Allreduce => in_place(vec![even(rank, 0)], Some(0)),
            Op::SendrecvReplace => in_place(vec![even((rank + ranks - 1) % ranks, 0)], Some(0)),
            Op::Alltoall => to_all(&even),
            Op::Ialltoallv => to_all(&uneven),
            Op::Gatherv if rank > 0 => Self { send: vec![uneven(rank, 0)], ..Self::default() },
            Op::Gatherv | Op::Allgatherv => {
                in_place((0..ranks).map(|source| uneven(source, 0)).collect(), Some(rank))
            }
            _ => Self::default(),
        }
    }
}

pub fn runs(pieces: &[Piece]) -> Vec<Range<usize>> {
    let mut end = 0;
    let run = |piece: &Piece| {
        end += piece.count;
        end - piece.count..end
    };
    pieces.iter().map(run).collect()
}

/// The bytes that, divided by the time, give the bus bandwidth of nccl-tests: what a rank's link
/// carries under the best algorithm. `received` is the bytes of the largest receive buffer.
pub fn bus_bytes(op: Op, ranks: usize, received: f64) -> f64 {
    let from_others = received * (ranks - 1) as f64 / ranks as f64;
    match op {
        Op::Bcast | Op::SendrecvReplace => received,
        Op::Allreduce => 2.0 * from_others,
        _ => from_others,
    }
}
