//! Which rank's data lies where in the buffers of a collective.

use std::ops::Range;

use halobench_model::{Collective, Counts, Flow, Recipients};

use super::neighbors::Neighbor;

/// A run of `count` elements that rank `source` contributes. `label` distinguishes it from that rank's other
/// pieces: it is the destination rank, or the destination's index among the neighbours.
#[derive(Clone, Copy)]
pub struct Piece {
    pub source: usize,
    pub label: usize,
    pub count: usize,
}

/// The pieces in this rank's send and receive buffers. An in-place operation uses only the receive
/// buffer.
pub struct Layout {
    pub send: Vec<Piece>,
    pub receive: Vec<Piece>,
    /// In an in-place operation, the index of the piece of `receive` that initially holds this
    /// rank's contribution.
    pub own: Option<usize>,
}

impl Layout {
    /// `count` is the elements of the case's `size`.
    pub fn of(
        collective: Collective,
        (count, counts): (usize, Counts),
        [rank, ranks]: [usize; 2],
        neighbors: &[Neighbor],
    ) -> Self {
        let (flow, is_root) = (collective.flow(), rank == 0);
        let widened = |count: usize, turn: usize| match counts {
            Counts::Equal => count,
            Counts::Uneven => count + (turn % 3 * count).div_ceil(2),
        };
        let piece =
            |source, label| Piece { source, label, count: widened(count, source + 2 * label) };
        let block = |label| {
            let share = if collective.takes_counts() {
                count / ranks + usize::from(label < count % ranks)
            } else {
                count.div_ceil(ranks)
            };
            Piece { source: rank, label, count: widened(share, 2 * label) }
        };
        let sent = |index| match flow {
            Flow::FromRootToEach | Flow::ToEach | Flow::ToEachNeighbor => piece(rank, index),
            Flow::Reduced(Recipients::Scattered) => block(index),
            _ => piece(rank, 0),
        };
        let received = |index: usize| match flow {
            Flow::Nothing | Flow::FromRoot => piece(0, 0),
            Flow::FromRootToEach => piece(0, rank),
            Flow::ToRoot | Flow::ToAll => piece(index, 0),
            Flow::ToEach => piece(index, rank),
            Flow::ToAllNeighbors => piece(neighbors[index].rank, 0),
            Flow::ToEachNeighbor => piece(neighbors[index].rank, neighbors[index].our_place),
            Flow::ToNext => piece((rank + ranks - 1) % ranks, 0),
            Flow::Reduced(Recipients::Scattered) => block(rank),
            Flow::Reduced(_) => piece(rank, 0),
        };
        let [sends, receives] =
            flow.messages(is_root, if flow.is_among_neighbors() { neighbors.len() } else { ranks });
        let is_in_place = collective.is_in_place() && receives > 0;
        Self {
            send: (0..if is_in_place { 0 } else { sends }).map(sent).collect(),
            receive: (0..receives).map(received).collect(),
            own: (is_in_place && sends > 0).then_some(if receives == 1 { 0 } else { rank }),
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
/// carries under the best algorithm. `largest` is the bytes of the largest buffer.
pub fn bus_bytes(flow: Flow, ranks: usize, largest: f64) -> f64 {
    let from_others = largest * (ranks - 1) as f64 / ranks as f64;
    match flow {
        Flow::Reduced(Recipients::All) => 2.0 * from_others,
        Flow::FromRootToEach
        | Flow::ToRoot
        | Flow::ToAll
        | Flow::ToEach
        | Flow::Reduced(Recipients::Scattered) => from_others,
        _ => largest,
    }
}
