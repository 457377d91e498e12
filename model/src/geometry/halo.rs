//! A halo plan: which cells one rank sends to whom, and which ghosts it gets back.

use super::{Block, Decomposition, Direction};
use crate::{Axis, Method};

/// A box of cells in a rank's padded array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: [usize; 3],
    pub cells: [usize; 3],
}

impl Region {
    pub fn volume(&self) -> usize {
        self.cells.iter().product()
    }

    /// Splits the region into `count` parts and returns the one numbered `index`. The cut is along
    /// the slowest-varying axis that has at least `count` cells, or else along the longest. The
    /// parts are equal except for the last ones, which may be smaller or empty.
    pub fn part(mut self, index: usize, count: usize) -> Self {
        let axis = (0..3).max_by_key(|&axis| self.cells[axis].min(count)).expect("three axes");
        let (length, each) = (self.cells[axis], self.cells[axis].div_ceil(count));
        let first = length.min(index * each);
        self.start[axis] += first;
        self.cells[axis] = each.min(length - first);
        self
    }
}

/// What a rank exchanges with its neighbour in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub direction: Direction,
    pub peer: usize,
    /// The rank's own cells on that side, which become the peer's ghost cells.
    pub send: Region,
    /// The rank's ghost cells on that side, which the peer fills.
    pub receive: Region,
}

/// One rank's block and its links to every neighbour that it exchanges a halo with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HaloPlan {
    pub decomposition: Decomposition,
    pub rank: usize,
    pub block: Block,
    pub links: Vec<Link>,
}

impl HaloPlan {
    pub fn of(decomposition: &Decomposition, axis: Axis, rank: usize) -> Self {
        let mut plan = Self {
            decomposition: *decomposition,
            rank,
            block: decomposition.block(rank),
            links: Vec::new(),
        };
        let exchanged = |direction: &Direction| {
            let leading = direction.leading_axis();
            axis == Axis::All
                || (direction.is_face() && axis.single().is_none_or(|only| only == leading))
        };
        let link = |direction| {
            Some(Link {
                direction,
                peer: decomposition.neighbour(rank, direction)?,
                send: plan.face(direction),
                receive: plan.ghosts(direction),
            })
        };
        plan.links = plan.directions().filter(exchanged).filter_map(link).collect();
        plan
    }

    /// The directions in which the array has ghosts, exchanged or not.
    pub fn directions(&self) -> impl Iterator<Item = Direction> + use<> {
        let widths = self.decomposition.ghosts;
        Direction::all().filter(move |way| (0..3).all(|axis| way.0[axis] == 0 || widths[axis] > 0))
    }

    /// The edges of the array, ghosts included.
    pub fn padded(&self) -> [usize; 3] {
        self.decomposition.padded(&self.block)
    }

    pub fn interior(&self) -> Region {
        Region { start: self.decomposition.ghosts, cells: self.block.cells }
    }

    /// The rank's own cells that border the neighbour in `direction`.
    pub fn face(&self, direction: Direction) -> Region {
        self.slab(direction, |width, cells| [width, cells])
    }

    /// The ghosts that mirror the neighbour in `direction`.
    pub fn ghosts(&self, direction: Direction) -> Region {
        self.slab(direction, |width, cells| [0, width + cells])
    }

    /// A region that is one halo width thick along each axis on which `direction` is non-zero, and
    /// spans the interior along the others. `starts(halo width, block cells)` gives its first index
    /// on the low side and on the high side.
    fn slab(&self, direction: Direction, starts: fn(usize, usize) -> [usize; 2]) -> Region {
        let mut region = self.interior();
        for (axis, step) in direction.0.into_iter().enumerate() {
            if step != 0 {
                let width = self.decomposition.ghosts[axis];
                region.start[axis] = starts(width, self.block.cells[axis])[usize::from(step > 0)];
                region.cells[axis] = width;
            }
        }
        region
    }

    /// The global index of the cell that position `local` of the array holds or mirrors.
    pub fn global(&self, local: [usize; 3]) -> [usize; 3] {
        let Decomposition { domain, ghosts, .. } = self.decomposition;
        [0, 1, 2].map(|axis| {
            let index = (self.block.origin[axis] + local[axis]) as i64 - ghosts[axis] as i64;
            index.rem_euclid(domain[axis] as i64) as usize
        })
    }

    /// The links along which `method` moves data. They are the plan's own, except under `shift`,
    /// which exchanges x, then y, then z, and has no links for edges and corners. Instead each face
    /// is widened over the ghosts that the earlier axes have filled, and forwards them.
    pub fn links_under(&self, method: Method) -> Vec<Link> {
        let faces = || self.links.iter().filter(|link| link.direction.is_face());
        if method != Method::Shift || faces().count() == self.links.len() {
            return self.links.clone();
        }
        let widened = |&(mut link): &Link| {
            let own_axis = link.direction.leading_axis();
            for earlier in faces().filter(|other| other.direction.leading_axis() < own_axis) {
                let axis = earlier.direction.leading_axis();
                for region in [&mut link.send, &mut link.receive] {
                    region.start[axis] = region.start[axis].min(earlier.receive.start[axis]);
                    region.cells[axis] += earlier.receive.cells[axis];
                }
            }
            link
        };
        faces().map(widened).collect()
    }

    /// The links to other ranks.
    pub fn remote_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.peer != self.rank)
    }
}
