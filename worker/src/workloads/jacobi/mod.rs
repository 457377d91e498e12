//! The `jacobi` workload: the time of one five-point sweep with its exchange.

mod mesh;
mod problem;
mod reference;
mod state;

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Case, Enqueue, Measurement, Problem, Size, jacobi_checks, median};
use mesh::Mesh;
use problem::Start;

use super::context::CaseContext;
use super::queue::Queue;
use super::verified::Call;
use crate::measure::{Budget, Phases, Timed, Timer, phases};
use crate::memory::Stream;
use crate::transport::mpi::Comm;

/// The number of sweeps after which `l2_at_10` is taken. Unlike `l2`, that norm does not depend on
/// how many iterations were timed.
const FIXED_SWEEPS: usize = 10;
/// One cell update takes three additions and two multiplications.
const FLOPS_AN_UPDATE: f64 = 5.0;

/// The meshes of a case, which are swept in turn as its `order` key says. Only the sweeps of
/// `meshes[0]`, which has the case's own size, are timed; the others run in `prepare`.
struct Rotation {
    /// The queued sweeps that make up one sample, or `None` with `enqueue: single`. It refers to parts of
    /// `meshes`, and so is declared first to be dropped first.
    queue: Option<Queue>,
    meshes: Vec<Mesh>,
    /// The order in which the meshes are swept, as indices into `meshes`.
    order: Vec<usize>,
    position: usize,
    /// How often `meshes[0]` has been swept by [`Timed::run`].
    sweeps: usize,
}

impl Rotation {
    fn new(context: &CaseContext) -> Result<Self, Failure> {
        let sizes = context.case.meshes();
        let mesh = |&size| Mesh::new(context, &Case { size, ..context.case.clone() });
        let index = |edge: u64| sizes.iter().position(|&size| size == Size::Plane([edge; 2]));
        let order = match &context.case.order {
            Some(order) => order.0.iter().filter_map(|edge| index(edge.get() as u64)).collect(),
            None => vec![0],
        };
        let meshes = sizes.iter().map(mesh).collect::<Result<_, _>>()?;
        Ok(Self { queue: None, meshes, order, position: 0, sweeps: 0 })
    }

    /// Sweeps every mesh a few times from a scrambled state, and compares the result with the
    /// reference solver. All ranks must call this.
    fn verify(&mut self, context: &CaseContext, call: Call) -> Result<(), Failure> {
        let start = Start::Scrambled(if call == Call::First { 1 } else { 2 });
        for (index, mesh) in self.meshes.iter_mut().enumerate() {
            mesh.reset(start);
            for number in 0..jacobi_checks::SWEEPS {
                let mut sweep = || mesh.sweep(&mut Phases::unclocked());
                match (call, index, number) {
                    (Call::First, 0, 0) => context.timer.first_call(&mut sweep),
                    _ => sweep(),
                }
            }
            context.judge(mesh.compare(start, jacobi_checks::SWEEPS), call.when())?;
            if context.case.enqueue != Enqueue::Single {
                let queue = Queue::new(context, &mesh.queued_sweeps(), jacobi_checks::SWEEPS)?;
                mesh.reset(start);
                mesh.sweep_queue(&queue);
                context.judge(mesh.compare(start, queue.length), call.when())?;
            }
        }
        Ok(())
    }
}

impl Timed for Rotation {
    fn prepare(&mut self) {
        loop {
            let next = self.order[self.position];
            self.position = (self.position + 1) % self.order.len();
            if next == 0 {
                return;
            }
            self.meshes[next].sweep(&mut Phases::unclocked());
        }
    }

    fn run(&mut self) {
        match &self.queue {
            Some(queue) => self.meshes[0].sweep_queue(queue),
            None => self.meshes[0].sweep(&mut Phases::unclocked()),
        }
        self.sweeps += self.queue.as_ref().map_or(1, |queue| queue.length);
    }
}

