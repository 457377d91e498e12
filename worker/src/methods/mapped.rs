//! What the `direct` techniques share: mapping the neighbours' memory into this rank, and the step
//! counters that synchronise access to it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::{hint, thread};

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::exchange::swap_with_peers;
use crate::memory::{Buffer, Host, Memory, MemorySpace};
use crate::ranks::World;
use crate::transport::mpi::Comm;

/// One buffer of this rank, and the peers' corresponding buffers mapped into this process.
///
/// Any view of a peer's buffer must be dropped before this is, because GPU memory may be freed only
/// after every process that imported it has unmapped it. Dropping this includes a barrier.
pub struct Mapped {
    comm: Rc<Comm>,
    pub own: Buffer,
    pub peers: BTreeMap<usize, Buffer>,
}

impl Mapped {
    /// Exports `own` to the peers of `links`, and maps their buffers. All ranks must call this.
    pub fn new(
        world: &World,
        space: &dyn MemorySpace,
        own: Buffer,
        links: &[Link],
    ) -> Result<Self, Failure> {
        let handle = world.or_skip((!links.is_empty()).then(|| own.export()).transpose())?;
        let handles = swap_with_peers(world, links, links.iter().filter_map(|_| handle.clone()));
        let handles: BTreeMap<_, _> = links.iter().map(|link| link.peer).zip(handles).collect();
        // `mapped` is created before anything is imported, so that its `Drop` also runs after a
        // failed import. `own` is then still freed only after the neighbours have unmapped it.
        let mut mapped = Self { comm: Rc::clone(&world.comm), own, peers: BTreeMap::new() };
        let import = |(peer, handle)| Ok((peer, space.import(&handle)?));
        mapped.peers = world.or_skip(handles.into_iter().map(import).collect())?;
        Ok(mapped)
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.peers.clear();
        self.comm.barrier();
    }
}

/// How many times a waiting rank spins before it starts to yield its core. That takes about a tenth
/// of a millisecond.
const SPINS_BEFORE_YIELD: u32 = 2000;

/// Synchronises neighbours through shared host memory: each rank increments its own counter, and
/// polls those of its neighbours. The host does the waiting even if the field is on a GPU, because
/// a spinning kernel would starve a neighbour that uses the same device.
pub struct StepCounters {
    counters: Mapped,
    spins_before_yield: u32,
}

impl StepCounters {
    /// Creates this rank's counter, and maps those of the peers of `links`. All ranks must call
    /// this.
    pub fn new(world: &World, links: &[Link]) -> Result<Self, Failure> {
        let own = world.or_skip(Host.allocate(8, Memory::Shared))?;
        Ok(Self {
            counters: Mapped::new(world, &Host, own, links)?,
            spins_before_yield: if world.oversubscribed { 0 } else { SPINS_BEFORE_YIELD },
        })
    }

    /// Increments this rank's counter and returns its new value. A neighbour that sees that value
    /// also sees everything that this rank wrote before.
    pub fn advance(&self) -> u64 {
        // Only this rank writes the counter, so a load and a store suffice. An atomic add would stall on the
        // cache line that the neighbours are polling.
        let own = self.counters.own.counter();
        let step = own.load(Ordering::Relaxed) + 1;
        own.store(step, Ordering::Release);
        step
    }

    /// Whether every neighbour has taken the step that this rank takes next. What they wrote before
    /// is then visible to this rank.
    pub fn are_neighbours_ahead(&self) -> bool {
        let own = self.counters.own.counter().load(Ordering::Relaxed);
        self.counters.peers.values().all(|peer| peer.counter().load(Ordering::Acquire) > own)
    }

    /// Waits until every neighbour's counter has reached `step`. What the neighbours wrote before
    /// that step is then visible to this rank.
    pub fn await_step(&self, step: u64) {
        for peer in self.counters.peers.values() {
            let mut spins = 0;
            while peer.counter().load(Ordering::Acquire) < step {
                if spins < self.spins_before_yield {
                    spins += 1;
                    hint::spin_loop();
                } else {
                    // The neighbour may be waiting for our core, or for a message of ours.
                    self.counters.comm.progress();
                    thread::yield_now();
                }
            }
        }
    }
}
