//! One rank's part of a Jacobi solver: two arrays that take turns being read.

use halobench_model::protocol::Failure;
use halobench_model::{Case, Decomposition, HaloPlan, Region};

use super::super::Bench;
use super::super::verifier::Verifier;
use super::problem::Equation;
use crate::field::Field;
use crate::methods::{Exchange, Recipe};
use crate::phases::{Phase, Phases};
use crate::space::{Lane, Sweep, Task};

/// The work of a sweep that reads one of the arrays.
struct Turn {
    exchange: Box<dyn Exchange>,
    whole: Task,
    /// The cells that need no ghost.
    core: Task,
    rim: Vec<Task>,
}

pub struct Mesh {
    /// Dropped before the arrays that neighbours have mapped.
    turns: Vec<Turn>,
    fields: [Field; 2],
    current: usize,
    overlap: bool,
    pub equation: Equation,
    pub recipe: Recipe,
}

/// The cells of a block that need no ghost, and the strips around them.
fn core_and_rim(Region { start: [x, y, _], cells: [nx, ny, _] }: Region) -> (Region, Vec<Region>) {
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
    /// Collective.
    pub fn new(bench: &Bench, case: &Case) -> Result<Self, Failure> {
        let fields = [bench.field(case)?, bench.field(case)?];
        let [nx, ny, _] = Decomposition::of(case).domain;
        let equation =
            Equation { problem: case.problem, cells: [nx as i64, ny as i64], dtype: case.dtype };
        Verifier::new(&fields[0], case.method).renew();
        let recipe = Recipe::of(bench.setup(&fields[0]), case.method, &mut || ())?;

        let plan = &fields[0].plan;
        let turn = |read: usize| {
            let task = |region, lane| {
                let arrays = [&fields[read].buffer, &fields[1 - read].buffer];
                let mut sweep = Sweep::new(
                    arrays,
                    case.dtype.bytes(),
                    plan.padded(),
                    region,
                    equation.weights(),
                );
                sweep.tile = case.tile.map(|tile| tile.get());
                bench.space.sweep(sweep, lane)
            };
            let (core, rim) = core_and_rim(plan.interior());
            Ok(Turn {
                exchange: recipe.build(bench.setup(&fields[read]))?,
                whole: task(plan.interior(), Lane::Compute),
                core: task(core, Lane::Compute),
                rim: rim.into_iter().map(|strip| task(strip, Lane::Data)).collect(),
            })
        };
        let turns = vec![turn(0)?, turn(1)?];
        Ok(Self { turns, fields, current: 0, overlap: case.overlap, equation, recipe })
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
        self.turns[self.current].exchange.run(phases);
    }

    pub fn compute_only(&mut self, phases: &mut Phases) {
        phases.begin(Phase::Compute);
        (self.turns[self.current].whole)();
        self.fields[0].space.sync(Lane::Compute);
        phases.end();
        self.current = 1 - self.current;
    }

    /// The exchange, and only then the update.
    pub fn sweep_in_sequence(&mut self, phases: &mut Phases) {
        self.exchange_only(phases);
        self.compute_only(phases);
    }

    /// One sweep with its exchange.
    pub fn sweep(&mut self, phases: &mut Phases) {
        if !self.overlap {
            return self.sweep_in_sequence(phases);
        }
        let (turn, space) = (&mut self.turns[self.current], &self.fields[0].space);
        // A GPU only queues the core, so that goes first. The host must send before it computes.
        if !space.is_gpu() {
            turn.exchange.start(phases);
        }
        phases.begin(Phase::Compute);
        (turn.core)();
        if space.is_gpu() {
            turn.exchange.start(phases);
        }
        turn.exchange.finish(phases);
        phases.begin(Phase::Compute);
        turn.rim.iter().for_each(|strip| strip());
        space.sync(Lane::Data);
        space.sync(Lane::Compute);
        phases.end();
        self.current = 1 - self.current;
    }
}
