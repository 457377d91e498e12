//! The ways a face can travel. A method knows a plan and a memory space, and nothing of backends.

mod auto;
mod datatype;
mod local;
mod mapped;
mod packed;
mod recipe;
mod ring;
mod straight;

use halobench_model::{Link, Route};

pub use recipe::{Recipe, field_memory};

use crate::copy::Move;
use crate::field::Field;
use crate::phases::Phases;
use crate::world::World;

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
    fn split(&self, links: &[Link]) -> (Vec<Link>, Vec<Move>) {
        let (remote, own): (Vec<Link>, Vec<Link>) =
            links.iter().partition(|link| link.peer != self.field.plan.rank);
        (remote, self.wraps(&own))
    }

    /// Each link's face, copied into this rank's ghosts on the opposite side.
    fn wraps(&self, links: &[Link]) -> Vec<Move> {
        let field = self.field;
        let ghosts = |link: &Link| field.view(field.plan.ghosts(link.direction.opposite()));
        links.iter().map(|link| Move::new(field.view(link.send), ghosts(link))).collect()
    }
}

/// Tells each link's peer one value, and returns what the peers say about the same links.
fn trade<T>(world: &World, links: &[Link], values: impl IntoIterator<Item = T>) -> Vec<T>
where
    T: serde::Serialize + serde::de::DeserializeOwned,
{
    let offer = |(link, value): (&Link, T)| {
        (link.peer, link.direction.tag(), link.direction.opposite().tag(), value)
    };
    world.comm.trade(&links.iter().zip(values).map(offer).collect::<Vec<_>>())
}
