//! The `halo` workload: the time of one exchange.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Case, Enqueue, Freshness, Measurement, Method};

use super::context::CaseContext;
use super::verified::{Call, Verifiable, Verified, measure_queued, verify};
use super::verifier::Verifier;
use crate::measure::{Phases, Timed, phases};
use crate::methods::{Exchange, TechniquePlan};
use crate::ranks::print_line;
use crate::workloads::mismatch::Mismatch;

const MAX_PRINTED_CELLS: usize = 4096;

struct Halo<'a> {
    exchange: Box<dyn Exchange>,
    verifier: Verifier<'a>,
}

impl Verifiable for Halo<'_> {
    fn poison(&mut self) {
        self.verifier.poison_ghosts();
    }

    fn renew(&mut self) {
        self.verifier.refill_faces();
    }

    fn run(&mut self) {
        self.exchange.run(&mut Phases::unclocked());
    }

    fn check_received(&self) -> Result<(), Mismatch> {
        self.verifier.check_ghosts()
    }

    fn check_untouched(&self) -> Result<(), Mismatch> {
        self.verifier.check_rest_of_surface()
    }
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let CaseContext { world, case, .. } = *context;
    let field = context.field(case)?;
    let mut verifier = Verifier::new(&field, case.method);
    let fresh = case.data == Freshness::Fresh;
    // `auto` and `copy` time trials. Pages that were never written all map to one page of zeros,
    // which would make a trial look too fast, so the field is filled first.
    verifier.refill();
    let technique_plan = TechniquePlan::of(context.setup(&field), case.method, &mut || {
        if fresh {
            verifier.read_ghosts();
            verifier.refill_faces();
        }
    })?;
    let exchange = technique_plan.build(context.setup(&field))?;
    let mut halo = Halo { exchange, verifier };

    let padded = field.plan.padded().iter().product::<usize>() * case.fields.get();
    match context.options.print_field.then(|| world.comm.any(padded > MAX_PRINTED_CELLS)) {
        Some(false) => print_one_exchange(context, &mut halo),
        Some(true) if world.comm.rank() == 0 => {
            eprintln!(
                "halobench-worker: size {} is not printed: a rank has over {MAX_PRINTED_CELLS} cells",
                case.size
            );
        }
        _ => {}
    }
    verify(context, &mut halo, Call::First)?;
    let mut verified = Verified::new(context, halo);
    let mut measured = match case.enqueue {
        Enqueue::Single => measure_with_phases(context, &mut verified),
        _ => {
            let step = verified.operation.exchange.queued();
            measure_queued(context, &mut verified.operation, step)?
        }
    };
    let mut halo = verified.finish(context)?;
    context.judge(halo.verifier.check_interior(), "after the timing")?;

    context.describe_exchange(&field, technique_plan, &mut measured);
    if case.method == Method::Copy {
        measured.measurements.extend(ceiling(case, measured.time_us()));
    }
    Ok(measured)
}

fn measure_with_phases(context: &CaseContext, verified: &mut Verified<Halo>) -> Measured {
    let mut measured = context.measure(verified);
    measured.measurements.extend(phases::breakdown(&context.world.comm, |phases| {
        verified.prepare();
        context.timer.once(&mut || verified.operation.exchange.run(phases));
        verified.check();
    }));
    measured
}

/// The bandwidth that a real exchange would reach if it were as quick as the `copy` method. `copy`
/// itself sends nothing, so the bytes are those that `packed` would send.
fn ceiling(case: &Case, time_us: f64) -> Option<Measurement> {
    let sent = Case { method: Method::Packed, ..case.clone() }.traffic()?.send_bytes;
    (sent > 0).then(|| Measurement::new("ceiling_gbps", sent as f64 / time_us / 1e3, "GB/s"))
}

fn print_one_exchange(context: &CaseContext, halo: &mut Halo) {
    halo.verifier.refill();
    let before = halo.verifier.as_text();
    halo.run();
    let texts = context.world.comm.collect(&[before, halo.verifier.as_text()]);
    for (rank, [before, after]) in texts.iter().enumerate() {
        print_line(&format!(
            "# rank {rank} before\n{before}# rank {rank} after\n{}",
            after.trim_end()
        ));
    }
}
