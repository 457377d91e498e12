//! Neighbours' memory mapped into this rank, and the signals that order access to it.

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

/// One buffer of this rank, and its counterparts on the peers. Views of those must be dropped
/// before this is: a GPU's memory may be freed only after every importer has let go of it.
pub struct Mapped {
    comm: Rc<Comm>,
    pub own: Buffer,
    pub peers: BTreeMap<usize, Buffer>,
}

impl Mapped {
    /// Collective.
    pub fn new(
        world: &World,
        space: &dyn MemorySpace,
        own: Buffer,
        links: &[Link],
    ) -> Result<Self, Failure> {
        let handle = world.or_skip((!links.is_empty()).then(|| own.export()).transpose())?;
        let handles = swap_with_peers(world, links, links.iter().filter_map(|_| handle.clone()));
        let handles: BTreeMap<_, _> = links.iter().map(|link| link.peer).zip(handles).collect();
        // Made before anything is imported, so that after a failure too `own` is freed only when
        // the neighbours have let go of it.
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

/// Spins before a waiting rank starts to give way, about a tenth of a millisecond.
const SPINS_BEFORE_YIELD: u32 = 2000;

/// Each rank counts its steps in host memory, where its neighbours watch. Even with a GPU the
/// host does the waiting: a kernel that spun would starve a neighbour on the same device.
pub struct StepCounters {
    counters: Mapped,
    spins_before_yield: u32,
}

impl StepCounters {
    /// Collective.
    pub fn new(world: &World, links: &[Link]) -> Result<Self, Failure> {
        let own = world.or_skip(Host.allocate(8, Memory::Shared))?;
        Ok(Self {
            counters: Mapped::new(world, &Host, own, links)?,
            spins_before_yield: if world.oversubscribed { 0 } else { SPINS_BEFORE_YIELD },
        })
    }

    /// Publishes everything written so far, and returns the number of this step.
    pub fn advance(&self) -> u64 {
        self.counters.own.counter().fetch_add(1, Ordering::AcqRel) + 1
    }

    /// Returns once every neighbour has reached `step`, with what they wrote before it visible.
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
