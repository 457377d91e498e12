//! The `partitioned` method: each face is one partitioned message of MPI 4. It is packed part by part,
//! and each part is marked ready as soon as it is packed.

use std::mem;
use std::ops::Range;
use std::rc::Rc;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::packed_faces::{PackedFaces, part_of};
use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{MemorySpace, StagingBuffer, Stream, Task};
use crate::transport::mpi::{Partitioned, PartitionedCalls};

/// The fewest bytes of the largest face that are worth a part of their own. On a GPU, each part costs
/// a kernel launch and a wait.
const HOST_PART_BYTES: usize = 32 << 10;
const GPU_PART_BYTES: usize = 1 << 20;
const MAX_PARTS: usize = 8;

/// One slice of every face.
struct Part {
    pack: Task,
    unpack: Task,
    /// This part's slice of each face's send buffer.
    slices: Vec<StagingBuffer>,
    /// For each message, the bytes that have been packed once this part is done.
    filled_bytes: Vec<usize>,
}

struct PartitionedExchange {
    space: Rc<dyn MemorySpace>,
    parts: Vec<Part>,
    receive: StagingBuffer,
    messages: Partitioned,
}

pub fn build(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let calls = setup.world.or_skip(PartitionedCalls::find())?;
    let (space, storage, (links, mut wraps)) =
        (&setup.field.space, setup.field.storage, setup.split(links));
    let part_bytes = if space.is_gpu() { GPU_PART_BYTES } else { HOST_PART_BYTES };
    let largest = links.iter().map(|link| storage.bytes(link.send.cells)).max().unwrap_or(0);
    let count = (setup.world.comm.max(largest as f64) as usize / part_bytes).clamp(1, MAX_PARTS);
    let whole = PackedFaces::allocate(setup, links)?;

    let mut filled_bytes = vec![0; whole.links.len()];
    let part = |index| {
        let links = Vec::from_iter(whole.links.iter().map(|link| part_of(link, index, count)));
        let next_place = |((link, face), filled): ((&Link, &Range<usize>), &mut usize)| {
            let start = face.start + *filled;
            *filled += storage.bytes(link.send.cells);
            start..face.start + *filled
        };
        let places =
            links.iter().zip(&whole.places).zip(&mut filled_bytes).map(next_place).collect();
        let part = PackedFaces {
            setup,
            links,
            places,
            send: whole.send.clone(),
            receive: whole.receive.clone(),
        };
        Part {
            pack: space.copies(mem::take(&mut wraps).into_iter().chain(part.packing()).collect()),
            unpack: space.copies(part.unpacking().collect()),
            slices: part
                .places
                .iter()
                .map(|place| part.send.slice(place.start, place.len()))
                .collect(),
            filled_bytes: filled_bytes.clone(),
        }
    };
    Ok(Box::new(PartitionedExchange {
        space: Rc::clone(space),
        parts: (0..count).map(part).collect(),
        messages: Partitioned::new(&setup.world.comm, calls, whole.messages(), count),
        receive: whole.receive,
    }))
}

impl Exchange for PartitionedExchange {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.messages.start();
        for part in &self.parts {
            phases.begin(Phase::Pack);
            (part.pack)();
            part.slices.iter().for_each(StagingBuffer::push);
            self.space.sync(Stream::Data);
            phases.begin(Phase::Transfer);
            self.messages.mark_ready(&part.filled_bytes);
        }
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.messages.wait();
        phases.begin(Phase::Unpack);
        self.receive.pull();
        self.parts.iter().for_each(|part| (part.unpack)());
        self.space.sync(Stream::Data);
    }
}
