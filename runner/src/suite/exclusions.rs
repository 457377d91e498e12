//! The `exclude` rules of a sweep block. They are indexed by their values, so that a case is tested
//! only against the few rules that may match it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use halobench_model::{Case, Key, Setting, Size};

/// A rule excludes a case if, for every key in the rule, the case has one of the listed values.
pub type Rule = Vec<(Key, HashSet<Setting>)>;

/// Bounds the index's size: a rule may take this many entries for each value that it lists.
const ENTRIES_A_VALUE: usize = 4;

#[derive(Default)]
pub struct Exclusions {
    rules: Vec<Rule>,
    /// The sets of keys by which some rule is indexed.
    key_sets: BTreeSet<Vec<Key>>,
    /// Maps a combination of values to the rules that list it. The map's key is the sum of the
    /// values' hashes, so their order does not matter.
    index: HashMap<u64, Vec<usize>>,
    hasher: RandomState,
}

/// The bare number that a size can be written as, if there is one. In a rule, `size: 8` matches 8
/// bytes, 8x8 and 8x8x8 alike.
fn bare(setting: &Setting) -> Option<Setting> {
    let Setting::Size(size) = setting else { return None };
    let first = size.first();
    let meanings = [Size::Bytes(first), Size::Plane([first; 2]), Size::Volume([first; 3])];
    meanings.contains(size).then_some(Setting::Size(Size::Number(first)))
}

/// The forms in which a rule may name a case's value of `key`: as written in the block, as resolved
/// in the case, and as a bare number if it is a size.
fn spellings(key: Key, given: &[Setting], case: Option<&Case>) -> Vec<Setting> {
    let written = given.iter().find(|setting| setting.key() == key).cloned();
    let resolved = case.filter(|case| case.uses(key)).and_then(|case| case.get(key));
    let mut all = Vec::from_iter(written.into_iter().chain(resolved));
    all.extend(all.iter().find_map(bare));
    all.dedup();
    all
}

impl Exclusions {
    /// The hash of every combination of one value from each list.
    fn combinations<'a, L>(&self, lists: impl Iterator<Item = L>) -> Vec<u64>
    where
        L: IntoIterator<Item = &'a Setting>,
    {
        lists.fold(vec![0], |sums, values| {
            let hashes = values.into_iter().map(|value| self.hasher.hash_one(value));
            hashes.flat_map(|hash| sums.iter().map(move |sum| hash.wrapping_add(*sum))).collect()
        })
    }

    pub fn add(&mut self, mut rule: Rule) {
        for (_, values) in &mut rule {
            let in_bytes =
                values.iter().filter(|value| matches!(value, Setting::Size(Size::Bytes(_))));
            values.extend(Vec::from_iter(in_bytes.filter_map(bare)));
        }
        // The index needs an entry for each combination of values, so only some keys are indexed:
        // those with the fewest values, for as long as the combinations fit in `budget`.
        rule.sort_by_key(|(key, values)| (values.len(), *key));
        let budget = ENTRIES_A_VALUE * rule.iter().map(|(_, values)| values.len()).sum::<usize>();
        let mut product = 1;
        let indexed = Vec::from_iter(rule.iter().take_while(|(_, values)| {
            product *= values.len();
            product <= budget
        }));
        if indexed.is_empty() {
            return;
        }
        for hash in self.combinations(indexed.iter().map(|(_, values)| values)) {
            self.index.entry(hash).or_default().push(self.rules.len());
        }
        self.key_sets
            .insert(Vec::from_iter(BTreeSet::from_iter(indexed.iter().map(|(key, _)| *key))));
        self.rules.push(rule);
    }

    /// Whether a rule excludes the settings `given`. `case` is the case that they resolve to, or
    /// None if they are not valid together.
    pub fn exclude(&self, given: &[Setting], case: Option<&Case>) -> bool {
        let matches = |&rule: &usize| {
            self.rules[rule].iter().all(|(key, values)| {
                spellings(*key, given, case).iter().any(|value| values.contains(value))
            })
        };
        self.key_sets.iter().any(|keys| {
            let lists = Vec::from_iter(keys.iter().map(|&key| spellings(key, given, case)));
            let hashes = self.combinations(lists.iter());
            hashes.iter().filter_map(|hash| self.index.get(hash)).flatten().any(matches)
        })
    }
}
