//! What every method implements, and what it is built from.

use halobench_model::{Link, Route};

use crate::measure::Phases;
use crate::memory::{Field, Move};
use crate::ranks::World;

/// A prepared exchange of some of a field's faces. Making and dropping one are collective.
pub trait Exchange {
    /// Begins the exchange. The interior may be read, and nothing written, until `finish`.
    fn start(&mut self, phases: &mut Phases);
    /// Returns when the ghosts are usable, and a GPU has finished with them.
    fn finish(&mut self, phases: &mut Phases);

    fn run(&mut self, phases: &mut Phases) {
        self.start(phases);
        self.finish(phases);
        phases.end();
    }
}

/// Several exchanges as one. They start and finish in the same order on every rank.
impl Exchange for Vec<Box<dyn Exchange>> {
    fn start(&mut self, phases: &mut Phases) {
        self.iter_mut().for_each(|part| part.start(phases));
    }

    fn finish(&mut self, phases: &mut Phases) {
        self.iter_mut().for_each(|part| part.finish(phases));
    }
}

/// What every method is built from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub world: &'a World,
    pub field: &'a Field,
    pub route: Route,
}

impl Setup<'_> {
    /// The links to other ranks, and the moves of those that wrap onto this one.
    pub fn split(&self, links: &[Link]) -> (Vec<Link>, Vec<Move>) {
        let (remote, own): (Vec<Link>, Vec<Link>) =
            links.iter().partition(|link| link.peer != self.field.plan.rank);
        (remote, self.wraps(&own))
    }

    /// Each link's face, copied into this rank's ghosts on the opposite side.
    pub fn wraps(&self, links: &[Link]) -> Vec<Move> {
        let field = self.field;
        let ghosts = |link: &Link| field.view(field.plan.ghosts(link.direction.opposite()));
        links.iter().map(|link| Move::new(field.view(link.send), ghosts(link))).collect()
    }
}

/// Tells each link's peer one value, and returns what the peers say about the same links.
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
