//! The `datatype` method: MPI subarray types with nonblocking messages. Most applications do this,
//! so it is the baseline. As in those applications, a face that wraps onto its own rank goes
//! through MPI too.

use halobench_model::Link;
use halobench_model::protocol::Failure;

use super::{Exchange, Setup};
use crate::measure::{Phase, Phases};
use crate::transport::mpi::{Items, Message, Nonblocking, Transport};

struct Subarrays(Nonblocking);

pub fn build(
    Setup { world, field, .. }: Setup,
    links: &[Link],
) -> Result<Box<dyn Exchange>, Failure> {
    let message = |region, peer, tag| Message {
        items: Items::subarray(&field.buffer, field.storage, field.plan.padded(), region),
        peer,
        tag,
    };
    let send = |link: &Link| message(link.send, link.peer, link.direction.tag());
    let receive = |link: &Link| message(link.receive, link.peer, link.direction.opposite().tag());
    let (sends, receives) = (links.iter().map(send).collect(), links.iter().map(receive).collect());
    Ok(Box::new(Subarrays(Nonblocking::new(&world.comm, sends, receives))))
}

impl Exchange for Subarrays {
    fn start(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.0.expect();
        self.0.send();
    }

    fn finish(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Transfer);
        self.0.wait();
    }
}