pub fn measure(context: &CaseContext) -> Result<Measured, Failure> {
    let (comm, case) = (&*context.world.comm, context.case);
    let mut rotation = Rotation::new(context)?;
    rotation.verify(context, Call::First)?;
    let fixed_norm = fixed_norm(context, &mut rotation.meshes[0])?;
    if case.enqueue != Enqueue::Single {
        rotation.queue = Some(Queue::to_time(context, &rotation.meshes[0].queued_sweeps())?);
        rotation.meshes[0].reset(Start::Initial);
    }
    let warmup =
        context.timer.warm_up(Budget::warmup_of(case, context.options.sampling), &mut rotation);

    rotation.meshes[0].reset(Start::Initial);
    (rotation.position, rotation.sweeps) = (0, 0);
    let mut measured = Measured { warmup, ..context.timed(&mut rotation) };
    let (mesh, sweeps) = (&mut rotation.meshes[0], rotation.sweeps);
    if comm.max(mesh.comparison_cost(sweeps)) <= jacobi_checks::AFFORDABLE_UPDATES {
        context.judge(mesh.compare(Start::Initial, sweeps), "in the timed run")?;
    }
    let mut metrics = norms(context, mesh)?;
    // The norms must be those after one sweep per sample. More sweeps have run if late samples were discarded
    // or if each sample was a queue, so in that case the solve is repeated.
    if sweeps > measured.samples_us.len() {
        mesh.reset(Start::Initial);
        measured.samples_us.iter().for_each(|_| mesh.sweep(&mut Phases::unclocked()));
        metrics = norms(context, mesh)?;
    }
    match &rotation.queue {
        Some(queue) => queue.share_out(&mut measured),
        None => metrics.extend(parts(&context.timer, mesh)),
    }
    measured
        .measurements
        .extend([metrics, rates(case, mesh, measured.time_us()), vec![fixed_norm]].concat());
    context.carrier.observe(context.world, || mesh.sweep(&mut Phases::unclocked()));
    context.describe_exchange(mesh.fields()[0], mesh.technique_plan, &mut measured);
    rotation.verify(context, Call::AfterTiming)?;
    Ok(measured)
}

/// The square root of the sum of `squares` over all ranks. Ghosts start as NaN, so a sum that is
/// not finite is reported as a ghost that was read too early. All ranks must call this.
fn l2(comm: &Comm, squares: f64, when: &str) -> Result<f64, Failure> {
    let early = || Failure::wrong(format!("{when}, a ghost was read before it had arrived"));
    Some(comm.sum(squares).sqrt()).filter(|l2| l2.is_finite()).ok_or_else(early)
}

fn fixed_norm(context: &CaseContext, mesh: &mut Mesh) -> Result<Measurement, Failure> {
    mesh.reset(Start::Initial);
    (0..FIXED_SWEEPS).for_each(|_| mesh.sweep(&mut Phases::unclocked()));
    let l2 = l2(&context.world.comm, mesh.norms().squares, "before the timing")?;
    Ok(Measurement::new(format!("l2_at_{FIXED_SWEEPS}"), l2, ""))
}

fn norms(context: &CaseContext, mesh: &Mesh) -> Result<Vec<Measurement>, Failure> {
    let (comm, own) = (&context.world.comm, mesh.norms());
    let l2 = l2(comm, own.squares, "in the timed run")?;
    let mut metrics = vec![
        Measurement::new("l2", l2, ""),
        Measurement::new("residual", comm.sum(own.change_squares).sqrt(), ""),
    ];
    if context.case.problem == Problem::Poisson {
        metrics.push(Measurement::new("max_error", comm.max(own.max_error), ""));
    }
    Ok(metrics)
}

/// The least memory traffic of one cell update, in GB: one cell is read and one is written.
fn gigabytes_an_update(mesh: &Mesh) -> f64 {
    2.0 * mesh.equation.dtype.bytes() as f64 / 1e9
}

