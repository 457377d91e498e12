//! The neighbours of a neighbourhood collective, worked out without asking MPI.

use halobench_model::{Grid, Topology};

use crate::transport::mpi::Comm;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    pub rank: usize,
    /// The index that the message for this rank has in the neighbour's send buffer.
    pub our_place: usize,
}

/// The previous and the next rank of a ring, or the one rank that is both.
fn in_ring(rank: usize, ranks: usize) -> Vec<Neighbor> {
    match ranks {
        ..=2 => vec![Neighbor { rank: (rank + 1) % ranks, our_place: 0 }],
        _ => in_grid(rank, &[ranks]),
    }
}

/// The standard's order: for each axis the lower neighbour and then the upper, even if they are one
/// rank. What comes from below is what that rank sent upwards.
fn in_grid(rank: usize, edges: &[usize]) -> Vec<Neighbor> {
    let along = |(axis, &edge): (usize, &usize)| {
        let stride: usize = edges[axis + 1..].iter().product();
        let place = rank / stride % edge;
        [(edge - 1, 1), (1, 0)].map(|(step, side)| Neighbor {
            rank: rank - place * stride + (place + step) % edge * stride,
            our_place: 2 * axis + side,
        })
    };
    edges.iter().enumerate().flat_map(along).collect()
}

/// The grid that is closest to a cube, without the axes that have only one rank.
fn grid_edges(ranks: usize) -> Vec<usize> {
    let grid = Grid::least_surface(ranks, [ranks as u64; 3], [1; 3], 3);
    let edges = Vec::from_iter(grid.0.into_iter().filter(|&edge| edge > 1));
    if edges.is_empty() { vec![1] } else { edges }
}

/// Creates the communicator of `topology`. All ranks must call this.
pub fn connect(world: &Comm, topology: Topology) -> (Comm, Vec<Neighbor>) {
    match topology {
        Topology::Graph => {
            let neighbors = in_ring(world.rank(), world.size());
            let ranks = Vec::from_iter(neighbors.iter().map(|neighbor| neighbor.rank));
            (world.graph(&ranks, &ranks), neighbors)
        }
        Topology::Cartesian => {
            let edges = grid_edges(world.size());
            (world.periodic_grid(&edges), in_grid(world.rank(), &edges))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_neighbour_has_us_at_our_place() {
        for ranks in 1..=36 {
            let edges = grid_edges(ranks);
            assert_eq!(edges.iter().product::<usize>(), ranks);
            let topologies: [&dyn Fn(usize) -> Vec<Neighbor>; 2] =
                [&|rank| in_ring(rank, ranks), &|rank| in_grid(rank, &edges)];
            for (of, rank) in
                topologies.iter().flat_map(|of| (0..ranks).map(move |rank| (of, rank)))
            {
                for (our_place, neighbor) in of(rank).into_iter().enumerate() {
                    assert_eq!(of(neighbor.rank)[neighbor.our_place], Neighbor { rank, our_place });
                }
            }
        }
    }
}
