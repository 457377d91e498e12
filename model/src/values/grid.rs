//! The grid of ranks, and the rules that choose one.

use std::collections::BTreeSet;
use std::fmt;

use super::{Count, Form, KeyValue, Value};
use crate::{InvalidInput, invalid, unknown};

/// Ranks along x, y and z. Rank numbers run fastest along x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid(pub [usize; 3]);

impl Grid {
    pub fn ranks(self) -> usize {
        self.0.into_iter().fold(1, usize::saturating_mul)
    }

    pub fn rank_at(self, [x, y, z]: [usize; 3]) -> usize {
        x + self.0[0] * (y + self.0[1] * z)
    }

    pub fn position_of(self, rank: usize) -> [usize; 3] {
        let [gx, gy, _] = self.0;
        [rank % gx, rank / gx % gy, rank / (gx * gy)]
    }

    pub(crate) fn along(axis: usize, ranks: usize) -> Self {
        let mut grid = [1; 3];
        grid[axis] = ranks;
        Self(grid)
    }

    /// Every way to arrange `ranks` along `dims` axes, in order.
    pub fn all(ranks: usize, dims: usize) -> Vec<Self> {
        let divisors = divisors(ranks);
        let grids = divisors.iter().flat_map(|&gx| {
            let rest = ranks / gx;
            let fitting = divisors.iter().filter(move |&&gy| rest.is_multiple_of(gy));
            fitting.map(move |&gy| Self([gx, gy, rest / gy]))
        });
        grids.filter(|grid| dims == 3 || grid.0[2] == 1).collect()
    }

    /// Whether it has several ranks along an axis that has no halo. Such an axis is one that the
    /// application keeps whole, like the columns of an atmosphere.
    pub fn splits_axis_without_halo(self, halo: [usize; 3]) -> bool {
        (0..3).any(|axis| self.0[axis] > 1 && halo[axis] == 0)
    }

    /// The grid whose smallest block has the least surface area, with each face weighted by the
    /// width of its `halo`. Ties go to the grid with the fewest ranks along x, and then along y,
    /// because x and y faces are more scattered in memory than z faces.
    pub fn least_surface(ranks: usize, edges: [u64; 3], halo: [usize; 3], dims: usize) -> Self {
        let cost = |grid: &Self| {
            let [x, y, z] = [0, 1, 2].map(|axis| u128::from(edges[axis] / grid.0[axis] as u64));
            let areas = if dims == 2 { [y, x, 0] } else { [y * z, z * x, x * y] };
            let surface: u128 =
                areas.into_iter().zip(halo).map(|(area, width)| area * width as u128).sum();
            (x * y * z == 0, grid.splits_axis_without_halo(halo), surface, grid.0)
        };
        Self::all(ranks, dims).into_iter().min_by_key(cost).expect("ranks x 1 x 1 is always a grid")
    }
}

fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&d| number.is_multiple_of(d));
    BTreeSet::from_iter(small.flat_map(|d| [d, number / d])).into_iter().collect()
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(out, "{x}x{y}x{z}")
    }
}

/// The value of the `grid` key: an explicit grid, or a rule for choosing one. Resolving a `halo` or
/// `jacobi` case always turns it into `Exact`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GridChoice {
    /// All ranks on the exchanged axis, or `Auto` when several are exchanged.
    Along,
    /// The grid that gives each block the least surface area.
    Auto,
    /// All ranks on the last axis, whatever is exchanged.
    Ring,
    /// Every grid that fits. A suite replaces it with each of them before it resolves a case.
    All,
    Exact(Grid),
}

impl GridChoice {
    const RULES: [(&str, Self); 4] =
        [("along", Self::Along), ("auto", Self::Auto), ("ring", Self::Ring), ("all", Self::All)];
}

impl KeyValue for GridChoice {
    const FORM: Form = Form::Compound;

    fn parse(text: &str) -> Result<Self, InvalidInput> {
        if text.starts_with(char::is_alphabetic) {
            let rule = Self::RULES.iter().find(|r| r.0.eq_ignore_ascii_case(text));
            let known = Self::RULES.iter().map(|rule| rule.0).chain(["4x2x1"]);
            return rule.map(|r| r.1).ok_or_else(|| unknown("grid", text, known));
        }
        let parts = text.split(['x', 'X', '×', ',']);
        let counts = parts.map(|part| Count::parse(part.trim()).ok().map(Count::get));
        let grid = match counts.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[x, y]) => Grid([x, y, 1]),
            Some(&[x, y, z]) => Grid([x, y, z]),
            _ => {
                return Err(invalid!(
                    "`{text}` is not a grid; write the ranks along x, y and z, such as 4x2x1"
                ));
            }
        };
        if grid.ranks() > i32::MAX as usize {
            return Err(invalid!("the grid `{text}` has more ranks than MPI allows"));
        }
        Ok(Self::Exact(grid))
    }

    fn value(&self) -> Value {
        match self {
            Self::Exact(grid) => Value::Text(grid.to_string()),
            rule => Self::RULES.iter().find(|r| r.1 == *rule).map(|r| r.0).into(),
        }
    }
}
