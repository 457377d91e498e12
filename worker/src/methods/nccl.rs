//! The `nccl` method: a kernel packs the faces, one group of sends and receives moves them, and a
//! kernel unpacks them.

use std::rc::Rc;

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::on_stream::{OnStream, split_for_library};
use super::packed_faces::PackedFaces;
use super::{Exchange, Setup};
use crate::measure::Phase;
use crate::memory::{StagingBuffer, Task};

pub fn build(setup: Setup, links: &[Link]) -> Result<Box<dyn Exchange>, Failure> {
    let nccl = Rc::clone(setup.world.nccl().expect("it was started for this case"));
    let (space, (links, wraps)) = (&setup.field.space, split_for_library(setup, links));
    let faces = PackedFaces::allocate(setup, links)?;
    let messages = |buffer: &StagingBuffer| {
        Vec::from_iter(faces.parts(&buffer.wire).map(|(link, part)| (part, link.peer)))
    };
    let (sends, mut receives) = (messages(&faces.send), messages(&faces.receive));
    // NCCL matches messages by their order. A peer sends first in its lowest direction (such as -x), and that
    // face arrives from our highest (+x), so the receives are listed in reverse.
    receives.reverse();
    let transfer: Task = Rc::new(move || nccl.group(&sends, &receives));
    let steps = vec![
        (Phase::Pack, space.copies(wraps.into_iter().chain(faces.packing()).collect())),
        (Phase::Transfer, transfer),
        (Phase::Unpack, space.copies(faces.unpacking().collect())),
    ];
    Ok(Box::new(OnStream { space: Rc::clone(space), steps }))
}
