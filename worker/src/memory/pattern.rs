//! The values that a field holds while it is verified.
//!
//! A data cell encodes its global index and the epoch, a number that changes between checks. A
//! ghost that has not been written yet holds poison: a value with the sign bit set, which data
//! never has. Poison encodes the rank and the cell's local position, so even poison that was
//! wrongly copied from another rank is detected.

/// A formula for the bits of each cell of a box. Its layout must match `Pattern` in `kernels.cu`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pattern {
    sign: u64,
    mask: u64,
    first: u64,
    row: u64,
    plane: u64,
}

impl Pattern {
    #[inline(always)]
    pub fn at(&self, [x, y, z]: [usize; 3]) -> u64 {
        let rows = (y as u64).wrapping_mul(self.row);
        let planes = (z as u64).wrapping_mul(self.plane);
        let index = self.first.wrapping_add(rows).wrapping_add(planes);
        self.sign | (index.wrapping_add(x as u64) & self.mask)
    }
}

/// Makes the data and poison patterns for one global domain, and decodes the values in them.
#[derive(Clone, Copy)]
pub struct Patterns {
    domain: [usize; 3],
    cell_bytes: usize,
}

/// The factor by which an epoch offsets a pattern. It is odd, and far from any small multiple of a
/// stride, so that data displaced by a few cells or rows never looks like that of another epoch.
const SCRAMBLE: u64 = 0x9E37_79B9_7F4A_7C15;

impl Patterns {
    pub fn new(domain: [usize; 3], cell_bytes: usize) -> Self {
        Self { domain, cell_bytes }
    }

    fn sign(&self) -> u64 {
        1 << (8 * self.cell_bytes - 1)
    }

    fn pattern(&self, sign: u64, seed: u64, origin: [usize; 3]) -> Pattern {
        // The strides are made odd because an f32 pattern keeps only 30 bits. With strides that are
        // powers of two, distant rows or planes would wrap around to the same values.
        let row = self.domain[0] as u64 | 1;
        let mut pattern = Pattern {
            sign,
            // With the exponent's top bit clear, every value is a finite number.
            mask: self.sign() / 2 - 1,
            first: seed.wrapping_mul(SCRAMBLE),
            row,
            plane: (row * self.domain[1] as u64) | 1,
        };
        pattern.first = pattern.at(origin);
        pattern
    }

    /// The data of a box whose first cell has the global index `origin`.
    pub fn data(&self, epoch: u64, origin: [usize; 3]) -> Pattern {
        self.pattern(0, epoch, origin)
    }

    /// The poison of a box that starts at `local` in the array of `rank`.
    pub fn poison(&self, rank: usize, local: [usize; 3]) -> Pattern {
        self.pattern(self.sign(), rank as u64 + 1, local)
    }

    pub fn is_poison(&self, bits: u64) -> bool {
        bits & self.sign() != 0
    }

    /// The global cell that holds `bits` in this epoch, if there is one.
    pub fn owner(&self, bits: u64, epoch: u64) -> Option<[usize; 3]> {
        let all = self.data(epoch, [0; 3]);
        let index = bits.wrapping_sub(all.first) & all.mask;
        let (z, rest) = (index / all.plane, index % all.plane);
        let cell = [rest % all.row, rest / all.row, z].map(|index| index as usize);
        let inside = (0..3).all(|axis| cell[axis] < self.domain[axis]);
        (inside && all.at(cell) == bits).then_some(cell)
    }
}

#[cfg(test)]
mod tests {
    use super::Patterns;

    #[test]
    fn a_value_names_its_cell_and_epoch() {
        for cell_bytes in [4, 8] {
            let patterns = Patterns::new([8, 6, 4], cell_bytes);
            let bits = patterns.data(3, [2, 1, 1]).at([5, 4, 2]);
            assert_eq!(patterns.owner(bits, 3), Some([7, 5, 3]));
            assert_eq!(patterns.owner(bits, 4), None);
            let poison = [0, 1].map(|rank| patterns.poison(rank, [0; 3]).at([1, 1, 1]));
            assert!(poison[0] != poison[1] && patterns.is_poison(poison[0]));
            assert_eq!(patterns.owner(poison[0], 1), None);
        }
    }
}
