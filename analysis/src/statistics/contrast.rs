//! Decides which launches of a baseline are compared with which launches of a candidate: those of
//! the same repeat if there are enough, and those in the same state of the machine.

use std::collections::{BTreeMap, VecDeque};

use halobench_dataset::States;
use halobench_model::{is_same_state, median};
use itertools::Itertools;

use super::estimate::{Estimate, MIN_UNITS, Mean, Unit};
use super::summaries::mean;

/// The limit of a sign test, in standard deviations, on the pairs whose launches were in different states.
/// Beyond it, the slower state is taken to be caused by one side. Reaching it takes at least eleven pairs.
const LEANING: f64 = 3.3;

/// The result of one launch or one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    /// The logarithm of the time.
    pub log: f64,
    pub core_latency_ns: Option<f64>,
    /// The logarithm of its iterations' mean over their median, if that is known.
    pub tail: Option<f64>,
    /// For a run, how far the mean of all its launches' logarithms lies above `log`.
    pub excess: f64,
}

impl Observation {
    /// The median of the observations in the most common machine state. `all` must not be empty.
    pub fn typical(all: Vec<Self>) -> Self {
        let of_all = mean(&all.iter().map(|one| one.log).collect_vec());
        let usual = States::most_common(all, |one| one.core_latency_ns);
        let known = |figure: fn(&Self) -> Option<f64>| {
            Some(median(&usual.iter().filter_map(figure).collect_vec()))
                .filter(|own| own.is_finite())
        };
        let log = median(&usual.iter().map(|one| one.log).collect_vec());
        Self {
            log,
            core_latency_ns: known(|one| one.core_latency_ns),
            tail: known(|one| one.tail),
            excess: of_all - log,
        }
    }
}

pub type Sample = BTreeMap<Unit, Observation>;

/// One pair of times to compare, and the launch or night that it came from.
type Pair = (Unit, [Observation; 2]);

fn logs<'a>(sample: impl IntoIterator<Item = (&'a Unit, &'a Observation)>) -> Vec<(Unit, f64)> {
    sample.into_iter().map(|(&unit, one)| (unit, one.log)).collect()
}

/// Keeps the pairs whose launches share a state. Each remaining launch is paired with the earliest
/// remaining one of the other side that shares its state.
fn in_equal_states(pairs: &[Pair], states: &States) -> Vec<Pair> {
    let state = |one: &Observation| states.index(one.core_latency_ns);
    let (mut equal, others): (Vec<Pair>, Vec<Pair>) = pairs
        .iter()
        .partition(|(_, [before, after])| state(before).is_some() && state(before) == state(after));
    let mut unused: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
    for (_, [before, _]) in &others {
        unused.entry(state(before)).or_default().push_back(*before);
    }
    unused.remove(&None);
    for (unit, [_, after]) in others {
        let before = unused.get_mut(&state(&after)).and_then(VecDeque::pop_front);
        equal.extend(before.map(|before| (unit, [before, after])));
    }
    equal
}

fn leans_to_one_side(pairs: &[Pair], states: &States) -> bool {
    let direction = |(_, sides): &Pair| {
        let [before, after] = sides.map(|one| states.index(one.core_latency_ns));
        Some(after?.cmp(&before?) as i32).filter(|&direction| direction != 0)
    };
    let directions = pairs.iter().filter_map(direction).collect_vec();
    f64::from(directions.iter().sum::<i32>().abs()) > LEANING * (directions.len() as f64).sqrt()
}

fn differences(pairs: &[Pair]) -> Vec<(Unit, f64)> {
    pairs.iter().map(|(unit, [before, after])| (*unit, after.log - before.log)).collect()
}

