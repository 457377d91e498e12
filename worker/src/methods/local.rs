//! Copies faces within one rank. This serves faces that wrap around a periodic boundary onto their
//! own rank, and all faces of the `copy` method.

use std::rc::Rc;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{CopyMode, MemorySpace, Stream, Task};

struct Local {
    space: Rc<dyn MemorySpace>,
    copies: Task,
}

pub fn build(setup: Setup, links: &[Link], mode: CopyMode) -> Result<Box<dyn Exchange>, Failure> {
    let space = Rc::clone(&setup.field.space);
    let copies =
        space.copies(setup.wraps(links).into_iter().map(|one| one.with_mode(mode)).collect());
    Ok(Box::new(Local { space, copies }))
}

impl Exchange for Local {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        (self.copies)();
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.space.sync(Stream::Data);
    }

    fn queued(&self) -> Option<Task> {
        Some(Rc::clone(&self.copies))
    }
}
