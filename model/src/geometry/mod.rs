//! How a domain is split among ranks, and which cells each rank exchanges with which neighbour.

mod decomposition;
mod direction;
mod halo;

pub use decomposition::{Block, Decomposition};
pub use direction::Direction;
pub use halo::{HaloPlan, Link, Region};
