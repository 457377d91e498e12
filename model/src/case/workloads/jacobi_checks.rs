//! How much of a Jacobi run is compared with the reference solver.

/// The number of sweeps in a check. Three use both arrays and both exchanges, and one of each a
/// second time.
pub const SWEEPS: usize = 3;
/// A large block is compared in three bands of this many rows: at its bottom, in its middle and
/// at its top.
pub const BAND_ROWS: usize = 70;
/// The timed run itself is verified only if repeating it takes no rank more than this many cell
/// updates.
pub const AFFORDABLE_UPDATES: f64 = 2e8;
/// Whole rows are set and read back until they have this many cells.
pub const CELLS_PER_TRANSFER: usize = 1 << 20;
