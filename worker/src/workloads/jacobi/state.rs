//! Sets a mesh's values, compares them with the reference solver, and computes their norms. This
//! work is done on the host, a limited number of rows at a time.

use std::ops::Range;

use halobench_model::jacobi_checks::{BAND_ROWS, CELLS_PER_TRANSFER};
use halobench_model::{Dtype, Problem};

use super::mesh::Mesh;
use super::problem::Start;
use super::reference;
use super::reference::Patch;
use crate::memory::Field;
use crate::workloads::mismatch::{Mismatch, mismatch};

/// Splits `rows` into chunks that are each large enough to be worth a transfer to or from a GPU.
fn transfer_chunks(
    field: &Field,
    rows: Range<usize>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let (each, end) = (CELLS_PER_TRANSFER.div_ceil(field.plan.padded()[0]), rows.end);
    rows.step_by(each).map(move |first| first..end.min(first + each))
}

/// Downloads `rows` of this rank's block without their ghost cells. Row 0 is the first row that the
/// rank owns.
fn read(field: &Field, rows: &Range<usize>) -> Vec<Vec<f64>> {
    let ([halo, below, _], width) = (field.plan.decomposition.ghosts, field.storage.dtype.bytes());
    let bytes = field.space.download(&field.rows(below + rows.start, rows.len()));
    let decode = |row: &[u8]| {
        let own = &row[halo * width..row.len() - halo * width];
        match field.storage.dtype {
            Dtype::F32 => {
                own.as_chunks().0.iter().map(|&cell| f32::from_ne_bytes(cell).into()).collect()
            }
            _ => own.as_chunks().0.iter().map(|&cell| f64::from_ne_bytes(cell)).collect(),
        }
    };
    bytes.chunks(bytes.len() / rows.len()).map(decode).collect()
}

/// This rank's contributions to the norms, before they are reduced over all ranks.
#[derive(Default)]
pub struct Norms {
    pub squares: f64,
    /// The sum of the squares of the changes that the last sweep made.
    pub change_squares: f64,
    /// The largest difference from the Poisson problem's analytic solution.
    pub max_error: f64,
}

impl Mesh {
    /// Writes the state `start` into both arrays. Ghosts on a fixed boundary get the boundary's
    /// values. All other ghosts get NaN, which spreads to any cell that reads a ghost before it has
    /// arrived.
    pub fn reset(&mut self, start: Start) {
        self.current = 0;
        let (plan, equation) = (self.plan(), &self.equation);
        let ([width, height, _], halo) = (plan.padded(), plan.decomposition.ghosts);
        let value = |x: usize, y: usize| {
            let local = [x as i64 - halo[0] as i64, y as i64 - halo[1] as i64];
            let own = (0..2).all(|axis| (0..plan.block.cells[axis] as i64).contains(&local[axis]));
            let cell = [0, 1].map(|axis| plan.block.origin[axis] as i64 + local[axis]);
            if own || equation.is_fixed(cell) {
                equation.start_value(start, cell)
            } else {
                f64::NAN
            }
        };
        let mut bytes = Vec::new();
        for rows in transfer_chunks(self.fields()[0], 0..height) {
            bytes.clear();
            for y in rows.clone() {
                for x in 0..width {
                    match equation.dtype {
                        Dtype::F32 => bytes.extend_from_slice(&(value(x, y) as f32).to_ne_bytes()),
                        _ => bytes.extend_from_slice(&value(x, y).to_ne_bytes()),
                    }
                }
            }
            for field in self.fields() {
                field.space.upload(&bytes, &field.rows(rows.start, rows.len()));
            }
        }
    }

    /// The bands of whole rows that are compared with the reference, each as local rows and as
    /// global cells. A small block is one band; a large one has a band at each end and in the
    /// middle.
    fn bands(&self) -> Vec<(Range<usize>, Patch)> {
        let block = self.plan().block;
        let ([nx, ny, _], [x, y, _]) = (block.cells, block.origin);
        let (firsts, rows) = match ny <= 3 * BAND_ROWS {
            true => (vec![0], ny),
            false => (vec![0, (ny - BAND_ROWS) / 2, ny - BAND_ROWS], BAND_ROWS),
        };
        let global = |first: usize, count: usize| first as i64..(first + count) as i64;
        firsts
            .into_iter()
            .map(|first| (first..first + rows, [global(x, nx), global(y + first, rows)]))
            .collect()
    }

    /// An estimate of the number of cell updates that [`Self::compare`] would make.
    pub fn comparison_cost(&self, sweeps: usize) -> f64 {
        self.bands().iter().map(|band| reference::cost(&self.equation, &band.1, sweeps)).sum()
    }

    /// Compares the current state, bit for bit, with the state that the reference solver reaches
    /// after `sweeps` sweeps from `start`.
    pub fn compare(&self, start: Start, sweeps: usize) -> Result<(), Mismatch> {
        for (rows, patch) in self.bands() {
            let expected = reference::solve(&self.equation, start, &patch, sweeps);
            let found = read(self.fields()[0], &rows);
            for (j, (expected, found)) in patch[1].clone().zip(expected.iter().zip(&found)) {
                let mut cells = patch[0].clone().zip(expected.iter().zip(found));
                if let Some((i, (expected, found))) =
                    cells.find(|(_, (a, b))| a.to_bits() != b.to_bits())
                {
                    let rank = self.plan().rank;
                    return Err(mismatch!(
                        "rank {rank} global cell ({i}, {j}) after {sweeps} sweeps: expected {expected:e}, found {found:e}"
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn norms(&self) -> Norms {
        let (block, [latest, previous]) = (self.plan().block, self.fields());
        let factors = |axis: usize, index| {
            self.equation.solution_factors(axis, (block.origin[axis] + index) as i64)
        };
        let across: Vec<_> = (0..block.cells[0]).map(|index| factors(0, index)).collect();
        let mut norms = Norms::default();
        for rows in transfer_chunks(latest, 0..block.cells[1]) {
            let pairs = read(latest, &rows).into_iter().zip(read(previous, &rows));
            for (index, (new, old)) in rows.zip(pairs) {
                norms.squares += new.iter().map(|value| value * value).sum::<f64>();
                norms.change_squares +=
                    new.iter().zip(old).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
                if self.equation.problem == Problem::Poisson {
                    let y = factors(1, index);
                    let errors = new
                        .iter()
                        .zip(&across)
                        .map(|(value, x)| (value - x.0 * y.1 - y.0 * x.1).abs());
                    norms.max_error = errors.fold(norms.max_error, f64::max);
                }
            }
        }
        norms
    }
}
