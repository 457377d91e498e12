//! The `shift` method: packed messages along x, then along y, then along z. Each axis waits for the
//! one before, because its faces may forward the ghosts that that one has filled.

use halobench_model::protocol::Failure;
use halobench_model::{Link, Method};

use super::{Exchange, Setup, packed};
use crate::measure::Phases;

struct Shift {
    /// The exchange of each axis on which any rank has a face.
    axes: Vec<Box<dyn Exchange>>,
    /// The first of them that sends messages. It is the one that can travel while the caller computes.
    first_sent: usize,
}

/// Ignores the links that it is given, and exchanges the whole plan with the widened links of `shift`.
pub fn build(setup: Setup, _: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let (comm, plan) = (&setup.world.comm, &setup.field.plan);
    let links = plan.links_under(Method::Shift);
    let along = |axis| {
        Vec::from_iter(links.iter().copied().filter(|link| link.direction.leading_axis() == axis))
    };
    let axes = Vec::from_iter((0..3).map(along).filter(|own| comm.any(!own.is_empty())));
    let first_sent =
        axes.iter().position(|own| comm.any(own.iter().any(|link| link.peer != plan.rank)));
    let axes = axes.iter().map(|own| packed::nonblocking(setup, own)).collect::<Result<_, _>>()?;
    Ok(Box::new(Shift { axes, first_sent: first_sent.unwrap_or(0) }))
}

fn in_turn(axes: &mut [Box<dyn Exchange>], phases: &mut Phases) {
    for axis in axes {
        axis.start(phases);
        axis.finish(phases);
    }
}

impl Exchange for Shift {
    fn start(&mut self, phases: &mut Phases) {
        in_turn(&mut self.axes[..self.first_sent], phases);
        self.axes[self.first_sent].start(phases);
    }

    fn finish(&mut self, phases: &mut Phases) {
        self.axes[self.first_sent].finish(phases);
        in_turn(&mut self.axes[self.first_sent + 1..], phases);
    }
}
