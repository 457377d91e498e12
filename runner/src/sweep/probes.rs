//! Launches that ask an MPI a question rather than measure it.

use anyhow::{Context, Result, bail};
use halobench_model::protocol::{Awareness, Hello, Outcome};
use halobench_model::{Axis, Backend, Case, Count, Method, Route, Scaling, Setting, Size};

use super::flight::{End, Flight, Mission};
use super::schedule::Placement;
use super::{Bench, Hangar};

/// A small and a large message, which libraries send in different ways. One rank has nobody to
/// send to but itself, which only `datatype` does through MPI.
fn trials(backend: Backend, placement: Placement) -> Vec<Case> {
    let (method, edges) = if placement.ranks == 1 {
        (Method::Datatype, &[4][..])
    } else {
        (Method::Packed, &[4, 256][..])
    };
    let trial = |&edge: &u64| {
        let settings = [
            Setting::Backend(backend),
            Setting::Ranks(Count::new(placement.ranks as u32)),
            Setting::Axis(Axis::Z),
            Setting::Scaling(Scaling::Weak),
            Setting::Size(Size::Volume([edge, edge, 2])),
            Setting::Method(method),
            Setting::Route(Route::Aware),
            Setting::Iters(Some(Count::new(1))),
            Setting::Warmup(Some(0)),
        ];
        Case::resolve(&settings).expect("a small case")
    };
    edges.iter().map(trial).collect()
}

/// Whether the ranks start at all, and what they then report.
pub fn greet(hangar: &Hangar, bench: &Bench, placement: Placement) -> Result<Hello> {
    let mut flight = Flight::start(
        hangar,
        bench,
        Mission { placement, cases: Vec::new(), awareness: [].into(), number: 0 },
    )?;
    match flight.finish()?.1 {
        End::Failed(fault) => bail!(fault.failure.reason),
        End::Unclean(end) => bail!(end.reason),
        End::Complete | End::Stopped => flight.hello.take().context("the launch was stopped"),
    }
}

/// Whether MPI takes device pointers, unless the run was stopped, and what the ranks reported.
/// Its own answer is wrong in both directions, and a wrong yes is a segmentation fault, so it is
/// tried in a launch that may crash.
pub fn probe(
    hangar: &Hangar,
    bench: &Bench,
    backend: Backend,
    placement: Placement,
) -> Result<(Option<Awareness>, Option<Hello>)> {
    let assumed = Awareness { aware: true, evidence: String::new() };
    let mission = Mission {
        placement,
        cases: trials(backend, placement),
        awareness: [(backend, assumed)].into(),
        number: 0,
    };
    let mut flight = Flight::start(hangar, bench, mission)?;
    let (outcomes, end) = flight.finish()?;
    let refusal = outcomes.into_iter().find_map(|outcome| match outcome {
        Outcome::Failed(failure) => Some(failure),
        Outcome::Measured(_) => None,
    });
    // No path or process number, so that the evidence reads the same every night.
    let (aware, finding) = match (refusal, end) {
        (_, End::Stopped) => return Ok((None, None)),
        (Some(failure), _) if !failure.status.failed() => {
            (false, format!("it could not be tried: {}", failure.reason))
        }
        (Some(_), _) => (false, "an exchange of device pointers delivered wrong data".into()),
        (None, End::Failed(fault)) => (
            false,
            format!("a trial exchange of device pointers ended as {}", fault.failure.status),
        ),
        (None, End::Complete | End::Unclean(_)) => {
            (true, "an exchange of device pointers was verified".into())
        }
    };
    let hello = flight.hello.take();
    let claim = match hello.as_ref().and_then(|hello| hello.gpu_queries.get(&backend)) {
        Some(true) => "; MPI's own query says yes",
        Some(false) => "; MPI's own query says no",
        None => "",
    };
    Ok((Some(Awareness { aware, evidence: format!("{finding}{claim}") }), hello))
}
