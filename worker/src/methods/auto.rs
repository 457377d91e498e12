//! The `auto` method: times the candidate techniques briefly, axis by axis, and picks the fastest.
//! The `copy` method uses the same search to choose between a plain and a streaming copy.

use halobench_model::Route;
use halobench_model::protocol::Failure;

use super::techniques::Technique;
use super::{Exchange, Setup, TechniquePlan};
use crate::measure::{Budget, Phases, Timed};

const WARMUP: Budget = Budget::new(2, 1, 20);
const SCREENING: Budget = Budget::new(3, 3, 50);
const RETRIAL: Budget = Budget::new(8, 5, 200);
/// Plans whose screening time is within this factor of the best are timed again, in alternation,
/// because one short trial is easily disturbed.
const CLOSE_FACTOR: f64 = 1.5;
const RETRIAL_ROUNDS: usize = 2;

struct Trial<'a> {
    exchange: Box<dyn Exchange>,
    prepare: &'a mut dyn FnMut(),
}

impl Timed for Trial<'_> {
    fn prepare(&mut self) {
        (self.prepare)();
    }

    fn run(&mut self) {
        self.exchange.run(&mut Phases::unclocked());
    }
}

/// Builds `plan` and returns its median time, which is the same on every rank. Only one
/// exchange exists at a time, to bound the memory used.
fn trial(
    setup: Setup,
    plan: TechniquePlan,
    budget: Budget,
    prepare: &mut dyn FnMut(),
) -> Result<f64, Failure> {
    let mut trial = Trial { exchange: plan.build(setup)?, prepare };
    setup.timer.first_call(&mut trial);
    setup.timer.warm_up(WARMUP, &mut trial);
    Ok(setup.timer.median_us(budget, &mut trial))
}

/// Returns the fastest of `plans`. A plan that cannot be built in this launch is left out.
fn fastest_of(
    setup: Setup,
    plans: &[TechniquePlan],
    prepare: &mut dyn FnMut(),
) -> Result<TechniquePlan, Failure> {
    if let [only] = plans {
        return Ok(*only);
    }
    let screened: Vec<_> =
        plans.iter().map(|&plan| trial(setup, plan, SCREENING, prepare)).collect();
    let best = screened.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let timed =
        plans.iter().zip(&screened).filter_map(|(&plan, time)| Some((plan, *time.as_ref().ok()?)));
    let mut shortlist: Vec<(TechniquePlan, f64)> =
        timed.filter(|entry| entry.1 <= best * CLOSE_FACTOR).collect();
    for _ in 0..if shortlist.len() > 1 { RETRIAL_ROUNDS } else { 0 } {
        for (plan, time) in &mut shortlist {
            *time = time.min(trial(setup, *plan, RETRIAL, prepare)?);
        }
    }
    let winner = shortlist.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
    winner.map(|entry| entry.0).ok_or_else(|| screened[0].clone().expect_err("none was timed"))
}

/// The techniques worth a trial for the faces whose leading axis is `axis`. `is_copy_method` is set for
/// the `copy` method, which chooses only among local copies. All ranks must call this.
fn candidates(
    Setup { world, field, route, .. }: Setup,
    axis: usize,
    is_copy_method: bool,
) -> Vec<Technique> {
    let remote = || field.plan.remote_links().filter(|link| link.direction.leading_axis() == axis);
    let on_gpu = field.space.is_gpu();
    if is_copy_method {
        return [Technique::Copy]
            .into_iter()
            .chain((!on_gpu && axis > 0).then_some(Technique::StreamedCopy))
            .collect();
    }
    let sends = world.comm.any(remote().next().is_some());
    let on_node = world.comm.any(remote().any(|link| world.shares_node(link.peer)));
    let candidates = [
        (Technique::Packed, true),
        // With subarray types on device memory, a single exchange can take seconds.
        (Technique::Datatype, !on_gpu),
        (Technique::Persistent, sends),
        (Technique::Neighbor, sends),
        (Technique::Put, sends && !(on_gpu && route == Route::Aware)),
        (Technique::Ring, on_node),
        (Technique::DirectWrite, on_node && (on_gpu || axis > 0)),
        (Technique::DirectStream, on_node && !on_gpu && axis > 0),
    ];
    candidates.into_iter().filter(|entry| entry.1).map(|entry| entry.0).collect()
}

/// Finds the fastest technique for each axis alone, and then the fastest combination. `plain` is
/// the starting plan, and must have a technique on every axis that has faces. All ranks must call
/// this.
pub fn fastest(
    setup: Setup,
    plain: TechniquePlan,
    prepare: &mut dyn FnMut(),
) -> Result<TechniquePlan, Failure> {
    let (mut mixed, mut allowed) = (plain, [const { Vec::new() }; 3]);
    for axis in (0..3).filter(|&axis| plain.0[axis].is_some()) {
        allowed[axis] = candidates(setup, axis, plain.0[axis] == Some(Technique::Copy));
        let alone =
            |&technique| TechniquePlan([0, 1, 2].map(|each| (each == axis).then_some(technique)));
        let plans: Vec<TechniquePlan> = allowed[axis].iter().map(alone).collect();
        mixed.0[axis] = fastest_of(setup, &plans, prepare)?.0[axis];
    }
    // Each technique in a mixed plan synchronises with the neighbours separately, so using one of
    // the winners on every axis that allows it may be quicker.
    let mut plans = vec![mixed];
    for technique in mixed.0.into_iter().flatten() {
        let wherever_allowed =
            |axis: usize| allowed[axis].contains(&technique).then_some(technique).or(mixed.0[axis]);
        let uniform = TechniquePlan([0, 1, 2].map(wherever_allowed));
        if !plans.contains(&uniform) {
            plans.push(uniform);
        }
    }
    fastest_of(setup, &plans, prepare)
}
