//! Generates and checks the data that the `p2p` and `collective` workloads are verified with.

use halobench_model::{Dtype, Reduce};

/// The operands of a reduction repeat after this many elements, which bounds the work of computing
/// the expected result.
const PERIOD: usize = 251;

/// Spreads the bits of a number, so that neighbouring inputs give unrelated outputs.
pub fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 31)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let number = (number ^ (number >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    number ^ (number >> 32)
}

fn append(bytes: &mut Vec<u8>, dtype: Dtype, value: i128) {
    match dtype {
        Dtype::F64 => bytes.extend((value as f64).to_ne_bytes()),
        Dtype::F32 => bytes.extend((value as f32).to_ne_bytes()),
        Dtype::I64 | Dtype::U64 => bytes.extend((value as u64).to_ne_bytes()),
        Dtype::I32 | Dtype::U32 => bytes.extend((value as u32).to_ne_bytes()),
        Dtype::I8 | Dtype::U8 => bytes.push(value as u8),
        Dtype::Bool => bytes.push(value as u8 & 1),
    }
}

fn elements(dtype: Dtype, count: usize, value: impl Fn(usize) -> i128) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(count * dtype.bytes());
    (0..count).for_each(|index| append(&mut bytes, dtype, value(index)));
    bytes
}

/// The data that rank `source` sends to rank `target`. `epoch` numbers the checks, so that data
/// left over from an earlier check does not pass a later one.
pub fn message(dtype: Dtype, count: usize, [source, target]: [usize; 2], epoch: u64) -> Vec<u8> {
    let seed = scramble(scramble(source as u64 ^ (epoch << 32)) ^ target as u64);
    elements(dtype, count, |index| i128::from(scramble(seed.wrapping_add(index as u64)) as i64))
}

/// The data that a receive buffer holds before a check. It differs from `expected` in every
/// element. Only the lowest bit of each byte is flipped, so that a `bool` stays valid too.
pub fn poison(expected: &[u8]) -> Vec<u8> {
    expected.iter().map(|byte| byte ^ 1).collect()
}

/// Compares two buffers. The error names the first element that differs.
pub fn compare(dtype: Dtype, rank: usize, expected: &[u8], found: &[u8]) -> Result<(), String> {
    if expected == found {
        return Ok(());
    }
    let pairs = expected.chunks(dtype.bytes()).zip(found.chunks(dtype.bytes()));
    let (index, (expected, found)) =
        pairs.enumerate().find(|(_, (a, b))| a != b).expect("they differ");
    let hex =
        |element: &[u8]| element.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>();
    let (expected, found) = (hex(expected), hex(found));
    Err(format!("rank {rank} {dtype} element {index}: expected 0x{expected}, found 0x{found}"))
}

/// Generates the operands of an `allreduce`, and its expected result.
///
/// The result is exact in any order of evaluation. It never overflows, because libraries differ in
/// how they treat overflow. For each element one rank holds an extreme value, which is negative in
/// a signed type and has the top bit set in an unsigned one. An MPI that confuses signed and
/// unsigned types therefore gives a different result.
pub struct Reduction {
    pub dtype: Dtype,
    pub reduce: Reduce,
    pub ranks: usize,
    pub epoch: u64,
}

impl Reduction {
    fn operand(&self, rank: usize, index: usize) -> i128 {
        let noise = |salt: usize| {
            i128::from(scramble((self.epoch << 48) ^ ((index as u64) << 32) ^ salt as u64) % 8)
        };
        let bits = 8 * self.dtype.bytes() as u32;
        let (extreme, addends) = match self.dtype {
            Dtype::U8 | Dtype::U32 | Dtype::U64 => (1 << (bits - 1), 1 << (bits - 5)),
            Dtype::F32 | Dtype::F64 => (-(1 << 22), 1 << 19),
            _ => (-(1 << (bits - 2)), 1 << (bits - 5)),
        };
        let distance = (rank + index + self.epoch as usize) % self.ranks;
        match (self.reduce, distance) {
            (Reduce::Prod, 0) => (extreme / 2) + noise(0) % 4,
            (Reduce::Prod, 1) => 2,
            (Reduce::Prod, _) => 1,
            (_, 0) => extreme + noise(0),
            (Reduce::Sum, _) if distance >= addends => 0,
            _ => 1 + noise(rank + 1),
        }
    }

    pub fn operands(&self, rank: usize, count: usize) -> Vec<u8> {
        elements(self.dtype, count, |index| self.operand(rank, index % PERIOD))
    }

    pub fn result(&self, count: usize) -> Vec<u8> {
        let combine = |a: i128, b: i128| match self.reduce {
            Reduce::Sum => a + b,
            Reduce::Min => a.min(b),
            Reduce::Max => a.max(b),
            Reduce::Prod => a * b,
        };
        let element = |index| {
            (0..self.ranks).map(|rank| self.operand(rank, index)).reduce(combine).unwrap_or(0)
        };
        let period: Vec<i128> = (0..count.min(PERIOD)).map(element).collect();
        elements(self.dtype, count, |index| period[index % PERIOD])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_type_in_place_of_an_unsigned_one_changes_min_and_max() {
        let reduction = |reduce| Reduction { dtype: Dtype::U8, reduce, ranks: 3, epoch: 1 };
        let operands = [0, 1, 2].map(|rank| reduction(Reduce::Max).operands(rank, 1)[0]);
        assert_eq!(reduction(Reduce::Max).result(1), [operands.into_iter().max().unwrap()]);
        let as_signed = operands.map(|byte| byte as i8);
        assert_ne!(reduction(Reduce::Max).result(1)[0], as_signed.into_iter().max().unwrap() as u8);
        assert_ne!(reduction(Reduce::Min).result(1)[0], as_signed.into_iter().min().unwrap() as u8);
    }

    #[test]
    fn narrow_types_never_overflow() {
        for (dtype, range) in [(Dtype::U8, 0..=255), (Dtype::I8, -128..=127)] {
            for ranks in [1, 2, 5, 1000] {
                let operands = |reduce| {
                    (0..ranks).map(move |rank| {
                        Reduction { dtype, reduce, ranks, epoch: 2 }.operand(rank, 7)
                    })
                };
                assert!(range.contains(&operands(Reduce::Sum).sum::<i128>()));
                assert!(range.contains(&operands(Reduce::Prod).product::<i128>()));
            }
        }
    }
}
