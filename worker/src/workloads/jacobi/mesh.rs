//! One rank's part of the Jacobi solver. It has two arrays: each sweep reads one and writes the
//! other, and then they swap roles.

use std::rc::Rc;

use halobench_model::protocol::Failure;
use halobench_model::{Case, HaloPlan, Region};

use super::problem::Equation;
use crate::measure::{Phase, Phases};
use crate::memory::{Field, Stream, Sweep, Task};
use crate::methods::{Exchange, TechniquePlan, in_sequence};
use crate::workloads::context::CaseContext;
use crate::workloads::queue::Queue;
use crate::workloads::verifier::Verifier;

/// The prepared work of a sweep that reads one particular array of the two.
struct SweepTasks {
    exchange: Box<dyn Exchange>,
    /// Updates all of this rank's cells. It is used when the update does not overlap the exchange.
    whole: Task,
    /// Updates the cells that read no ghost, and so can run during the exchange.
    core: Task,
    /// Updates the strips around the core, which must wait for the ghosts.
    border: Vec<Task>,
}

/// This rank's block of one mesh, with the exchanges and updates that sweep it.
pub struct Mesh {
    /// Declared before `fields` so that it is dropped first: dropping an exchange waits until the
    /// neighbours have unmapped the arrays.
    tasks_by_array: Vec<SweepTasks>,
    fields: [Field; 2],
    /// The index of the array with the latest state.
    pub(super) current: usize,
    overlap: bool,
    pub equation: Equation,
    pub technique_plan: TechniquePlan,
}

/// Splits a block into the cells that read no ghost, and the strips around them.
fn inner_and_border(
    Region { start: [x, y, _], cells: [nx, ny, _] }: Region,
) -> (Region, Vec<Region>) {
    let region =
        |[x, y]: [usize; 2], [nx, ny]: [usize; 2]| Region { start: [x, y, 0], cells: [nx, ny, 1] };
    if nx < 3 || ny < 3 {
        return (region([x, y], [0, 0]), vec![region([x, y], [nx, ny])]);
    }
    let rows = [y, y + ny - 1].map(|y| region([x, y], [nx, 1]));
    let columns = [x, x + nx - 1].map(|x| region([x, y + 1], [1, ny - 2]));
    (region([x + 1, y + 1], [nx - 2, ny - 2]), [rows, columns].concat())
}

impl Mesh {
    /// Allocates the two arrays and prepares an exchange for each. All ranks must call this.
    pub fn new(context: &CaseContext, case: &Case) -> Result<Self, Failure> {
        let fields = [context.field(case)?, context.field(case)?];
        let [nx, ny, _] = case.decomposition().domain;
        let equation =
            Equation { problem: case.problem, cells: [nx as i64, ny as i64], dtype: case.dtype };
        Verifier::new(&fields[0], case.method).refill();
        let technique_plan = TechniquePlan::of(context.setup(&fields[0]), case.method, &mut || ())?;

        let plan = &fields[0].plan;
        let tasks = |read: usize| {
            let task = |region, stream| {
                let arrays = [&fields[read].buffer, &fields[1 - read].buffer];
                let (cell_bytes, weights) = (case.dtype.bytes(), equation.weights());
                let mut sweep = Sweep::new(arrays, cell_bytes, plan.padded(), region, weights);
                sweep.tile = case.tile.map(|tile| tile.get());
                context.space.sweep(sweep, stream)
            };
            let (core, border) = inner_and_border(plan.interior());
            Ok(SweepTasks {
                exchange: technique_plan.build(context.setup(&fields[read]))?,
                whole: task(plan.interior(), Stream::Data),
                core: task(core, Stream::Compute),
                border: border.into_iter().map(|strip| task(strip, Stream::Data)).collect(),
            })
        };
        let tasks_by_array = vec![tasks(0)?, tasks(1)?];
        Ok(Self {
            tasks_by_array,
            fields,
            current: 0,
            overlap: case.overlap,
            equation,
            technique_plan,
        })
    }

    pub fn overlaps(&self) -> bool {
        self.overlap
    }

    pub fn plan(&self) -> &HaloPlan {
        &self.fields[0].plan
    }

    /// The array with the latest state, and the one with the state before it.
    pub fn fields(&self) -> [&Field; 2] {
        [&self.fields[self.current], &self.fields[1 - self.current]]
    }

    pub fn exchange_only(&mut self, phases: &mut Phases) {
        self.tasks_by_array[self.current].exchange.run(phases);
    }

    pub fn compute_only(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Compute);
        (self.tasks_by_array[self.current].whole)();
        self.fields[0].space.sync(Stream::Data);
        phases.end();
        self.current = 1 - self.current;
    }

    /// Two tasks, of which task `i` queues the sweep that reads array `i`. Where [`Self::sweep`] blocks the
    /// host, these make one stream wait for the other instead.
    pub fn queued_sweeps(&self) -> Vec<Task> {
        let queued = |SweepTasks { exchange, whole, core, border }: &SweepTasks| -> Task {
            let exchange = exchange.queued().expect("a valid case can be queued");
            if !self.overlap {
                return in_sequence(vec![exchange, Rc::clone(whole)]);
            }
            let (space, core, border) =
                (Rc::clone(&self.fields[0].space), Rc::clone(core), in_sequence(border.clone()));
            Rc::new(move || {
                space.wait_for_other(Stream::Compute);
                core();
                exchange();
                border();
                space.wait_for_other(Stream::Data);
            })
        };
        self.tasks_by_array.iter().map(queued).collect()
    }

    /// Runs a queue of [`Self::queued_sweeps`].
    pub fn sweep_queue(&mut self, queue: &Queue) {
        assert_eq!(self.current, 0, "a queue begins with the first array");
        queue.run();
        self.current = queue.length % 2;
    }

    /// One sweep without overlap: the update starts only when the exchange has finished.
    pub fn sweep_in_sequence(&mut self, phases: &mut Phases) {
        self.exchange_only(phases);
        self.compute_only(phases);
    }

    /// One sweep with its exchange. The two overlap if the case asks for that.
    pub fn sweep(&mut self, phases: &mut Phases) {
        if !self.overlap {
            return self.sweep_in_sequence(phases);
        }
        let (tasks, space) = (&mut self.tasks_by_array[self.current], &self.fields[0].space);
        // On a GPU the core's update is only queued and returns at once, so it goes first. On the
        // host it blocks, so the messages must be sent before it.
        if !space.is_gpu() {
            tasks.exchange.start(phases);
        }
        phases.begin(Phase::Compute);
        (tasks.core)();
        if space.is_gpu() {
            tasks.exchange.start(phases);
        }
        tasks.exchange.finish(phases);
        phases.begin(Phase::Compute);
        tasks.border.iter().for_each(|strip| strip());
        space.sync(Stream::Data);
        space.sync(Stream::Compute);
        phases.end();
        self.current = 1 - self.current;
    }
}
