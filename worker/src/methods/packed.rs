//! The techniques that pack faces into contiguous buffers themselves, and let MPI move those
//! buffers: with nonblocking messages, persistent requests, a neighbourhood collective or puts.

use std::ops::Range;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::pipeline::{self, Pipelining};
use super::{Exchange, Setup};
use crate::memory::StagingBuffer;
use crate::ranks::capacity;
use crate::transport::mpi::{Neighborhood, Nonblocking, Parts, Persistent, Puts, Window};

type Built = Result<Box<dyn Exchange>, Failure>;

pub fn nonblocking(setup: Setup, links: &[Link]) -> Built {
    pipeline::build(setup, links, Pipelining::Anywhere, |wire| {
        let [sends, receives] = wire.messages();
        Ok(Box::new(Nonblocking::new(&setup.world.comm, sends, receives)))
    })
}

pub fn persistent(setup: Setup, links: &[Link]) -> Built {
    pipeline::build(setup, links, Pipelining::Anywhere, |wire| {
        let [sends, receives] = wire.messages();
        Ok(Box::new(Persistent::new(&setup.world.comm, sends, receives)))
    })
}

pub fn neighborhood(setup: Setup, links: &[Link]) -> Built {
    pipeline::build(setup, links, Pipelining::OnGpu, |wire| {
        let (world, dtype) = (setup.world, setup.field.storage.dtype);
        let in_elements =
            |place: &Range<usize>| place.start / dtype.bytes()..place.end / dtype.bytes();
        let mut runs: Vec<_> = wire.places.iter().map(in_elements).collect();
        let targets: Vec<usize> = wire.links.iter().map(|link| link.peer).collect();
        let send = Parts::new(&wire.send.wire, dtype, &runs);
        // MPI matches several messages between two ranks by their order. A peer sends first in its
        // lowest direction (such as -x), and that face arrives from our highest (+x), so the
        // receives are listed in reverse.
        let sources: Vec<usize> = targets.iter().rev().copied().collect();
        runs.reverse();
        let receive = Parts::new(&wire.receive.wire, dtype, &runs);
        let transport = Neighborhood::new(&world.comm, (&targets, send), (&sources, receive));
        Ok(Box::new(world.or_skip(transport)?))
    })
}

pub fn puts(setup: Setup, links: &[Link]) -> Built {
    pipeline::build(setup, links, Pipelining::OnGpu, |wire| {
        let (world, space) = (setup.world, &setup.field.space);
        let window = if space.is_gpu() {
            world.or_skip_leaking(Window::over(&world.comm, &wire.receive.wire))?
        } else {
            let bytes = wire.receive.wire.bytes();
            capacity::check_shared_memory(world, bytes)?;
            let window = world.or_skip_leaking(Window::allocate(&world.comm, bytes))?;
            wire.receive = StagingBuffer::single(space, window.memory.clone());
            window
        };
        let [sends, receives] = wire.messages();
        Ok(Box::new(Puts::new(&world.comm, window, sends, &receives)))
    })
}
