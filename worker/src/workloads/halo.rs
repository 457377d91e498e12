//! The `halo` workload: the time of one exchange.

use halobench_model::protocol::{Failure, Measurement, Metric};
use halobench_model::{Case, Freshness, Method, Traffic};

use super::Bench;
use super::verifier::Verifier;
use crate::methods::{Exchange, Recipe};
use crate::phases::{self, Phases};
use crate::table::say;
use crate::timing::{self, Subject};

const MOST_PRINTED_CELLS: usize = 4096;

struct Halo<'a> {
    exchange: Box<dyn Exchange>,
    verifier: Verifier<'a>,
    fresh: bool,
    /// The first fault seen between exchanges of fresh data.
    fault: Result<(), String>,
}

impl Subject for Halo<'_> {
    /// Reads the ghosts and rewrites the faces, as a stencil would. Without the reading, ghosts
    /// that a neighbour wrote would never leave that neighbour's cache.
    fn prepare(&mut self) {
        if self.fresh {
            let arrived = self.verifier.inspect_arrivals();
            self.fault = self.fault.clone().and(arrived);
            self.verifier.renew_faces();
        }
    }

    fn run(&mut self) {
        self.exchange.run(&mut Phases::unclocked());
    }
}

pub fn measure(bench: &Bench) -> Result<Measurement, Failure> {
    let Bench { world, case, .. } = *bench;
    let field = bench.field(case)?;
    let mut verifier = Verifier::new(&field, case.method);
    let fresh = case.data == Freshness::Fresh;
    if matches!(case.method, Method::Auto | Method::Copy) {
        // Untouched pages all map to one page of zeros, which would flatter a trial.
        verifier.renew();
    }
    let recipe = Recipe::of(bench.setup(&field), case.method, &mut || {
        if fresh {
            verifier.read_arrivals();
            verifier.renew_faces();
        }
    })?;
    let exchange = recipe.build(bench.setup(&field))?;
    let mut halo = Halo { exchange, verifier, fresh, fault: Ok(()) };

    let padded = field.plan.padded().iter().product::<usize>();
    match bench.options.print_field.then(|| world.comm.any(padded > MOST_PRINTED_CELLS)) {
        Some(false) => print_one_exchange(bench, &mut halo),
        Some(true) if world.comm.rank() == 0 => {
            eprintln!(
                "halobench-worker: size {} is not printed: a rank has over {MOST_PRINTED_CELLS} cells",
                case.size
            );
        }
        _ => {}
    }
    halo.verifier.check(world, &mut *halo.exchange, "before the timing")?;
    let mut measurement = timing::measure(&world.comm, case, &mut halo);
    measurement.metrics = phases::breakdown(&world.comm, |phases| {
        halo.prepare();
        world.comm.barrier();
        halo.exchange.run(phases);
    });
    world
        .agree(halo.fault.map_err(|fault| Failure::wrong(format!("during the timing, {fault}"))))?;
    halo.verifier.check(world, &mut *halo.exchange, "after the timing")?;

    bench.describe_exchange(&field, recipe, &mut measurement);
    if case.method == Method::Copy {
        measurement.metrics.extend(ceiling(case, measurement.time_us()));
    }
    Ok(measurement)
}

/// The bandwidth of an exchange that was as quick as the copy. `copy` itself sends nothing.
fn ceiling(case: &Case, time_us: f64) -> Option<Metric> {
    let sent = Traffic::of(&Case { method: Method::Packed, ..case.clone() })?.send_bytes;
    (sent > 0).then(|| Metric::new("ceiling_gbps", sent as f64 / time_us / 1e3, "GB/s"))
}

fn print_one_exchange(bench: &Bench, halo: &mut Halo) {
    halo.verifier.renew();
    let before = halo.verifier.picture();
    halo.run();
    let pictures = bench.world.comm.collect(&[before, halo.verifier.picture()]);
    for (rank, [before, after]) in pictures.iter().enumerate() {
        say(&format!("# rank {rank} before\n{before}# rank {rank} after\n{}", after.trim_end()));
    }
}
