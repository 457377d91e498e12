//! Gives each case of a suite the `weight` of its block.

use std::collections::HashMap;
use std::time::Duration;

use halobench_dataset::{Call, Weights};
use halobench_model::{Algorithm, Case, InvalidInput, Key, Parameters, Value, invalid};
use indexmap::IndexMap;
use itertools::Itertools;

pub const WEIGHT: &str = "weight";
/// The cases of a block that differ in one of these keys are different calls, whose times add up.
/// Those that differ only in others are variants of one call.
const CALL_KEYS: [Key; 5] = [Key::Workload, Key::Op, Key::Size, Key::Messages, Key::Axis];

pub fn weight(text: &str) -> Result<f64, InvalidInput> {
    let count = text.trim().parse().ok().filter(|count: &f64| count.is_finite() && *count > 0.0);
    count.ok_or_else(|| invalid!("`{text}` is not a number of calls above 0"))
}

/// The cases of the blocks that have a weight.
#[derive(Default)]
pub struct WeightedCases {
    cases: IndexMap<Case, Call>,
    /// The number of each call, by its block and its values of `CALL_KEYS`.
    numbers: HashMap<(usize, Vec<Value>), u32>,
}

impl WeightedCases {
    /// A case that several blocks have gets the sum of their weights.
    pub fn add(&mut self, block: usize, count: f64, cases: Vec<Case>) {
        for case in cases.into_iter().unique() {
            let (name, next) = (CALL_KEYS.map(|key| case.value(key)).into(), self.numbers.len());
            let number = *self.numbers.entry((block, name)).or_insert(next as u32);
            self.cases.entry(case).or_insert(Call { number, count: 0.0 }).count += count;
        }
    }

    /// A case that `algorithm: all` or a race over the keys `over` has added takes the weight of the
    /// written case that it came from.
    pub fn weights(
        &self,
        cases: &[Case],
        over: &[Key],
        application_time: Option<Duration>,
    ) -> Weights {
        let written = &self.cases;
        let origin = |case: &Case| -> Parameters {
            let plain = Case { algorithm: Algorithm::DEFAULT, ..case.clone() }.parameters();
            plain.with_defaults(over).case().map_or(plain, |usual| usual.parameters())
        };
        let origins: HashMap<_, _> =
            written.iter().rev().map(|(case, call)| (origin(case), call)).collect();
        let call = |(index, case): (usize, &Case)| {
            Some((index, *written.get(case).or_else(|| origins.get(&origin(case)).copied())?))
        };
        let cases = cases.iter().filter(|_| !written.is_empty());
        Weights {
            calls: cases.enumerate().filter_map(call).collect(),
            application_s: application_time.map(|time| time.as_secs_f64()),
        }
    }
}
