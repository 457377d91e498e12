//! A simple serial solver with no communication. The parallel solver must match it bit for bit.

use std::ops::Range;

use halobench_model::Problem;

use super::problem::{Equation, Start};

/// A rectangle of global cells.
pub type Patch = [Range<i64>; 2];

fn width(range: &Range<i64>) -> usize {
    (range.end - range.start) as usize
}

/// The cells that can influence `patch` within `sweeps` sweeps: the patch grown by one cell per
/// sweep, but not beyond a fixed boundary.
fn dependence_domain(equation: &Equation, patch: &Patch, sweeps: usize) -> Patch {
    [0, 1].map(|axis| {
        let (first, end) = (patch[axis].start - sweeps as i64, patch[axis].end + sweeps as i64);
        match equation.problem {
            Problem::Poisson => first.max(-1)..end.min(equation.cells[axis] + 1),
            Problem::Laplace => first..end,
        }
    })
}

/// An estimate of the number of cell updates that [`solve`] makes.
pub fn cost(equation: &Equation, patch: &Patch, sweeps: usize) -> f64 {
    let [xs, ys] = dependence_domain(equation, patch, sweeps);
    width(&xs) as f64 * width(&ys) as f64 * sweeps as f64
}

/// The rows of `patch` after `sweeps` sweeps from `start`.
pub fn solve(equation: &Equation, start: Start, patch: &Patch, sweeps: usize) -> Vec<Vec<f64>> {
    let [xs, ys] = dependence_domain(equation, patch, sweeps);
    let row = |j| xs.clone().map(|i| equation.start_value(start, [i, j])).collect();
    let mut old: Vec<Vec<f64>> = ys.clone().map(row).collect();
    let mut new = old.clone();
    let ([wx, wy], round) = (equation.weights(), |value| equation.round(value));
    // The outermost cells are never updated: they are fixed, or too far away to matter.
    for _ in 0..sweeps {
        for j in 1..width(&ys) - 1 {
            for i in 1..width(&xs) - 1 {
                let (sides, ends) =
                    (round(old[j][i - 1] + old[j][i + 1]), round(old[j - 1][i] + old[j + 1][i]));
                new[j][i] = round(round(wx * sides) + round(wy * ends));
            }
        }
        std::mem::swap(&mut old, &mut new);
    }
    let [skip_x, skip_y] =
        [patch[0].start - xs.start, patch[1].start - ys.start].map(|n| n as usize);
    let rows = old.iter().skip(skip_y).take(width(&patch[1]));
    rows.map(|row| row[skip_x..][..width(&patch[0])].to_vec()).collect()
}

#[cfg(test)]
mod tests {
    use halobench_model::Dtype;

    use super::*;

    #[test]
    fn poisson_never_computes_with_denormal_numbers() {
        let equation = Equation { problem: Problem::Poisson, cells: [300, 200], dtype: Dtype::F32 };
        let cells = solve(&equation, Start::Initial, &[0..300, 0..200], 80).concat();
        let least_weight = equation.weights()[1];
        assert!(cells.iter().all(|&cell| ((cell * least_weight) as f32).is_normal()));
    }
}
