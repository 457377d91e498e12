//! Finds the keys that tell a set of points apart and the values that all of them share, so that a
//! table or a figure needs to label only what varies.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use halobench_model::Key::{self, *};
use halobench_model::{Case, Keyed, Parameters, Value};

/// Keys that a table leaves out if the others already tell its rows apart.
const IMPLIED: [Key; 9] = [Shape, MpiVersion, Started, Suite, Run, Grid, Periodic, Dims, Bind];

/// For each key that any point has, up to three of its distinct values, counting null. Three are
/// enough to tell whether a key has one value or several, whether or not null is ignored.
fn sample_values(points: impl Iterator<Item = impl Keyed>) -> BTreeMap<Key, Vec<Value>> {
    let mut samples: BTreeMap<Key, Vec<Value>> = BTreeMap::new();
    for (index, point) in points.enumerate() {
        // Most points have the same keys as those before, and comparing is quicker than looking up.
        let has_other_keys = !point.keys().eq(samples.keys().copied());
        let unseen = || Vec::from_iter((index > 0).then_some(Value::Null));
        for key in point.keys().filter(|_| has_other_keys) {
            samples.entry(key).or_insert_with(unseen);
        }
        for (key, values) in samples.iter_mut().filter(|(_, values)| values.len() < 3) {
            values.extend(Some(point.value(*key)).filter(|value| !values.contains(value)));
        }
    }
    samples
}

/// The value of `key` if all points agree on it. A null is ignored where it can only mean that the
/// key does not apply, as with `axis` for a collective. It counts as a value for a key that may be
/// left unset, such as `iters`.
fn only_value(key: Key, sample: &[Value]) -> Option<Value> {
    let can_be_unset =
        Case::default().get(key).map_or(key != Shape, |own| own.value() == Value::Null);
    let mut values = sample.iter().filter(|value| can_be_unset || **value != Value::Null);
    values.next().filter(|_| values.next().is_none()).cloned()
}

/// The keys that tell `points` apart, and the values that they share in the other keys. A key that
/// merely follows from others, as a grid does from the ranks and the axis, is in neither.
pub fn distinguishing_keys<K: Keyed>(
    points: impl Iterator<Item = K> + Clone,
) -> (Vec<Key>, Parameters) {
    let samples = sample_values(points.clone());
    let shared = samples.iter().filter_map(|(&key, sample)| Some((key, only_value(key, sample)?)));
    let shared = Parameters::from_iter(shared);
    // Distinct points are counted by their hashes, because there may be a million of them.
    let distinct = |keys: &[Key]| {
        let hash = |point: K| {
            let mut hasher = DefaultHasher::new();
            keys.iter().for_each(|&key| point.value(key).hash(&mut hasher));
            hasher.finish()
        };
        points.clone().map(hash).collect::<HashSet<u64>>().len()
    };
    let mut keys =
        Vec::from_iter(samples.iter().filter(|(_, sample)| sample.len() > 1).map(|(key, _)| *key));
    let all = distinct(&keys);
    for needless in shared.keys().chain(IMPLIED) {
        let fewer = Vec::from_iter(keys.iter().copied().filter(|&key| key != needless));
        if fewer.len() < keys.len() && distinct(&fewer) == all {
            keys = fewer;
        }
    }
    let shared = shared.without(&keys);
    (keys, shared)
}
