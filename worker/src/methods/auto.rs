//! `auto`: a short race between the techniques, axis by axis.

use halobench_model::Route;
use halobench_model::protocol::{Failure, median};

use super::recipe::{Recipe, Technique};
use super::{Exchange, Setup};
use crate::phases::Phases;
use crate::timing::{self, Budget, Subject};

const WARMUP: Budget = Budget::new(2, 2, 20);
const HEAT: Budget = Budget::new(3, 3, 50);
const FINAL: Budget = Budget::new(8, 5, 200);
/// Those within this factor of the heat's winner race again, in turns, since one short trial is
/// easily disturbed.
const CLOSE: f64 = 1.5;
const FINAL_ROUNDS: usize = 2;

struct Trial<'a> {
    exchange: Box<dyn Exchange>,
    prepare: &'a mut dyn FnMut(),
}

impl Subject for Trial<'_> {
    fn prepare(&mut self) {
        (self.prepare)();
    }

    fn run(&mut self) {
        self.exchange.run(&mut Phases::unclocked());
    }
}

/// The time of a recipe, the same on every rank. Only one is built at a time, to bound memory.
fn trial(
    setup: Setup,
    recipe: Recipe,
    budget: Budget,
    prepare: &mut dyn FnMut(),
) -> Result<f64, Failure> {
    let mut trial = Trial { exchange: recipe.build(setup)?, prepare };
    timing::sample(&setup.world.comm, WARMUP, &mut trial);
    Ok(median(&timing::sample(&setup.world.comm, budget, &mut trial)))
}

/// The fastest of `recipes`. One that cannot be built here is left out.
fn race(setup: Setup, recipes: &[Recipe], prepare: &mut dyn FnMut()) -> Result<Recipe, Failure> {
    if let [only] = recipes {
        return Ok(*only);
    }
    let heats: Vec<_> = recipes.iter().map(|&recipe| trial(setup, recipe, HEAT, prepare)).collect();
    let best = heats.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let timed = recipes
        .iter()
        .zip(&heats)
        .filter_map(|(&recipe, heat)| Some((recipe, *heat.as_ref().ok()?)));
    let mut finalists: Vec<(Recipe, f64)> = timed.filter(|entry| entry.1 <= best * CLOSE).collect();
    for _ in 0..if finalists.len() > 1 { FINAL_ROUNDS } else { 0 } {
        for (recipe, time) in &mut finalists {
            *time = time.min(trial(setup, *recipe, FINAL, prepare)?);
        }
    }
    let winner = finalists.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
    winner.map(|entry| entry.0).ok_or_else(|| heats[0].clone().expect_err("no heat was run"))
}

/// Collective. The techniques worth a trial for the faces that `axis` leads.
fn candidates(Setup { world, field, route }: Setup, axis: usize, is_floor: bool) -> Vec<Technique> {
    let remote = || field.plan.remote_links().filter(|link| link.direction.leading_axis() == axis);
    let on_gpu = field.space.is_gpu();
    if is_floor {
        return [Technique::Copy]
            .into_iter()
            .chain((!on_gpu && axis > 0).then_some(Technique::StreamedCopy))
            .collect();
    }
    let sends = world.comm.any(remote().next().is_some());
    let on_node = world.comm.any(remote().any(|link| world.shares_node(link.peer)));
    let candidates = [
        (Technique::Packed, true),
        // Subarray types on device memory can take seconds an exchange.
        (Technique::Datatype, !on_gpu),
        (Technique::Persistent, sends),
        (Technique::Neighbor, sends),
        (Technique::Put, sends && !(on_gpu && route == Route::Aware)),
        (Technique::Ring, on_node),
        (Technique::Straight, on_node && (on_gpu || axis > 0)),
        (Technique::Streamed, on_node && !on_gpu && axis > 0),
    ];
    candidates.into_iter().filter(|entry| entry.1).map(|entry| entry.0).collect()
}

/// Collective. `plain` is a recipe with a technique on every axis that has faces.
pub fn fastest(setup: Setup, plain: Recipe, prepare: &mut dyn FnMut()) -> Result<Recipe, Failure> {
    let (mut mixed, mut allowed) = (plain, [const { Vec::new() }; 3]);
    for axis in (0..3).filter(|&axis| plain.0[axis].is_some()) {
        allowed[axis] = candidates(setup, axis, plain.0[axis] == Some(Technique::Copy));
        let alone = |&technique| Recipe([0, 1, 2].map(|each| (each == axis).then_some(technique)));
        let recipes: Vec<Recipe> = allowed[axis].iter().map(alone).collect();
        mixed.0[axis] = race(setup, &recipes, prepare)?.0[axis];
    }
    // Each technique in a mixture has waits of its own, so one of them throughout may be quicker.
    let mut recipes = vec![mixed];
    for technique in mixed.0.into_iter().flatten() {
        let wherever_allowed =
            |axis: usize| allowed[axis].contains(&technique).then_some(technique).or(mixed.0[axis]);
        let uniform = Recipe([0, 1, 2].map(wherever_allowed));
        if !recipes.contains(&uniform) {
            recipes.push(uniform);
        }
    }
    race(setup, &recipes, prepare)
}
