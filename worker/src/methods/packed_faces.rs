//! The buffers that faces are packed into, and the moves and messages that go with them.

use std::ops::Range;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::Setup;
use crate::memory::{Buffer, CACHE_LINE, Move, StagingBuffer};
use crate::transport::mpi::{Items, Message};

/// The send and receive buffers for the faces that go to other ranks. `links[n]` uses the bytes
/// `places[n]` in both buffers, for all its fields.
pub struct PackedFaces<'a> {
    pub setup: Setup<'a>,
    pub links: Vec<Link>,
    pub places: Vec<Range<usize>>,
    pub send: StagingBuffer,
    pub receive: StagingBuffer,
}

/// `link` cut to its part numbered `index` of `count`.
pub fn part_of(link: &Link, index: usize, count: usize) -> Link {
    Link { send: link.send.part(index, count), receive: link.receive.part(index, count), ..*link }
}

/// Where the faces of `links` lie in a buffer, and the bytes of that buffer.
pub fn places(setup: Setup, links: &[Link]) -> (Vec<Range<usize>>, usize) {
    let mut bytes = 0;
    let place = |link: &Link| {
        let place = bytes..bytes + setup.field.storage.bytes(link.send.cells);
        bytes = place.end.next_multiple_of(CACHE_LINE);
        place
    };
    (links.iter().map(place).collect(), bytes)
}

impl<'a> PackedFaces<'a> {
    /// All ranks must call this.
    pub fn allocate(setup: Setup<'a>, links: Vec<Link>) -> Result<Self, Failure> {
        let (places, bytes) = places(setup, &links);
        let buffer = || {
            setup.world.or_skip(StagingBuffer::for_packing(&setup.field.space, bytes, setup.route))
        };
        Ok(Self { setup, links, places, send: buffer()?, receive: buffer()? })
    }

    /// Each link with its part of `buffer`.
    pub fn parts(&self, buffer: &Buffer) -> impl Iterator<Item = (&Link, Buffer)> {
        let parts = self.places.iter().map(|place| buffer.slice(place.start, place.len()));
        self.links.iter().zip(parts)
    }

    /// The sends and the receives.
    pub fn messages(&self) -> [Vec<Message>; 2] {
        [(&self.send, true), (&self.receive, false)].map(|(staging, outward)| {
            let message = |(link, part): (&Link, Buffer)| Message {
                items: Items::dense(&part, self.setup.field.storage.dtype),
                peer: link.peer,
                tag: if outward { link.direction } else { link.direction.opposite() }.tag(),
            };
            self.parts(&staging.wire).map(message).collect()
        })
    }

    pub fn packing(&self) -> impl Iterator<Item = Move> {
        let field = self.setup.field;
        self.parts(&self.send.local).map(|(link, part)| {
            Move::new(field.view(link.send), field.storage.dense(&part, link.send.cells))
        })
    }

    pub fn unpacking(&self) -> impl Iterator<Item = Move> {
        let field = self.setup.field;
        self.parts(&self.receive.local).map(|(link, part)| {
            Move::new(field.storage.dense(&part, link.receive.cells), field.view(link.receive))
        })
    }
}
