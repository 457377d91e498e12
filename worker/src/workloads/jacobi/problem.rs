//! The Poisson and Laplace problems: their weights, boundaries and initial values. All are
//! functions of the global cell index, so nothing here depends on the decomposition into ranks.

use std::f64::consts::PI;

use halobench_model::{Dtype, Problem};

use crate::workloads::payload::scramble;

/// The initial value of the Poisson problem's interior, in place of 0. From 0, the boundary values
/// would spread inwards behind a front of denormal numbers, on which a processor is many times
/// slower. No cell ever falls below this value, and it is too small to change a digit of any norm.
const NEARLY_ZERO: f64 = 1e-20;

/// The state that a series of sweeps starts from.
#[derive(Clone, Copy)]
pub enum Start {
    /// The problem's own initial state.
    Initial,
    /// A pseudo-random value in every cell, made from this seed, so that any wrong ghost changes
    /// the result after one sweep.
    Scrambled(u64),
}

/// One problem on a global mesh of a given size and floating-point type.
#[derive(Clone, Copy)]
pub struct Equation {
    pub problem: Problem,
    /// Interior cells along x and y.
    pub cells: [i64; 2],
    pub dtype: Dtype,
}

impl Equation {
    /// Rounds to the field's type. A sum or product of two f32 values, taken in f64 and rounded
    /// by this, is exactly the one taken in f32.
    pub fn round(&self, value: f64) -> f64 {
        if self.dtype == Dtype::F32 { f64::from(value as f32) } else { value }
    }

    /// The weights of the neighbours along x and along y.
    pub fn weights(&self) -> [f64; 2] {
        let [x, y] = match self.problem {
            Problem::Poisson => self.cells.map(|n| ((n + 1) as f64).powi(2)),
            Problem::Laplace => [1.0, 1.0],
        };
        [x, y].map(|weight| self.round(weight / (2.0 * (x + y))))
    }

    /// Whether sweeps leave this cell alone: it is on or past a fixed boundary.
    pub fn is_fixed(&self, [i, j]: [i64; 2]) -> bool {
        let inside = (0..self.cells[0]).contains(&i) && (0..self.cells[1]).contains(&j);
        self.problem == Problem::Poisson && !inside
    }

    fn unit_square(&self, cell: [i64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (cell[axis] + 1) as f64 / (self.cells[axis] + 1) as f64)
    }

    pub fn start_value(&self, start: Start, cell: [i64; 2]) -> f64 {
        if self.is_fixed(cell) {
            let [x, y] = self.unit_square(cell);
            let on_a_side = !(0..self.cells[0]).contains(&cell[0]);
            return self.round((PI * if on_a_side { y } else { x }).sin());
        }
        let wrap = |index: i64, length| {
            if (0..length).contains(&index) { index } else { index.rem_euclid(length) }
        };
        let [i, j] = [0, 1].map(|axis| wrap(cell[axis], self.cells[axis]));
        self.round(match (start, self.problem) {
            (Start::Scrambled(seed), _) => {
                let number = (i + j * self.cells[0]) as u64 ^ (seed << 52);
                (scramble(number) >> 11) as f64 / (1_u64 << 53) as f64
            }
            (Start::Initial, Problem::Poisson) => NEARLY_ZERO,
            (Start::Initial, Problem::Laplace) => {
                let x = 2.0 * i as f64 / self.cells[0] as f64 - 1.0;
                let y = 2.0 * j as f64 / self.cells[1] as f64 - 1.0;
                1.0 / (1.0 + x * x + y * y)
            }
        })
    }

    /// The sine and cosh factors of the Poisson problem's analytic solution at `index` along
    /// `axis`. With `x` and `y` the pairs of the two axes, the solution at a cell is
    /// `x.0 * y.1 + y.0 * x.1`.
    pub fn solution_factors(&self, axis: usize, index: i64) -> (f64, f64) {
        let at = self.unit_square([index; 2])[axis];
        ((PI * at).sin(), (PI * (at - 0.5)).cosh() / (PI / 2.0).cosh())
    }
}
