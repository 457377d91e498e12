//! The `startup` workload: `MPI_Init`, the first messages after it, and the making of communicators.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Better, MEMORY_MIB, Measurement, Operation, Startup};

use super::context::CaseContext;
use super::mismatch::{Mismatch, mismatch};
use crate::measure::Timed;
use crate::ranks::{StartupCosts, resident_mib};
use crate::transport::mpi::Comm;

/// Makes a communicator in each iteration. Checking and freeing it are not timed.
struct Creation<'a> {
    world: &'a Comm,
    /// The ranks are dealt round this many communicators.
    colors: usize,
    made: Option<Comm>,
    outcome: Result<(), Mismatch>,
}

impl Timed for Creation<'_> {
    fn run(&mut self) {
        self.made = Some(match self.colors {
            1 => self.world.duplicate(),
            colors => self.world.split(self.world.rank() % colors),
        });
    }

    fn check(&mut self) {
        let (made, rank) = (self.made.take().expect("it has run"), self.world.rank());
        let members = (rank % self.colors..self.world.size()).step_by(self.colors);
        let expected = [rank / self.colors, members.len(), members.sum()];
        let found = [made.rank(), made.size(), made.sum(rank as f64) as usize];
        if found != expected {
            self.outcome = Err(mismatch!(
                "rank {rank}: expected its new rank, the size and the sum of the old ranks to be {expected:?}, found {found:?}"
            ));
        }
    }
}

/// Times the creation of a communicator. Also returns the MiB of resident memory that the first one cost.
fn creation(context: &CaseContext, colors: usize) -> Result<(Measured, f64), Failure> {
    let mut creation = Creation { world: &context.world.comm, colors, made: None, outcome: Ok(()) };
    let before_mib = resident_mib();
    context.timer.first_call(&mut || creation.run());
    let gained_mib = (resident_mib() - before_mib).max(0.0);
    creation.check();
    let measured = context.measure(&mut creation);
    context.carrier.observe(context.world, || creation.run());
    creation.check();
    context.judge(creation.outcome, "during the timing").map(|()| (measured, gained_mib))
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let Operation::Startup(step) = context.case.op.operation() else {
        unreachable!("the case is invalid")
    };
    let (comm, StartupCosts { init, first_contact, wrong_contact }) =
        (&context.world.comm, &context.world.startup);
    let once = |time_us: f64, own_time_us| {
        let fault = wrong_contact.map(|[source, told]| {
            mismatch!("rank {}: expected {source} from rank {source}, found {told}", comm.rank())
        });
        context.judge(fault.map_or(Ok(()), Err), "in the first messages")?;
        Ok(Measured {
            samples_us: vec![time_us],
            first_us: time_us,
            own_time_us,
            ..Measured::default()
        })
    };
    let (mut measured, gained_mib) = match step {
        Startup::Init => (once(comm.max(init.time_us), Some(init.time_us))?, 0.0),
        // Ranks leave `MPI_Init` at different times, and the early ones wait for the late ones. So this takes
        // the shortest time, which is that of the last rank to arrive.
        Startup::FirstContact => (once(-comm.max(-first_contact.time_us), None)?, 0.0),
        Startup::CommDup => creation(context, 1)?,
        Startup::CommSplit => creation(context, 2)?,
    };
    let memory =
        comm.max(if step == Startup::Init { init } else { first_contact }.memory_mib + gained_mib);
    measured.measurements.push(Measurement {
        better: Some(Better::Lower),
        ..Measurement::new(MEMORY_MIB, memory, "MiB")
    });
    Ok(measured)
}
