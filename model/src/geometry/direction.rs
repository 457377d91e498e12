//! The directions from a block to its neighbours.

use std::fmt;

/// The offset to a neighbouring block: -1, 0 or 1 along each of x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Direction(pub [i8; 3]);

impl Direction {
    /// The 26 directions to a neighbour, in the order of their tags.
    pub fn all() -> impl Iterator<Item = Self> {
        let steps = (0..27).map(|n| Self([n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1]));
        steps.filter(|direction| direction.0 != [0; 3])
    }

    pub fn opposite(self) -> Self {
        Self(self.0.map(|step| -step))
    }

    /// The tag of a message that travels this way. With one or two ranks on a periodic axis both
    /// neighbours are the same rank, and only the tag tells their faces apart.
    pub fn tag(self) -> i32 {
        let [x, y, z] = self.0.map(|step| i32::from(step) + 1);
        x + 3 * y + 9 * z
    }

    /// Whether the neighbour shares a face with the block, and not only an edge or a corner.
    pub fn is_face(self) -> bool {
        self.0.iter().filter(|&&step| step != 0).count() == 1
    }

    /// The first axis with a non-zero offset. It decides how scattered the face is in memory: an x
    /// face is the most scattered and a z face the least.
    pub fn leading_axis(self) -> usize {
        self.0.iter().position(|&step| step != 0).unwrap_or(2)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (step, name) in self.0.into_iter().zip(['x', 'y', 'z']) {
            if step != 0 {
                write!(out, "{}{name}", if step < 0 { '-' } else { '+' })?;
            }
        }
        Ok(())
    }
}
