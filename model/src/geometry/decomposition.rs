//! How a domain is cut into one block for each rank.

use super::Direction;
use crate::Grid;

/// A Cartesian domain and the process grid that it is split over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decomposition {
    /// Cells of the whole domain along x, y and z.
    pub domain: [usize; 3],
    pub grid: Grid,
    /// The width of the ghost layer on each side of a block, along x, y and z. It may be 0, as it is
    /// along z in 2D.
    pub ghosts: [usize; 3],
    pub periodic: [bool; 3],
}

/// The cells that one rank owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The global index of its first cell.
    pub origin: [usize; 3],
    pub cells: [usize; 3],
}

impl Decomposition {
    /// The block that `rank` owns. Where an axis does not divide evenly, the first blocks along it
    /// get one extra cell: 10 cells over 3 ranks give 4, 3 and 3.
    pub fn block(&self, rank: usize) -> Block {
        let position = self.grid.position_of(rank);
        let share = |axis: usize| self.domain[axis] / self.grid.0[axis];
        let spare = |axis: usize| self.domain[axis] % self.grid.0[axis];
        Block {
            origin: [0, 1, 2].map(|a| position[a] * share(a) + position[a].min(spare(a))),
            cells: [0, 1, 2].map(|a| share(a) + usize::from(position[a] < spare(a))),
        }
    }

    /// The edges of a block's array, ghosts included.
    pub fn padded(&self, block: &Block) -> [usize; 3] {
        [0, 1, 2].map(|axis| block.cells[axis] + 2 * self.ghosts[axis])
    }

    /// The neighbour of `rank` in `direction`, or `None` at the end of an axis that is not periodic.
    pub fn neighbour(&self, rank: usize, direction: Direction) -> Option<usize> {
        let mut position = self.grid.position_of(rank);
        for (axis, index) in position.iter_mut().enumerate() {
            let length = self.grid.0[axis] as isize;
            let moved = *index as isize + isize::from(direction.0[axis]);
            if !self.periodic[axis] && !(0..length).contains(&moved) {
                return None;
            }
            *index = moved.rem_euclid(length) as usize;
        }
        Some(self.grid.rank_at(position))
    }
}
