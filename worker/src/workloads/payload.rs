//! The data that the `p2p`, `links` and `collective` workloads are verified with. It is computed
//! piece by piece wherever it is written or checked, so no rank holds a copy of a large message.

use std::iter;

use halobench_model::{Dtype, VERIFIED_CHUNK_BYTES};

use crate::memory::{Buffer, MemorySpace};
use crate::workloads::mismatch::Mismatch;

/// On the host, a piece and its copy fit in the first-level cache, and displace little of the message.
const HOST_CHUNK_BYTES: usize = 8 << 10;
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// Spreads the bits of a number, so that neighbouring inputs give unrelated outputs.
pub fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 31)).wrapping_add(1).wrapping_mul(GOLDEN_RATIO);
    let number = (number ^ (number >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    number ^ (number >> 32)
}

/// What a buffer holds, or should hold.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// The data that the first of two ranks sends to the second. `epoch` counts how often it was
    /// rewritten, and changes every byte from one time to the next.
    Message { ends: [usize; 2], epoch: u64 },
    /// The bytes of `period` again and again, beginning with that at `first`.
    Periodic { period: &'a [u8], first: usize },
}

/// Writes and checks the buffers of one rank.
#[derive(Clone, Copy)]
pub struct Payloads<'a> {
    pub space: &'a dyn MemorySpace,
    pub dtype: Dtype,
    pub rank: usize,
}

impl Payload<'_> {
    /// Fills `words` with the payload from its byte `offset` on, which is a multiple of eight.
    fn generate(self, dtype: Dtype, offset: usize, words: &mut [[u8; 8]]) {
        match self {
            Self::Message { ends: [source, target], epoch } => {
                // A `bool` is 0 or 1, and a float without the top bit of its exponent is finite.
                let valid_bits: u64 = match dtype {
                    Dtype::Bool => 0x0101_0101_0101_0101,
                    Dtype::F32 => !0x4000_0000_4000_0000,
                    Dtype::F64 => !0x4000_0000_0000_0000,
                    _ => !0,
                };
                let seed = scramble(scramble(source as u64) ^ target as u64);
                let mut state = seed.wrapping_add(GOLDEN_RATIO.wrapping_mul(offset as u64 / 8));
                let in_every_byte = u64::from_ne_bytes([epoch as u8; 8]);
                for word in words {
                    *word = ((state ^ (state >> 31) ^ in_every_byte) & valid_bits).to_ne_bytes();
                    state = state.wrapping_add(GOLDEN_RATIO);
                }
            }
            Self::Periodic { period, first } => {
                let mut rest = words.as_flattened_mut();
                for part in iter::once(&period[(first + offset) % period.len()..])
                    .chain(iter::repeat(period))
                {
                    let Some(whole) = rest.split_off_mut(..part.len()) else {
                        return rest.copy_from_slice(&part[..rest.len()]);
                    };
                    whole.copy_from_slice(part);
                }
            }
        }
    }
}

impl Payloads<'_> {
    /// Calls `visit` with each piece of `buffer`, its offset and its part of `payload`, until that
    /// returns something.
    fn find_in_pieces<T>(
        self,
        payload: Payload,
        buffer: &Buffer,
        mut visit: impl FnMut(&Buffer, usize, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let chunk = if self.space.is_gpu() { VERIFIED_CHUNK_BYTES } else { HOST_CHUNK_BYTES };
        let mut words = vec![[0; 8]; buffer.bytes().min(chunk).div_ceil(8)];
        (0..buffer.bytes()).step_by(chunk).find_map(|offset| {
            let bytes = chunk.min(buffer.bytes() - offset);
            payload.generate(self.dtype, offset, &mut words[..bytes.div_ceil(8)]);
            visit(&buffer.slice(offset, bytes), offset, &words.as_flattened()[..bytes])
        })
    }

    pub fn write(self, payload: Payload, buffer: &Buffer) {
        self.find_in_pieces::<()>(payload, buffer, |piece, _, bytes| {
            self.space.upload(bytes, piece);
            None
        });
    }

    /// The error names the first element that differs, counting from `first_element`.
    pub fn check(
        self,
        payload: Payload,
        buffer: &Buffer,
        first_element: usize,
    ) -> Result<(), Mismatch> {
        let Self { space, dtype, rank } = self;
        let fault = self.find_in_pieces(payload, buffer, |piece, offset, expected| {
            let found = Some(space.download(piece)).filter(|found| found != expected)?;
            let pairs = expected.chunks(dtype.bytes()).zip(found.chunks(dtype.bytes()));
            let indices = first_element + offset / dtype.bytes()..;
            let (index, (expected, found)) = indices.zip(pairs).find(|(_, (a, b))| a != b)?;
            let [expected, found] = [expected, found].map(|element| {
                String::from_iter(element.iter().rev().map(|byte| format!("{byte:02x}")))
            });
            Some(format!(
                "rank {rank} {dtype} element {index}: expected 0x{expected}, found 0x{found}"
            ))
        });
        fault.map(Mismatch).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Host, Memory};

    fn written(dtype: Dtype, payload: Payload, bytes: usize) -> (Payloads<'static>, Buffer) {
        let payloads = Payloads { space: &Host, dtype, rank: 3 };
        let buffer = Host.allocate(bytes, Memory::Private).unwrap();
        payloads.write(payload, &buffer);
        (payloads, buffer)
    }

    #[test]
    fn every_byte_of_a_message_changes_from_one_epoch_to_the_next() {
        for (&dtype, epoch) in Dtype::ALL.iter().zip(250..) {
            let [old, new] = [epoch, epoch + 1].map(|epoch| {
                Host.download(&written(dtype, Payload::Message { ends: [0, 1], epoch }, 20_008).1)
            });
            assert!(old.iter().zip(&new).all(|(a, b)| a != b), "{dtype}");
            assert_ne!(new[..HOST_CHUNK_BYTES], new[HOST_CHUNK_BYTES..][..HOST_CHUNK_BYTES]);
        }
    }

    #[test]
    fn a_period_continues_across_pieces() {
        let (_, buffer) =
            written(Dtype::U8, Payload::Periodic { period: &[1, 2, 3], first: 2 }, 20_001);
        assert_eq!(Host.download(&buffer), [3, 1, 2].repeat(6667));
    }

    #[test]
    fn one_wrong_bit_is_found_anywhere() {
        let payload = Payload::Message { ends: [1, 0], epoch: 7 };
        for place in [0, HOST_CHUNK_BYTES - 1, HOST_CHUNK_BYTES, 20_003] {
            let (payloads, buffer) = written(Dtype::I32, payload, 20_004);
            assert_eq!(payloads.check(payload, &buffer, 10), Ok(()));
            let byte = buffer.slice(place, 1);
            Host.upload(&[Host.download(&byte)[0] ^ 4], &byte);
            let fault = payloads.check(payload, &buffer, 10).unwrap_err().0;
            assert!(
                fault.starts_with(&format!("rank 3 i32 element {}:", 10 + place / 4)),
                "{fault}"
            );
        }
    }
}
