//! The [`Exchange`] trait that every technique implements, and the [`Setup`] that it is built from.

use std::rc::Rc;

use halobench_model::{Link, Route};

use crate::measure::{Phases, Timer};
use crate::memory::{Field, Move, Task};
use crate::ranks::World;

/// A prepared exchange of some of a field's faces. All ranks must build it together, and drop it
/// together.
pub trait Exchange {
    /// Begins the exchange. Until `finish` returns, the caller may read the field's interior but
    /// must not write to the field.
    fn start(&mut self, phases: &mut Phases);
    /// Returns when the ghosts are ready to use. On a GPU, the kernels that write them have
    /// finished.
    fn finish(&mut self, phases: &mut Phases);

    fn run(&mut self, phases: &mut Phases) {
        self.start(phases);
        self.finish(phases);
        phases.end();
    }

    /// A task that queues the whole exchange on `Stream::Data`, or `None` if the host must act between its
    /// steps.
    fn queued(&self) -> Option<Task> {
        None
    }
}

pub fn in_sequence(steps: Vec<Task>) -> Task {
    Rc::new(move || steps.iter().for_each(|step| step()))
}

/// Runs several exchanges as one. They start and finish in the same order on every rank.
impl Exchange for Vec<Box<dyn Exchange>> {
    fn start(&mut self, phases: &mut Phases) {
        self.iter_mut().for_each(|part| part.start(phases));
    }

    fn finish(&mut self, phases: &mut Phases) {
        self.iter_mut().for_each(|part| part.finish(phases));
    }

    fn queued(&self) -> Option<Task> {
        self.iter().map(|part| part.queued()).collect::<Option<_>>().map(in_sequence)
    }
}

/// The inputs for building an exchange: the ranks, the field, and the route of its messages.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub world: &'a World,
    /// Times the trials of `auto` and `copy`.
    pub timer: &'a Timer<'a>,
    pub field: &'a Field,
    pub route: Route,
    /// Whether the caller computes between `start` and `finish`. Only what `start` sends can travel meanwhile.
    pub overlaps: bool,
}

impl Setup<'_> {
    /// Splits `links` into those that lead to other ranks, and local copies for those that wrap
    /// around a periodic boundary onto this rank.
    pub fn split(&self, links: &[Link]) -> (Vec<Link>, Vec<Move>) {
        let (remote, own): (Vec<Link>, Vec<Link>) =
            links.iter().partition(|link| link.peer != self.field.plan.rank);
        (remote, self.wraps(&own))
    }

    /// The moves that copy each link's face into this rank's own ghosts on the opposite side.
    pub fn wraps(&self, links: &[Link]) -> Vec<Move> {
        let field = self.field;
        // Use the opposite link's receive region, because `shift` widens it. Under `copy` that link may be
        // missing, at the end of an axis that is not periodic.
        let ghosts = |link: &Link| {
            let side = link.direction.opposite();
            let back = links.iter().find(|other| other.direction == side);
            field.view(back.map_or(field.plan.ghosts(side), |back| back.receive))
        };
        links.iter().map(|link| Move::new(field.view(link.send), ghosts(link))).collect()
    }
}

/// Sends one of `values` to the peer of each link, and returns the value that each peer sent back
/// over the same link. The peers must call this too.
pub fn swap_with_peers<T>(
    world: &World,
    links: &[Link],
    values: impl IntoIterator<Item = T>,
) -> Vec<T>
where
    T: serde::Serialize + serde::de::DeserializeOwned,
{
    let offer = |(link, value): (&Link, T)| {
        (link.peer, link.direction.tag(), link.direction.opposite().tag(), value)
    };
    world.comm.swap_with_peers(&links.iter().zip(values).map(offer).collect::<Vec<_>>())
}
