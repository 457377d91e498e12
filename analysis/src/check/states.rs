//! How much longer one point takes in each state of the machine than in its most common one.

use halobench_dataset::States;
use halobench_model::median;
use itertools::Itertools;

use super::points::Repeat;
use crate::statistics::LEVEL_NIGHTS;

/// Two states are compared on nights that are at most this far apart, so that a step between them
/// is not taken for their difference.
const NEAR_NIGHTS: usize = 3;

/// A state slows an exchange by about as much as it slows a cache line's round trip, at most. This is how
/// many times more it may explain. The rest is a slowdown that happened to begin on the same night.
const BEYOND_LATENCY: f64 = 2.0;

/// The place and the median logarithm of each night that has launches in one state.
type Nights = Vec<(usize, f64)>;

pub struct Offsets {
    states: States,
    /// The nights of each state. It is empty if there is only one state.
    nights: Vec<Nights>,
    offsets: Vec<f64>,
}

fn latency(one: &Repeat) -> Option<f64> {
    one.core_latency_ns.map(f64::from)
}

fn offset(own: &Nights, usual: &Nights) -> f64 {
    let near = own.iter().flat_map(|&(place, log)| {
        let next = usual.partition_point(|other| other.0 < place);
        let others = &usual[next.saturating_sub(NEAR_NIGHTS)..usual.len().min(next + NEAR_NIGHTS)];
        others.iter().map(move |other| (other.0.abs_diff(place), log - other.1))
    });
    let reach = near.clone().map(|pair| pair.0).min().unwrap_or(0).max(NEAR_NIGHTS);
    median(&near.filter(|pair| pair.0 <= reach).map(|pair| pair.1).collect_vec())
}

impl Offsets {
    /// `launches` has one list of launches for each night.
    pub fn of(launches: &[Vec<&Repeat>]) -> Self {
        let states = States::of(launches.iter().flatten().map(|one| latency(one)));
        let of_state = |state: usize| {
            let night = |(place, own): (usize, &Vec<&Repeat>)| {
                let within = own.iter().filter(|one| states.index(latency(one)) == Some(state));
                let logs = within.map(|one| one.cost.ln()).collect_vec();
                (!logs.is_empty()).then(|| (place, median(&logs)))
            };
            launches.iter().enumerate().filter_map(night).collect_vec()
        };
        let nights = (0..states.count()).filter(|_| states.count() > 1).map(of_state).collect_vec();
        let usual = nights.iter().position_max_by_key(|own| own.len()).unwrap_or(0);
        let latency_in = |state: usize| {
            let all = launches.iter().flatten().filter_map(|one| latency(one));
            median(&all.filter(|&own| states.index(Some(own)) == Some(state)).collect_vec())
        };
        let of = |state: usize| {
            if state == usual {
                return 0.0;
            }
            let apart = (latency_in(state) / latency_in(usual)).ln();
            let (least, most) =
                (apart.min(0.0) - BEYOND_LATENCY.ln(), apart.max(0.0) + BEYOND_LATENCY.ln());
            offset(&nights[state], &nights[usual]).clamp(least, most)
        };
        Self { offsets: (0..states.count()).map(of).collect(), states, nights }
    }

    /// The logarithms of a night's times as they would be in the most common state. Launches of no
    /// known state count only if there are no others.
    pub fn in_usual_state(&self, own: &[&Repeat]) -> Vec<f64> {
        let known = own
            .iter()
            .filter_map(|one| Some(one.cost.ln() - self.offsets[self.states.index(latency(one))?]));
        let known = Some(known.collect_vec()).filter(|known| !known.is_empty());
        known.unwrap_or_else(|| own.iter().map(|one| one.cost.ln()).collect())
    }

    /// How much machine states add to the log time of the launches `own` of the night at `place`: the mean
    /// offset, and a lower bound. The bound blames the point only for a state that is new that night, since
    /// a state seen before may recur by chance.
    pub fn added(&self, place: usize, own: &[&Repeat]) -> Option<[f64; 2]> {
        self.nights.first()?;
        let states = own.iter().filter_map(|one| self.states.index(latency(one))).collect_vec();
        let quickest = self.offsets.iter().copied().fold(0.0, f64::min);
        let if_new = |&state: &usize| {
            if self.nights[state][0].0 == place { self.offsets[state] } else { quickest }
        };
        let least = states.iter().map(if_new).reduce(f64::min)?;
        Some([
            states.iter().map(|&state| self.offsets[state]).sum::<f64>() / states.len() as f64,
            least,
        ])
    }

    /// Whether the night at `place`, which is the last, has only states that earlier ones seldom had.
    pub fn is_unusual(&self, place: usize) -> bool {
        let own = self.nights.iter().filter(|own| own.last().is_some_and(|last| last.0 == place));
        own.map(Vec::len).max().is_some_and(|most| most <= LEVEL_NIGHTS.min(place))
    }
}
