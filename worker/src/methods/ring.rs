//! The `direct` technique for thin faces, which passes them through a small ring buffer in
//! shared memory.
//!
//! An x face has only a few cells in each cache line, and the ghosts share those lines. Writing
//! into a neighbour's ghosts would make both cores contend for every line. Instead, a rank packs
//! chunk `c` into a slot of the ring, and then unpacks the neighbour's chunk `c - 1` while its own
//! rows are still in cache.
//!
//! The ring has two halves, one in each rank's memory. On the host, a rank packs into the slot that
//! it has last unpacked. It still holds those cache lines, so they cross between the cores only once
//! for each chunk. Nobody else can be using that slot, so no acknowledgement is needed.
//!
//! The time goes to cache misses in the copy loop. Other chunk sizes, fusing the pack with the unpack,
//! and streaming stores into the ring are no faster.
//!
//! A GPU always writes into its neighbour's half, and has a single chunk. A rank that packs step `s`
//! has seen the neighbour's step `s - 1`, which followed its unpacking of step `s - 2`. So two slots
//! are enough there too.

use std::mem;
use std::rc::Rc;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::exchange::swap_with_peers;
use super::mapped::{Mapped, StepCounters};
use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{
    Buffer, CACHE_LINE, CopyMode, Memory, MemorySpace, Move, PREFETCH_BYTES, Stream, Task,
};

/// The number of cache lines of one face that make up a chunk. Two chunks must fit in a core's
/// private cache.
const CHUNK_LINES: usize = 1024;
/// Slots lie this far apart, so that prefetching beyond one never takes lines from the next.
const SLOT_GAP: usize = 2 * PREFETCH_BYTES;
/// The number of slots in each half of the ring.
const SLOTS: usize = 2;

/// The packing and unpacking of one chunk of every face, through one slot of each ring.
struct Step {
    pack: Task,
    unpack: Task,
}

struct Ring {
    space: Rc<dyn MemorySpace>,
    /// The steps of one exchange. If an exchange has a single chunk, these are the steps of two
    /// consecutive exchanges, which use different slots.
    steps: Vec<Step>,
    chunks: usize,
    /// The index in `steps` at which the next exchange begins.
    cursor: usize,
    /// The value of this rank's step counter after its latest pack.
    packed: u64,
    /// Whether the unpacking of this exchange was queued while its packing was still under way.
    is_unpacking: bool,
    step_counters: StepCounters,
    _rings: Mapped,
}

/// The number of chunks that each face is cut into. It must be the same on every rank, because the
/// step counters advance once per chunk. All ranks must call this.
fn chunk_count(Setup { world, field, .. }: Setup, links: &[Link]) -> usize {
    let lines = |link: &Link| field.storage.cache_lines(link.send.cells);
    let most = world.comm.max(links.iter().map(lines).max().unwrap_or(0) as f64) as usize;
    match most.div_ceil(CHUNK_LINES) {
        // A GPU uses a single chunk, because each would cost two kernel launches and two waits.
        chunks if chunks <= 1 || field.space.is_gpu() => 1,
        chunks => chunks.next_multiple_of(2 * SLOTS),
    }
}

pub fn build(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let Setup { world, field, .. } = setup;
    let (space, storage) = (&field.space, field.storage);
    let (links, wraps) = setup.split(links);
    let chunks = chunk_count(setup, &links);
    // The packing of a chunk comes this many steps after the unpacking that frees its slot.
    let lag = chunks.min(SLOTS);
    let slot_bytes = |link: &Link| {
        storage.bytes(link.send.part(0, chunks).cells).next_multiple_of(2 * CACHE_LINE) + SLOT_GAP
    };

    let (mut offsets, mut bytes) = (Vec::new(), 0);
    for link in &links {
        offsets.push(bytes);
        bytes += SLOTS * slot_bytes(link);
    }
    let own = world.or_skip(space.allocate(bytes, Memory::Shared))?;
    let step_counters = StepCounters::new(world, &links)?;
    let rings = Mapped::new(world, &**space, own, &links)?;
    let their_offsets = swap_with_peers(world, &links, offsets.iter().copied());

    let step = |number: usize| {
        let index = number % chunks;
        let (place, is_swapped) = match space.is_gpu() {
            true => (number % SLOTS, false),
            false => (number % lag, number / lag % 2 == 1),
        };
        let mut pack = if index == 0 { wraps.clone() } else { Vec::new() };
        let mut unpack = Vec::new();
        for (n, link) in links.iter().enumerate() {
            let (face, ghosts) = (link.send.part(index, chunks), link.receive.part(index, chunks));
            let slot = |half: &Buffer, offset: usize| {
                let slot = half.slice(offset + place * slot_bytes(link), slot_bytes(link));
                storage.dense(&slot, face.cells)
            };
            let (own, theirs) =
                (slot(&rings.own, offsets[n]), slot(&rings.peers[&link.peer], their_offsets[n]));
            let (outgoing, incoming) = if is_swapped { (own, theirs) } else { (theirs, own) };
            pack.push(Move::new(field.view(face), outgoing));
            unpack.push(Move::new(incoming, field.view(ghosts)).with_mode(CopyMode::Claiming));
        }
        Step { pack: space.copies(pack), unpack: space.copies(unpack) }
    };
    let steps = (0..chunks.max(2)).map(step).collect();
    Ok(Box::new(Ring {
        space: Rc::clone(space),
        steps,
        chunks,
        cursor: 0,
        packed: 0,
        is_unpacking: false,
        step_counters,
        _rings: rings,
    }))
}

impl Ring {
    fn pack(&mut self, chunk: usize, phases: &mut Phases) {
        phases.begin(Phase::Pack);
        let step = &self.steps[self.cursor + chunk];
        (step.pack)();
        // Queue the unpack kernel while the pack kernel still runs, if the neighbours' data is ready.
        // Otherwise the GPU would go idle and switch to any other rank that shares it, which costs two
        // context switches.
        self.space.sync_polling(&mut || {
            if !self.is_unpacking
                && !phases.is_clocked()
                && self.step_counters.are_neighbours_ahead()
            {
                (step.unpack)();
                self.is_unpacking = true;
            }
        });
        self.packed = self.step_counters.advance();
    }
}

impl Exchange for Ring {
    fn start(&mut self, phases: &mut Phases) {
        self.pack(0, phases);
    }

    fn finish(&mut self, phases: &mut Phases) {
        for chunk in 0..self.chunks {
            let step = self.packed;
            if chunk + 1 < self.chunks {
                self.pack(chunk + 1, phases);
            }
            phases.begin(Phase::Transfer);
            self.step_counters.await_step(step);
            phases.begin(Phase::Unpack);
            if !mem::take(&mut self.is_unpacking) {
                (self.steps[self.cursor + chunk].unpack)();
            }
        }
        self.space.sync(Stream::Data);
        self.cursor = (self.cursor + self.chunks) % self.steps.len();
    }
}
