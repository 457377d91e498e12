//! The `direct` technique that needs no buffer: a rank maps its neighbours' fields, and writes each
//! face directly into their ghosts.

use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Axis, HaloPlan, Link};

use super::mapped::{Mapped, StepCounters};
use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{CopyMode, MemorySpace, Move, Stream, Task, limit_mapping_to};

struct DirectWrite {
    space: Rc<dyn MemorySpace>,
    copies: Task,
    step_counters: StepCounters,
    _fields: Mapped,
}

/// Builds the variant that writes with ordinary, cached stores.
///
/// In each plane a y face is a row or two, right next to ghosts that the neighbour writes. The
/// hardware prefetcher runs on past the end of a row, so each face is copied in the direction that
/// leads away from those ghosts. Otherwise the two cores would take those cache lines from each
/// other in every exchange.
pub fn cached(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    build(setup, links, |link| match link.direction.0[1] {
        1 => CopyMode::Falling,
        _ => CopyMode::Rising,
    })
}

/// Builds the variant that writes with non-temporal stores. It is quicker where two cores share no
/// cache, and fetching a line from the other core's cache is slower than reading it from memory.
pub fn streamed(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    build(setup, links, |_| CopyMode::Streaming)
}

fn build(
    setup: Setup,
    links: &[Link],
    mode: fn(&Link) -> CopyMode,
) -> Result<Box<dyn Exchange>, Failure> {
    let Setup { world, field, .. } = setup;
    let (links, mut moves) = setup.split(links);
    let step_counters = StepCounters::new(world, &links)?;
    let fields = Mapped::new(world, &*field.space, field.buffer.clone(), &links)?;
    moves.extend(links.iter().map(|link| {
        let peer = HaloPlan::of(&field.plan.decomposition, Axis::Faces, link.peer);
        let ghosts = peer.ghosts(link.direction.opposite());
        let target = field.storage.view(&fields.peers[&link.peer], peer.padded(), ghosts);
        if !field.space.is_gpu() && link.direction.leading_axis() == 1 {
            limit_mapping_to(&target);
        }
        Move::new(field.view(link.send), target).with_mode(mode(link))
    }));
    let (space, copies) = (Rc::clone(&field.space), field.space.copies(moves));
    Ok(Box::new(DirectWrite { space, copies, step_counters, _fields: fields }))
}

impl Exchange for DirectWrite {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        // A neighbour may still be reading its old ghosts, so wait until it has entered this
        // exchange. An application has no barrier that would rule this out, so the handshake is
        // timed as part of the exchange.
        self.step_counters.await_step(self.step_counters.advance());
        (self.copies)();
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.space.sync(Stream::Data);
        self.step_counters.await_step(self.step_counters.advance());
    }
}
