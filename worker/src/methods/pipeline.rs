//! Packs, transfers and unpacks faces. Large faces are cut into stages, so that one stage is packed
//! while the one before it travels.
//!
//! Packing makes three copies where a datatype makes two, so contiguous faces stay slower this way.
//! Streaming stores, `rep movsb` and stages below the MPI's eager limit only widen that gap.

use std::mem;
use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Link, Route};

use super::packed_faces::{PackedFaces, part_of, places};
use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::memory::{MIN_HUGE_BYTES, Memory, MemorySpace, StagingBuffer, Stream, Task};
use crate::transport::mpi::Transport;

/// On the `staged` route, the fewest bytes of the largest face that are worth a stage of their own.
/// Each stage costs two kernel launches and a wait.
const GPU_STAGE_BYTES: usize = 2 << 20;
const MAX_GPU_STAGES: usize = 8;
/// On the host, a stage covers about this many cache lines of the largest face. The buffers and rows of two
/// stages then fit in a core's private cache, whereas whole faces would pass through main memory three times.
const HOST_STAGE_LINES: usize = 2048;
/// The host's stages take turns in this many buffers. A stage has been sent and unpacked before the
/// one after the next is packed.
const HOST_SLOTS: usize = 2;

/// Where pipelining pays for a transport. A transport that synchronises in every stage gains only on a GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipelining {
    Anywhere,
    OnGpu,
}

/// Packs, transfers and unpacks one slice of every face.
struct Stage {
    pack: Task,
    unpack: Task,
    send: StagingBuffer,
    receive: StagingBuffer,
    /// Declared last so that it is dropped last: it may free a window, which all ranks must do
    /// together.
    transport: Box<dyn Transport>,
}

struct Pipeline {
    space: Rc<dyn MemorySpace>,
    stages: Vec<Stage>,
}

/// The links of each stage. Every rank has as many stages, and a small face is only in the first
/// of them. All ranks must call this.
fn stages_of(
    Setup { world, field, route, overlaps, .. }: Setup,
    links: &[Link],
    pipelining: Pipelining,
) -> Vec<Vec<Link>> {
    // Between nodes every stage would cost a round trip, and on a shared core a time slice.
    let is_costly =
        world.comm.any(field.plan.links.iter().any(|link| !world.shares_node(link.peer)))
            || world.comm.is_oversubscribed;
    let parts = |link: &Link| match route {
        Route::Staged => {
            (field.storage.bytes(link.send.cells) / GPU_STAGE_BYTES).clamp(1, MAX_GPU_STAGES)
        }
        _ if field.space.is_gpu() || pipelining == Pipelining::OnGpu || is_costly || overlaps => 1,
        _ => (field.storage.cache_lines(link.send.cells) / HOST_STAGE_LINES).max(1),
    };
    let count = world.comm.max(links.iter().map(parts).max().unwrap_or(1) as f64) as usize;
    let stage = |index| {
        let own = links.iter().map(|link| part_of(link, index, parts(link)));
        own.filter(|link| link.send.volume() > 0).collect()
    };
    (0..count).map(stage).collect()
}

/// `connect` makes the transport of one stage. All ranks must call this.
pub fn build(
    setup: Setup,
    links: &[Link],
    pipelining: Pipelining,
    connect: impl Fn(&mut PackedFaces) -> Result<Box<dyn Transport>, Failure>,
) -> Result<Box<dyn Exchange>, Failure> {
    let (space, (links, mut wraps)) = (&setup.field.space, setup.split(links));
    let stages = stages_of(setup, &links, pipelining);
    let (_, slot_bytes) = places(setup, &stages[0]);
    let host_slots = HOST_SLOTS.min(stages.len());
    // All slots share one allocation on a huge page, from which MPI copies faster.
    let slots = (!space.is_gpu() && pipelining == Pipelining::Anywhere)
        .then(|| {
            setup.world.or_skip(
                space.allocate((2 * host_slots * slot_bytes).max(MIN_HUGE_BYTES), Memory::Private),
            )
        })
        .transpose()?;
    let stage = |(index, links): (usize, Vec<Link>)| {
        let mut faces = match &slots {
            None => PackedFaces::allocate(setup, links)?,
            Some(slots) => {
                let slot = |side| {
                    StagingBuffer::single(
                        space,
                        slots.slice((2 * (index % host_slots) + side) * slot_bytes, slot_bytes),
                    )
                };
                PackedFaces {
                    setup,
                    places: places(setup, &links).0,
                    links,
                    send: slot(0),
                    receive: slot(1),
                }
            }
        };
        let transport = connect(&mut faces)?;
        // Faces that wrap onto this rank are copied along with the first stage.
        let pack = space.copies(mem::take(&mut wraps).into_iter().chain(faces.packing()).collect());
        let unpack = space.copies(faces.unpacking().collect());
        Ok(Stage { pack, unpack, send: faces.send, receive: faces.receive, transport })
    };
    let stages = stages.into_iter().enumerate().map(stage).collect::<Result<_, Failure>>()?;
    Ok(Box::new(Pipeline { space: Rc::clone(space), stages }))
}

impl Stage {
    fn queue_packing(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.transport.expect();
        phases.begin(Phase::Pack);
        (self.pack)();
        self.send.push();
    }

    fn send(&mut self, space: &dyn MemorySpace, phases: &mut Phases) {
        space.sync(Stream::Data);
        phases.begin(Phase::Transfer);
        self.transport.send();
    }
}

impl Exchange for Pipeline {
    fn start(&mut self, phases: &mut Phases) {
        self.stages[0].queue_packing(phases);
        self.stages[0].send(&*self.space, phases);
    }

    fn finish(&mut self, phases: &mut Phases) {
        for index in 0..self.stages.len() {
            let (stage, later) = self.stages[index..].split_first_mut().expect("within the stages");
            let mut next = later.first_mut();
            next.iter_mut().for_each(|next| next.queue_packing(phases));
            // The host has already packed the next stage, and sends it now. A GPU packs it while this stage
            // travels, and sends it after the wait.
            if let Some(next) = next.take_if(|_| !self.space.is_gpu()) {
                next.send(&*self.space, phases);
            }
            phases.begin(Phase::Transfer);
            stage.transport.wait();
            next.into_iter().for_each(|next| next.send(&*self.space, phases));
            phases.begin(Phase::Unpack);
            stage.receive.pull();
            (stage.unpack)();
        }
        self.space.sync(Stream::Data);
    }
}
