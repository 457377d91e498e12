//! What starting MPI cost this rank. That happens once, so every launch records it, and the
//! `startup` workload reports it.

use std::time::Instant;

use halobench_model::Threads;
use procfs::process::Process;

use crate::transport::mpi::{Comm, Session};

/// One step of the start.
#[derive(Clone, Copy)]
pub struct Step {
    pub time_us: f64,
    /// The resident memory that the rank has gained by its end, since before `MPI_Init`.
    pub memory_mib: f64,
}

pub struct StartupCosts {
    pub init: Step,
    pub first_contact: Step,
    /// A rank from which a message should have come, and the number that the message held.
    pub wrong_contact: Option<[usize; 2]>,
}

pub fn resident_mib() -> f64 {
    let pages = Process::myself().and_then(|own| own.statm()).map_or(0, |own| own.resident);
    (pages * procfs::page_size()) as f64 / f64::from(1 << 20)
}

/// Initialises MPI, and sends this rank's number to the ranks 1, 2, 4, ... places on. Those are the
/// connections that a first collective opens.
pub fn start_mpi(threads: Threads) -> (Session, StartupCosts) {
    let before_mib = resident_mib();
    let step = |start: Instant| Step {
        time_us: start.elapsed().as_nanos() as f64 / 1e3,
        memory_mib: resident_mib() - before_mib,
    };
    let start = Instant::now();
    let session = Session::start(threads);
    let (init, comm, mut wrong_contact) = (step(start), Comm::world(), None);
    let (rank, ranks, start) = (comm.rank(), comm.size(), Instant::now());
    for distance in (0..).map(|power| 1 << power).take_while(|&distance| distance < ranks) {
        let source = (rank + ranks - distance) % ranks;
        let told = comm.pass_rank((rank + distance) % ranks, source);
        wrong_contact = wrong_contact.or((told != source).then_some([source, told]));
    }
    (session, StartupCosts { init, first_contact: step(start), wrong_contact })
}