fn paired(mut pairs: Vec<Pair>) -> Estimate {
    let states = States::of(pairs.iter().flat_map(|pair| pair.1).map(|one| one.core_latency_ns));
    let (equal, leans) = (in_equal_states(&pairs, &states), leans_to_one_side(&pairs, &states));
    let in_different_states = leans || equal.len() < MIN_UNITS.min(pairs.len());
    if !in_different_states {
        pairs = equal;
    }
    let values = differences(&pairs);
    let differences =
        if in_different_states { Mean::of_all(&values) } else { Mean::robust(&values, true) };
    let kept = pairs.iter().filter(|pair| differences.has(pair.0)).map(|(_, [before, _])| before);
    let usual = States::most_common(kept.collect(), |one| one.core_latency_ns);
    Estimate {
        level: mean(&usual.iter().map(|one| one.log).collect_vec()),
        differences: Some(differences),
        may_be_chance: in_different_states && !leans,
        in_different_states,
        ..Estimate::default()
    }
}

/// Compares the sides within one machine state: the one that leaves the smaller sample as large as possible.
fn unpaired(sides: [&Sample; 2]) -> Estimate {
    let states =
        States::of(sides.iter().flat_map(|side| side.values()).map(|one| one.core_latency_ns));
    let state = |one: &Observation| states.index(one.core_latency_ns);
    let within =
        |index| sides.map(|side| logs(side.iter().filter(|(_, one)| state(one) == Some(index))));
    let (all, fewer) = (sides.map(logs), |sides: &[Vec<_>; 2]| sides[0].len().min(sides[1].len()));
    let best = sides[0].values().filter_map(state).unique().map(within).max_by_key(fewer);
    let best = best.filter(|best| fewer(best) >= MIN_UNITS.min(fewer(&all)));
    let in_different_states = best.is_none();
    let robust = best.map(|best| best.map(|side| Mean::robust(&side, false)));
    let [before, after] = robust.unwrap_or_else(|| all.map(|side| Mean::of_all(&side)));
    let (level, baseline, candidate) = (before.value, Some(before), Some(after));
    Estimate { level, baseline, candidate, in_different_states, ..Estimate::default() }
}

fn pairs([baseline, candidate]: [&Sample; 2]) -> Vec<Pair> {
    let pair = |(&unit, &after): (&Unit, _)| Some((unit, [*baseline.get(&unit)?, after]));
    candidate.iter().filter_map(pair).collect()
}

impl Estimate {
    pub(super) fn filtered(sides: [&Sample; 2], is_paired: bool) -> Self {
        if is_paired { paired(pairs(sides)) } else { unpaired(sides) }
    }

    /// The plain means, of all units in whatever state.
    pub(super) fn unfiltered(sides: [&Sample; 2], is_paired: bool) -> Self {
        if is_paired {
            return Self {
                differences: Some(Mean::of_all(&differences(&pairs(sides)))),
                ..Self::default()
            };
        }
        let [baseline, candidate] = sides.map(|side| Some(Mean::of_all(&logs(side))));
        Self { baseline, candidate, ..Self::default() }
    }

    /// Uses a paired test if enough units occur on both sides, and then drops the other units.
    /// Units with the same run and repeat were launched back to back. It is `None` if a side is empty.
    ///
    /// With `is_sequential`, one side may have had extra repeats because other candidates needed them.
    /// Those unpaired units are dropped however many they are.
    pub fn between(baseline: &Sample, candidate: &Sample, is_sequential: bool) -> Option<Self> {
        baseline.first_key_value().and(candidate.first_key_value())?;
        let (shared, most) =
            (pairs([baseline, candidate]).len(), baseline.len().max(candidate.len()));
        let is_paired = shared == most
            || (is_sequential && shared > 0)
            || (shared >= MIN_UNITS && 2 * shared > most);
        let mut estimate = Self::filtered([baseline, candidate], is_paired);
        let [before, after] = [baseline, candidate]
            .map(|side| median(&side.values().filter_map(|one| one.core_latency_ns).collect_vec()));
        estimate.in_different_states &=
            (before + after).is_finite() && !is_same_state(before, after);
        Some(estimate)
    }

    /// The time of one side alone, in its most common state.
    pub fn of_one_side(sample: &Sample) -> Self {
        let usual = States::most_common(sample.iter().collect(), |(_, one)| one.core_latency_ns);
        Self { candidate: Some(Mean::robust(&logs(usual), false)), ..Self::default() }
    }
}
