//! An exchange whose steps are all queued on one stream of a GPU, and waited for once.

use std::rc::Rc;

use halobench_model::Link;

use super::exchange::in_sequence;
use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{MemorySpace, Move, Stream, Task};

pub struct OnStream {
    pub space: Rc<dyn MemorySpace>,
    pub steps: Vec<(Phase, Task)>,
}

/// The links that a GPU library moves, and local copies for the others. A single rank has the
/// library move its faces to itself, so that the case still measures that library.
pub fn split_for_library(setup: Setup, links: &[Link]) -> (Vec<Link>, Vec<Move>) {
    if setup.world.comm.size() == 1 { (links.to_vec(), Vec::new()) } else { setup.split(links) }
}

impl Exchange for OnStream {
    fn start(&mut self, phases: &mut Phases) {
        for (phase, step) in &self.steps {
            phases.begin(*phase);
            step();
            if phases.is_clocked() {
                self.space.sync(Stream::Data);
            }
        }
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.space.sync(Stream::Data);
    }

    fn queued(&self) -> Option<Task> {
        Some(in_sequence(self.steps.iter().map(|(_, step)| Rc::clone(step)).collect()))
    }
}
