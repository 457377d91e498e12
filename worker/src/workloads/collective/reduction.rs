//! The operands of a reduction, and its expected result.
//!
//! The operands reach the edges of their type, but only where the result is defined and does not
//! depend on the order of evaluation. Unsigned sums and products overflow, and must wrap around.
//! Signed ones end exactly on the least or the greatest value, and never pass it. A float is such an
//! integer, as wide as its mantissa, times a power of two. None is denormal, because CPUs compute
//! slowly with those, and the same operands are timed.

use halobench_model::{Dtype, Reduce};

use crate::workloads::payload::{Payload, scramble};

/// The operands repeat after this many elements, which bounds the work of computing the result. It is
/// a prime, so that data that a library displaces by a block is noticed.
const PERIOD: usize = 251;
/// Neighbouring elements take turns at this many patterns of operands, and floats have each of those
/// at three scales.
const PATTERNS: usize = 5;
const SCALES: usize = 3;
/// Any run of this many elements has every pattern at every scale, even across the period's end.
const VARIETY: usize = PATTERNS * SCALES + PERIOD % (PATTERNS * SCALES);

/// The rule for one reduction's elements. It works in integers, which [`Self::bytes`] scales.
#[derive(Clone, Copy)]
struct Operands {
    dtype: Dtype,
    reduce: Reduce,
    ranks: usize,
}

impl Operands {
    fn is_float(self) -> bool {
        matches!(self.dtype, Dtype::F32 | Dtype::F64)
    }

    /// The least and the greatest integer that the type holds together with all between.
    fn range(self) -> [i128; 2] {
        let values = 1 << (8 * self.dtype.bytes());
        match self.dtype {
            Dtype::F32 => [1 - (1 << f32::MANTISSA_DIGITS), (1 << f32::MANTISSA_DIGITS) - 1],
            Dtype::F64 => [1 - (1 << f64::MANTISSA_DIGITS), (1 << f64::MANTISSA_DIGITS) - 1],
            Dtype::I8 | Dtype::I32 | Dtype::I64 => [-values / 2, values / 2 - 1],
            Dtype::U8 | Dtype::U32 | Dtype::U64 | Dtype::Bool => [0, values - 1],
        }
    }

    /// The role of `rank` in the element `index`. Role 0 holds the extreme operand, and rotates among the
    /// ranks.
    fn place_of(self, rank: usize, index: usize) -> usize {
        (rank + index / (PATTERNS * SCALES) * 7919) % self.ranks
    }

    fn operand(self, place: usize, index: usize) -> i128 {
        let [least, most] = self.range();
        let random = |place: usize, low: i128, high: i128| {
            low + i128::from(scramble(((index as u64) << 32) ^ place as u64)) % (high - low + 1)
        };
        // Each addend of a signed sum gets a share of the range. If those would be tiny, the later
        // ranks add nothing.
        let addends = (self.ranks as i128).min(most / 8);
        let addend = |place: usize| {
            if (place as i128) < addends { random(place, 1, most / addends) } else { 0 }
        };
        let others = || (1..self.ranks).map(addend).sum::<i128>();
        let sign = || 2 * random(place, 0, 1) - 1;
        // At the greatest scale, one more than the greatest integer is infinity.
        let beyond = i128::from(self.is_float());
        match (self.reduce, least < 0, index % PATTERNS, place) {
            (Reduce::Min | Reduce::Max, _, pattern @ 0..4, 0) => {
                [least, most, least - beyond, most + beyond][pattern]
            }
            (Reduce::Min | Reduce::Max, ..) => random(place, least + 1, most - 1),

            (_, false, 0, _) | (Reduce::Sum, false, 1, 0) => most,
            (Reduce::Sum, false, 1, _) => i128::from(place == 1),
            (Reduce::Sum, false, ..) => random(place, 0, most),
            // Odd factors keep the wrapped product from becoming zero, so every rank's operand affects the
            // result.
            (Reduce::Prod, false, ..) => random(place, 0, most) | 1,

            (Reduce::Sum, true, 0, 0) => most - others(),
            (Reduce::Sum, true, 0, _) => addend(place),
            (Reduce::Sum, true, 1, 0) => least + others(),
            (Reduce::Sum, true, 1, _) => -addend(place),
            (Reduce::Sum, true, 2, 0) => least,
            (Reduce::Sum, true, 2, _) => {
                if place == 1 {
                    most
                } else {
                    0
                }
            }
            (Reduce::Sum, true, 3, _) => i128::from((place as i128) < addends),
            (Reduce::Sum, true, ..) => sign() * addend(place),

            (Reduce::Prod, true, 0, 0) => least / 2,
            (Reduce::Prod, true, 0, _) => 1 + i128::from(place == 1),
            (Reduce::Prod, true, 1, 0) => most,
            (Reduce::Prod, true, 2, 0) => -most,
            (Reduce::Prod, true, 3 | 4, 0) => random(0, 1, most / 3),
            (Reduce::Prod, true, 3 | 4, 1) => 3 * sign(),
            (Reduce::Prod, true, ..) => sign(),
        }
    }