fn rates(case: &Case, mesh: &Mesh, time_us: f64) -> Vec<Measurement> {
    let updates = mesh.equation.cells.iter().product::<i64>() as f64 / time_us * 1e6;
    let totals = [
        ("lattice_updates_per_s", updates, "1/s"),
        ("flops", updates * FLOPS_AN_UPDATE, "FLOP/s"),
        ("memory_gbps", updates * gigabytes_an_update(mesh), "GB/s"),
    ];
    let both = |(name, total, unit)| {
        let each = total / case.ranks.get() as f64;
        [
            Measurement::new(name, total, unit),
            Measurement::new(format!("{name}_per_rank"), each, unit),
        ]
    };
    totals.into_iter().flat_map(both).collect()
}

/// The percentage of the exchange's time that overlap hides, measured as the time that an
/// overlapped sweep saves against a sweep without overlap. All ranks must call this.
///
/// Timing the exchange and the update separately would overstate it. Each would then wait for its
/// own slowest rank, so their sum would exceed even a sweep that hides nothing.
fn hidden_percent(timer: &Timer, mesh: &mut Mesh, exchange_us: f64) -> f64 {
    let (plain, overlapped) = (Mesh::sweep_in_sequence, Mesh::sweep);
    // This order is fair to both kinds of sweep: each reads each of the two arrays once, and each
    // runs once after a plain sweep and once after an overlapped one.
    let rounds = in_turns(timer, mesh, [plain, overlapped, overlapped, plain]);
    let saved = rounds.iter().map(|[a, b, c, d]| (a + d - b - c) / 2.0);
    (100.0 * median_lower_bound(saved.collect()) / exchange_us).clamp(0.0, 100.0)
}

/// Times `parts` in rounds, and returns the slowest rank's time for each part in each round. The
/// parts alternate, so that a drift in the machine's speed affects them alike. All ranks must call
/// this.
fn in_turns<const N: usize>(
    timer: &Timer,
    mesh: &mut Mesh,
    parts: [fn(&mut Mesh, &mut Phases); N],
) -> Vec<[f64; N]> {
    let mut rounds = Vec::new();
    Budget::new(12 * N as u64, 11, 200).spend(timer.comm, || {
        let samples = parts.map(|part| timer.once(&mut || part(mesh, &mut Phases::unclocked())));
        rounds.push(samples.map(|sample| sample.slowest_us));
        true
    });
    rounds
}

/// Takes the secondary measurements: the exchange alone, the update alone, the hidden share of the
/// exchange, the phases, and a plain copy of one array into the other. This overwrites the solver's
/// state. All ranks must call this.
fn parts(timer: &Timer, mesh: &mut Mesh) -> Vec<Measurement> {
    let comm = timer.comm;
    let rounds = in_turns(timer, mesh, [Mesh::exchange_only, Mesh::compute_only]);
    let [exchange, compute] =
        [0, 1].map(|part| median(&Vec::from_iter(rounds.iter().map(|round| round[part]))));
    // Nothing can be hidden if the case has no overlap, or if no rank has a face to exchange.
    let can_hide = mesh.overlaps() && comm.any(!mesh.plan().links.is_empty());
    let hidden = if can_hide { hidden_percent(timer, mesh, exchange) } else { 0.0 };

    let mut metrics = phases::breakdown(comm, |phases| {
        timer.once(&mut || mesh.sweep(phases));
    });
    let [from, to] = mesh.fields();
    let copy = timer.median_us(Budget::new(20, 7, 100), &mut || {
        from.space.transfer(&from.buffer, &to.buffer);
        from.space.sync(Stream::Data);
    });
    let copy_gbps = comm.sum(2.0 * from.buffer.bytes() as f64) / copy / 1e3;
    metrics.extend([
        Measurement::new("exchange_us", exchange, "us"),
        Measurement::new("compute_us", compute, "us"),
        Measurement::new("hidden_percent", hidden, "%"),
        Measurement::new("copy_gbps", copy_gbps, "GB/s"),
    ]);
    metrics
}

/// A lower 99% confidence bound of the median. The noise in the update's time often exceeds the
/// whole exchange, and the median itself would then report noise as hidden time.
fn median_lower_bound(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    values[(count / 2.0 - 2.33 * count.sqrt() / 2.0 - 0.5).max(0.0) as usize]
}
