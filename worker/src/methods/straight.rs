//! `direct` with no buffer: each face is written straight into the neighbour's ghosts.

use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Axis, HaloPlan, Link};

use super::mapped::{Beacons, Mapped};
use super::{Exchange, Setup};
use crate::copy::{Move, View};
use crate::phases::{Phase, Phases};
use crate::space::{Lane, Space, Task};

struct Straight {
    space: Rc<dyn Space>,
    copies: Task,
    beacons: Beacons,
    _fields: Mapped,
}

pub fn build(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let Setup { world, field, .. } = setup;
    let (links, mut moves) = setup.split(links);
    let beacons = Beacons::new(world, &links)?;
    let fields = Mapped::new(world, &*field.space, field.buffer.clone(), &links)?;
    moves.extend(links.iter().map(|link| {
        let peer = HaloPlan::of(&field.plan.decomposition, Axis::Faces, link.peer);
        let ghosts = peer.ghosts(link.direction.opposite());
        let target = View::new(&fields.peers[&link.peer], field.dtype.bytes(), peer.padded(), ghosts);
        Move::new(field.view(link.send), target)
    }));
    let (space, copies) = (Rc::clone(&field.space), field.space.copies(moves));
    Ok(Box::new(Straight { space, copies, beacons, _fields: fields }))
}

impl Exchange for Straight {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        // A neighbour may still be reading its old ghosts. An application has no barrier to rule
        // that out, so this handshake is part of the cost.
        self.beacons.await_step(self.beacons.advance());
        (self.copies)();
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.space.sync(Lane::Data);
        self.beacons.await_step(self.beacons.advance());
    }
}