    fn combine(self, a: i128, b: i128) -> i128 {
        match self.reduce {
            Reduce::Sum => a + b,
            Reduce::Min => a.min(b),
            Reduce::Max => a.max(b),
            Reduce::Prod => a.wrapping_mul(b),
        }
    }

    /// The scale of a float: one, the one that makes its greatest integer the greatest finite number,
    /// or the least normal number.
    fn scale(self, index: usize) -> f64 {
        let [greatest, least] = match self.dtype {
            Dtype::F32 => [f32::MAX, f32::MIN_POSITIVE].map(f64::from),
            _ => [f64::MAX, f64::MIN_POSITIVE],
        };
        [1.0, greatest / self.range()[1] as f64, least][index / PATTERNS % SCALES]
    }

    /// Integers wrap around to the width of their type.
    fn bytes(self, value: i128, scale: f64) -> Vec<u8> {
        match self.dtype {
            Dtype::F64 => (value as f64 * scale).to_ne_bytes().into(),
            Dtype::F32 => ((value as f64 * scale) as f32).to_ne_bytes().into(),
            Dtype::I64 | Dtype::U64 => (value as u64).to_ne_bytes().into(),
            Dtype::I32 | Dtype::U32 => (value as u32).to_ne_bytes().into(),
            Dtype::I8 | Dtype::U8 | Dtype::Bool => vec![value as u8],
        }
    }

    fn of_rank(self, rank: usize) -> Vec<u8> {
        let element = |index| {
            let place = self.place_of(rank, index);
            // In a product the scales would multiply, so only one rank's factor is scaled.
            let is_scaled = self.reduce != Reduce::Prod || place == 0;
            self.bytes(self.operand(place, index), if is_scaled { self.scale(index) } else { 1.0 })
        };
        (0..PERIOD).flat_map(element).collect()
    }

    /// The result of the first `contributors` ranks.
    fn result(self, contributors: usize) -> Vec<u8> {
        let element = |index| {
            let places = (0..contributors).map(|rank| self.place_of(rank, index));
            let is_scaled = self.reduce != Reduce::Prod || places.clone().any(|place| place == 0);
            let result =
                places.map(|place| self.operand(place, index)).reduce(|a, b| self.combine(a, b));
            self.bytes(result.unwrap_or(0), if is_scaled { self.scale(index) } else { 1.0 })
        };
        (0..PERIOD).flat_map(element).collect()
    }
}

/// One period of a rank's operands, and of the result. Each epoch begins further along it.
pub struct Reduction {
    operands: Vec<u8>,
    result: Vec<u8>,
    element_bytes: usize,
    /// The elements by which an epoch advances.
    step: usize,
}

impl Reduction {
    /// This rank gets the result of the first `contributors` ranks, from the element `first` on.
    pub fn new(
        dtype: Dtype,
        reduce: Reduce,
        [rank, ranks]: [usize; 2],
        count: usize,
        (contributors, first): (usize, usize),
    ) -> Self {
        let rule = Operands { dtype, reduce, ranks };
        let (operands, mut result) = (rule.of_rank(rank), rule.result(contributors));
        result.rotate_left(first % PERIOD * dtype.bytes());
        Self { operands, result, element_bytes: dtype.bytes(), step: count.clamp(1, VARIETY) }
    }

    /// The number of epochs that it takes a short message to meet every pattern at every scale.
    pub fn epochs_to_cover(&self) -> usize {
        VARIETY.div_ceil(self.step)
    }

