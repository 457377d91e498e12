//! Decides which points are compared with each other: a candidate's with a baseline's, tonight's with
//! an earlier night's, or those of the candidates of a ranking.

use std::collections::HashSet;

use halobench_model::{Case, Key, Parameters, Value};
use itertools::Itertools;

/// How far two points may differ and still be compared.
pub struct Leeway {
    /// Keys that are ignored where no closer partner exists, the least important first.
    pub negotiable: Vec<Key>,
    /// Keys in which a null stands for an unknown value, which pairs with any.
    pub unknown_if_null: &'static [Key],
}

/// Scores how much must be guessed to pair two points, or returns `None` if they have different known values
/// for one of `keys`. An unknown value costs 1 against the key's default, and 2 against any other value.
fn doubt(points: [&Parameters; 2], keys: &[Key]) -> Option<usize> {
    let of_key = |&key: &Key| match points.map(|point| point.get(key)) {
        [one, other] if one == other => Some(0),
        [Value::Null, known] | [known, Value::Null] => {
            let default = Case::default().get(key).map(|setting| setting.value());
            Some(1 + usize::from(default.as_ref() != Some(known)))
        }
        _ => None,
    };
    keys.iter().map(of_key).sum()
}

/// For each candidate, the index of the baseline to compare it with. Each round ignores one more
/// negotiable key, and pairs a candidate if one baseline fits it best among those that earlier rounds
/// left free. Several candidates may get the same baseline in one round.
pub fn pair(
    baselines: &[&Parameters],
    candidates: &[&Parameters],
    leeway: &Leeway,
) -> Vec<Option<usize>> {
    let mut partners = vec![None; candidates.len()];
    for ignored in (0..=leeway.negotiable.len()).map(|count| &leeway.negotiable[..count]) {
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        if taken.len() == baselines.len() || partners.iter().all(Option::is_some) {
            break;
        }
        let mut unknown = leeway.unknown_if_null.to_vec();
        unknown.retain(|key| !ignored.contains(key));
        let loose = [ignored, &unknown].concat();
        let free = (0..baselines.len()).filter(|index| !taken.contains(index));
        let free = free.into_group_map_by(|&index| baselines[index].without(&loose));
        for (partner, point) in partners.iter_mut().zip(candidates).filter(|own| own.0.is_none()) {
            let alike = free.get(&point.without(&loose)).into_iter().flatten();
            let fitting = alike
                .filter_map(|&index| Some((doubt([baselines[index], point], &unknown)?, index)));
            *partner =
                fitting.min_set_by_key(|one| one.0).iter().exactly_one().ok().map(|one| one.1);
        }
    }
    partners
}

/// For each of `points`, the index among `lacking` of the partner that differs from it only by lacking keys.
pub fn pair_lacking(
    lacking: &[&Parameters],
    points: &[&Parameters],
    leeway: &Leeway,
) -> Vec<Option<usize>> {
    let only_lacks = |(partner, point): (Option<usize>, &&Parameters)| {
        let agrees = |(key, value): &(Key, Value)| [&Value::Null, point.get(*key)].contains(&value);
        partner.filter(|&index| lacking[index].iter().all(agrees))
    };
    pair(lacking, points, leeway).into_iter().zip(points).map(only_lacks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{between_nights, between_sides};

    fn paired(baselines: &[&str], candidates: &[&str], leeway: Leeway) -> Vec<Option<usize>> {
        let point = |text: &&str| {
            let entries = text.split(' ').flat_map(|entry| entry.split_once('='));
            Parameters::from_iter(
                entries.map(|(key, value)| (Key::any(key), Value::of_text(value))),
            )
        };
        let [baselines, candidates] =
            [baselines, candidates].map(|side| side.iter().map(point).collect_vec());
        pair(&baselines.iter().collect_vec(), &candidates.iter().collect_vec(), &leeway)
    }

    #[test]
    fn an_unknown_value_pairs_with_any_and_prefers_the_default() {
        let known = ["size=8 pages=huge", "size=8 pages=normal", "size=9 pages=huge"];
        let unknown = ["size=8", "size=9", "size=10"];
        assert_eq!(paired(&known, &unknown, between_nights()), [Some(1), Some(2), None]);
        assert_eq!(paired(&unknown, &known, between_nights()), [Some(0), Some(0), Some(1)]);
        assert_eq!(paired(&["pages=huge"], &["pages=normal"], between_nights()), [None]);
    }

    #[test]
    fn a_key_that_follows_the_compared_one_may_differ_unless_that_is_ambiguous() {
        let by_ranks = || between_sides(Key::any("ranks"));
        assert_eq!(paired(&["grid=a"], &["grid=b", "grid=c"], by_ranks()), [Some(0), Some(0)]);
        assert_eq!(paired(&["grid=a", "grid=b"], &["grid=c"], by_ranks()), [None]);
        assert_eq!(paired(&["grid=a"], &["grid=a", "grid=b"], by_ranks()), [Some(0), None]);
        assert_eq!(paired(&["iters=5"], &["iters=6"], by_ranks()), [None]);
    }
}
