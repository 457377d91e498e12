//! Guesses whether missing points were only renamed, by a new value of one key such as `mpi`.

use std::collections::{BTreeSet, HashMap};

use halobench_model::{Key, Keyed, Parameters};
use itertools::Itertools;

use super::points::Point;
use crate::Rename;

fn keys(point: &Point) -> Parameters {
    point.latest.identity().with(Key::Machine, point.latest.run.machine.as_str())
}

/// For each of `missing`, looks for a point in `present` that began after it ended and differs in one key.
/// One key is used for all points: the key that explains the most of them.
pub fn likely_renames(missing: &[&Point], present: &[&Point]) -> Vec<Option<Rename>> {
    let Some(first) = missing.iter().map(|point| point.last().night).min() else {
        return Vec::new();
    };
    let new = present.iter().filter(|point| point.records[0].night > first);
    let new = new.map(|point| (keys(point), point.records[0].night)).collect_vec();
    let old = missing.iter().map(|point| (keys(point), point.last().night)).collect_vec();
    let by = |key: Key| {
        let heirs: HashMap<_, _> = new.iter().map(|own| (own.0.without(&[key]), own)).collect();
        let rename = |(point, last): &(Parameters, u32)| {
            let (heir, _) = heirs.get(&point.without(&[key])).filter(|heir| heir.1 > *last)?;
            Some(Rename { key, from: point.get(key).clone(), to: heir.get(key).clone() })
        };
        old.iter().map(rename).collect_vec()
    };
    let all = BTreeSet::from_iter(old.iter().chain(&new).flat_map(|own| own.0.keys()));
    all.into_iter()
        .map(by)
        .max_by_key(|own| own.iter().flatten().count())
        .expect("a point has keys")
}
