//! The `shmem` method: the field is in NVSHMEM's symmetric heap, and a kernel puts its faces, as
//! tiles, into the neighbours' ghosts. A face with short rows goes to an inbox beside those ghosts,
//! and the neighbour unpacks it.

use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Axis, HaloPlan, Link};

use super::exchange::swap_with_peers;
use super::on_stream::{OnStream, split_for_library};
use super::packed_faces::places;
use super::{Exchange, Setup};
use crate::measure::Phase;
use crate::memory::{Move, Task};
use crate::transport::shmem::{Put, Puts, Tiling};

pub fn build(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let Setup { world, field, .. } = setup;
    let shmem = Rc::clone(world.shmem().expect("it was started for this case"));
    let (links, mut unpacking) = split_for_library(setup, links);
    let tiling = |link: &Link| Tiling::of(world.shares_node(link.peer));
    // Both ends of a link decide alike, because their rows are equally long.
    let (gathered, straight): (Vec<Link>, Vec<Link>) =
        links.iter().partition(|link| tiling(link).gathers(&field.view(link.send)));
    let put = |link: &Link, to, outbox| Put {
        from: field.view(link.send),
        to,
        outbox,
        peer: link.peer,
        tiling: tiling(link),
    };
    let mut puts = Vec::from_iter(straight.iter().map(|link| {
        let peer = HaloPlan::of(&field.plan.decomposition, Axis::Faces, link.peer);
        let ghosts = peer.ghosts(link.direction.opposite());
        put(link, field.storage.view(&field.buffer, peer.padded(), ghosts), None)
    }));

    // Each rank's buffer holds its outbox and then its inbox. The ranks tell their neighbours where in the
    // inbox each face goes.
    let (places, outbox_bytes) = places(setup, &gathered);
    let boxes = world.or_skip(shmem.allocate(&world.comm, 2 * outbox_bytes))?;
    let inbox_starts = || places.iter().map(|place| outbox_bytes + place.start);
    let starts = inbox_starts().zip(swap_with_peers(world, &gathered, inbox_starts()));
    for ((link, place), (own_start, peers_start)) in gathered.iter().zip(&places).zip(starts) {
        let dense = |start| field.storage.dense(&boxes.slice(start, place.len()), link.send.cells);
        puts.push(put(link, dense(peers_start), Some(boxes.slice(place.start, place.len()))));
        unpacking.push(Move::new(dense(own_start), field.view(link.receive)));
    }

    let puts = Puts::new(puts);
    let transfer: Task = Rc::new(move || {
        // Freeing is collective, so a rank that gathers nothing must keep its boxes as long as the others.
        let _kept = &boxes;
        // A neighbour may still be reading its old ghosts until it has entered this exchange.
        shmem.barrier();
        shmem.put(&puts);
        shmem.barrier();
    });
    let steps = vec![(Phase::Transfer, transfer), (Phase::Unpack, field.space.copies(unpacking))];
    Ok(Box::new(OnStream { space: Rc::clone(&field.space), steps }))
}