    fn payload<'a>(&self, period: &'a [u8], epoch: u64) -> Payload<'a> {
        Payload::Periodic {
            period,
            first: epoch as usize * self.step % PERIOD * self.element_bytes,
        }
    }

    pub fn operands(&self, epoch: u64) -> Payload<'_> {
        self.payload(&self.operands, epoch)
    }

    pub fn result(&self, epoch: u64) -> Payload<'_> {
        self.payload(&self.result, epoch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reduces the ranks' operands in the type's own arithmetic, in three orders. Each must give the
    /// expected result, which is returned. `apply` gives `None` where the result is not defined.
    fn reduced<T: Copy, const N: usize>(
        rule: Operands,
        decode: fn([u8; N]) -> T,
        encode: fn(T) -> [u8; N],
        apply: impl Fn(T, T) -> Option<T>,
    ) -> Vec<T> {
        let all = Vec::from_iter((0..rule.ranks).map(|rank| rule.of_rank(rank)));
        let element = |bytes: &[u8], index: usize| decode(bytes.as_chunks().0[index]);
        let expected = rule.result(rule.ranks);
        for order in [|rank: u64| rank, |rank: u64| !rank, scramble] {
            let mut ranks = Vec::from_iter(0..rule.ranks);
            ranks.sort_by_key(|&rank| order(rank as u64));
            let result = (0..PERIOD).flat_map(|index| {
                let operands = ranks.iter().map(|&rank| element(&all[rank], index));
                encode(operands.reduce(|a, b| apply(a, b).expect("it is defined")).unwrap())
            });
            assert!(
                result.eq(expected.clone()),
                "{} {} on {}",
                rule.dtype,
                rule.reduce,
                rule.ranks
            );
        }
        (0..PERIOD).map(|index| element(&expected, index)).collect()
    }

    /// Gives the sums and the products of a type for several numbers of ranks, and checks that its
    /// minima and maxima reach its edges.
    macro_rules! sums_and_products {
        ($type:ty, $dtype:ident, $sum:expr, $product:expr) => {
            [1, 2, 3, 17, 300].map(|ranks| {
                let [sums, products, minima, maxima] =
                    [Reduce::Sum, Reduce::Prod, Reduce::Min, Reduce::Max].map(|reduce| {
                        let rule = Operands { dtype: Dtype::$dtype, reduce, ranks };
                        let apply = |a: $type, b: $type| match reduce {
                            Reduce::Sum => $sum(a, b),
                            Reduce::Prod => $product(a, b),
                            Reduce::Min => Some(a.min(b)),
                            Reduce::Max => Some(a.max(b)),
                        };
                        reduced(rule, <$type>::from_ne_bytes, <$type>::to_ne_bytes, apply)
                    });
                assert!(minima.contains(&<$type>::MIN) && maxima.contains(&<$type>::MAX));
                (sums, products)
            })
        };
    }

    #[test]
    fn signed_results_reach_the_edges_and_never_overflow() {
        macro_rules! check {
            ($($type:ty: $dtype:ident),+) => {$(
                let all = sums_and_products!($type, $dtype, <$type>::checked_add, <$type>::checked_mul);
                for (sums, products) in &all[1..] {
                    for edge in [<$type>::MIN, <$type>::MAX] {
                        assert!(sums.contains(&edge) && products.contains(&edge));
                    }
                }
            )+};
        }
        check!(i8: I8, i32: I32, i64: I64);
    }

    #[test]
    fn unsigned_results_wrap_around() {
        macro_rules! check {
            ($($type:ty: $dtype:ident),+) => {$(
                let sum = |a: $type, b| Some(a.wrapping_add(b));
                let product = |a: $type, b| Some(a.wrapping_mul(b));
                let (sums, products) = &sums_and_products!($type, $dtype, sum, product)[1];
                assert_eq!((sums[0], sums[1], products[0]), (<$type>::MAX - 1, 0, 1));
            )+};
        }
        check!(u8: U8, u32: U32, u64: U64);
    }

    #[test]
    fn float_results_reach_the_edges_and_stay_normal() {
        macro_rules! check {
            ($($type:ty: $dtype:ident),+) => {$(
                let normal = |value: $type| (value.is_normal() || value == 0.0).then_some(value);
                let all = sums_and_products!($type, $dtype, |a, b| normal(a + b), |a, b| normal(a * b));
                for (sums, products) in &all {
                    for edge in [<$type>::MIN, <$type>::MAX] {
                        assert!(sums.contains(&edge) && products.contains(&edge));
                    }
                }
                assert!(all[0].0.contains(&<$type>::MIN_POSITIVE));
            )+};
        }
        check!(f32: F32, f64: F64);
    }
}
