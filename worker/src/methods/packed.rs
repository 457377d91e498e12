//! The techniques that pack faces into contiguous buffers themselves, and let MPI move those
//! buffers: with nonblocking messages, persistent requests, a neighbourhood collective or puts.

use std::mem;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Link, Route};

use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{Buffer, CACHE_LINE, MemorySpace, Move, StagingBuffer, Stream, Task, View};
use crate::ranks::{World, capacity};
use crate::transport::mpi::{
    Items, Message, Neighborhood, Nonblocking, Parts, Persistent, Puts, Transport, Window,
};

type Built = Result<Box<dyn Exchange>, Failure>;
type Connected = Result<Box<dyn Transport>, Failure>;

/// The fewest bytes of the largest face that are worth a pipeline stage of their own. Each stage
/// costs two kernel launches and a wait.
const STAGE_BYTES: usize = 2 << 20;
const MAX_STAGES: usize = 8;

/// The send and receive buffers for the faces that go to other ranks. `links[n]` uses the bytes
/// `places[n]` in both buffers.
struct PackedFaces<'a> {
    setup: Setup<'a>,
    links: Vec<Link>,
    places: Vec<Range<usize>>,
    send: StagingBuffer,
    receive: StagingBuffer,
}

impl PackedFaces<'_> {
    /// Each link with its part of `buffer`.
    fn parts(&self, buffer: &Buffer) -> impl Iterator<Item = (&Link, Buffer)> {
        let parts = self.places.iter().map(|place| buffer.slice(place.start, place.len()));
        self.links.iter().zip(parts)
    }

    /// The sends and the receives.
    fn messages(&self) -> [Vec<Message>; 2] {
        [(&self.send, true), (&self.receive, false)].map(|(staging, outward)| {
            let message = |(link, part): (&Link, Buffer)| Message {
                items: Items::dense(&part, self.setup.field.dtype),
                peer: link.peer,
                tag: if outward { link.direction } else { link.direction.opposite() }.tag(),
            };
            self.parts(&staging.wire).map(message).collect()
        })
    }
}

pub fn nonblocking(setup: Setup, links: &[Link]) -> Built {
    build(setup, links, |wire| {
        let [sends, receives] = wire.messages();
        Ok(Box::new(Nonblocking::new(&setup.world.comm, sends, receives)))
    })
}

pub fn persistent(setup: Setup, links: &[Link]) -> Built {
    build(setup, links, |wire| {
        let [sends, receives] = wire.messages();
        Ok(Box::new(Persistent::new(&setup.world.comm, sends, receives)))
    })
}

pub fn neighborhood(setup: Setup, links: &[Link]) -> Built {
    build(setup, links, |wire| {
        let (world, dtype) = (setup.world, setup.field.dtype);
        let in_elements =
            |place: &Range<usize>| place.start / dtype.bytes()..place.end / dtype.bytes();
        let mut runs: Vec<_> = wire.places.iter().map(in_elements).collect();
        let targets: Vec<usize> = wire.links.iter().map(|link| link.peer).collect();
        let send = world.or_skip(Parts::new(&wire.send.wire, dtype, &runs))?;
        // MPI matches several messages between two ranks by their order. A peer sends first in its
        // lowest direction (such as -x), and that face arrives from our highest (+x), so the
        // receives are listed in reverse.
        let sources: Vec<usize> = targets.iter().rev().copied().collect();
        runs.reverse();
        let receive = world.or_skip(Parts::new(&wire.receive.wire, dtype, &runs))?;
        Ok(Box::new(Neighborhood::new(&world.comm, (&targets, send), (&sources, receive))))
    })
}

pub fn puts(setup: Setup, links: &[Link]) -> Built {
    build(setup, links, |wire| {
        let (world, space) = (setup.world, &setup.field.space);
        let window = if space.is_gpu() {
            agree_on(world, Window::over(&world.comm, &wire.receive.wire))?
        } else {
            let bytes = wire.receive.wire.bytes();
            capacity::check_shared_memory(world, bytes)?;
            let window = agree_on(world, Window::allocate(&world.comm, bytes))?;
            wire.receive = StagingBuffer::single(space, window.memory.clone());
            window
        };
        let [sends, receives] = wire.messages();
        Ok(Box::new(Puts::new(&world.comm, window, sends, &receives)))
    })
}

/// Skips the case on every rank if any rank failed to create its window. A rank that succeeded then
/// leaks its window: `MPI_Win_free` is collective, and would wait for ever for the ranks that have
/// none. All ranks must call this.
fn agree_on(world: &World, window: Result<Window, String>) -> Result<Window, Failure> {
    world.or_skip(window.map(ManuallyDrop::new)).map(ManuallyDrop::into_inner)
}

/// One stage of the pipeline. It packs, transfers and unpacks one slice of every face.
struct Stage {
    pack: Task,
    unpack: Task,
    send: StagingBuffer,
    receive: StagingBuffer,
    /// Declared last so that it is dropped last: it may free a window, which all ranks must do
    /// together.
    transport: Box<dyn Transport>,
}

/// A packed exchange. It normally has one stage. Large faces on the `staged` route are cut into a
/// pipeline: while MPI moves one stage, the GPU unpacks the previous one and packs the next.
struct Packed {
    space: Rc<dyn MemorySpace>,
    stages: Vec<Stage>,
}

/// The number of pipeline stages, which is the same on every rank. All ranks must call this.
fn stage_count(setup: Setup, links: &[Link]) -> usize {
    if setup.route != Route::Staged {
        return 1;
    }
    let largest =
        links.iter().map(|link| link.send.volume()).max().unwrap_or(0) * setup.field.dtype.bytes();
    (setup.world.comm.max(largest as f64) as usize / STAGE_BYTES).clamp(1, MAX_STAGES)
}

fn build(setup: Setup, links: &[Link], connect: impl Fn(&mut PackedFaces) -> Connected) -> Built {
    let (links, mut wraps) = setup.split(links);
    let count = stage_count(setup, &links);
    let stage = |index| {
        let part = |link: &Link| Link {
            send: link.send.part(index, count),
            receive: link.receive.part(index, count),
            ..*link
        };
        Stage::new(setup, links.iter().map(part).collect(), mem::take(&mut wraps), &connect)
    };
    Ok(Box::new(Packed {
        space: Rc::clone(&setup.field.space),
        stages: (0..count).map(stage).collect::<Result<_, _>>()?,
    }))
}

impl Stage {
    /// `pack` holds extra moves to make along with the packing: faces that wrap onto this rank.
    fn new(
        setup: Setup,
        links: Vec<Link>,
        mut pack: Vec<Move>,
        connect: impl Fn(&mut PackedFaces) -> Connected,
    ) -> Result<Self, Failure> {
        let (field, space) = (setup.field, &setup.field.space);
        let (mut places, mut bytes) = (Vec::new(), 0);
        for link in &links {
            let end = bytes + link.send.volume() * field.dtype.bytes();
            places.push(bytes..end);
            bytes = end.next_multiple_of(CACHE_LINE);
        }
        let staging = || setup.world.or_skip(StagingBuffer::for_packing(space, bytes, setup.route));
        let mut wire = PackedFaces { setup, links, places, send: staging()?, receive: staging()? };
        let transport = connect(&mut wire)?;

        let dense =
            |part: &Buffer, link: &Link| View::dense(part, field.dtype.bytes(), link.send.cells);
        let outgoing = wire.parts(&wire.send.local);
        pack.extend(
            outgoing.map(|(link, part)| Move::new(field.view(link.send), dense(&part, link))),
        );
        let incoming = wire.parts(&wire.receive.local);
        let unpack =
            incoming.map(|(link, part)| Move::new(dense(&part, link), field.view(link.receive)));
        Ok(Self {
            pack: space.copies(pack),
            unpack: space.copies(unpack.collect()),
            send: wire.send,
            receive: wire.receive,
            transport,
        })
    }

    fn queue_packing(&mut self) {
        self.transport.expect();
        (self.pack)();
        self.send.push();
    }
}

impl Exchange for Packed {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Pack);
        self.stages[0].queue_packing();
        self.space.sync(Stream::Data);
        phases.begin(Phase::Transfer);
        self.stages[0].transport.send();
    }

    fn finish(&mut self, phases: &mut Phases) {
        for index in 0..self.stages.len() {
            let (stage, later) = self.stages[index..].split_first_mut().expect("within the stages");
            phases.begin(Phase::Transfer);
            later.iter_mut().take(1).for_each(Stage::queue_packing);
            stage.transport.wait();
            if let Some(next) = later.first_mut() {
                self.space.sync(Stream::Data);
                next.transport.send();
            }
            phases.begin(Phase::Unpack);
            stage.receive.pull();
            (stage.unpack)();
        }
        self.space.sync(Stream::Data);
    }
}
