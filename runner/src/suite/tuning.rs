//! Turns a suite into the cases that `tune` races.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use halobench_analysis::Alternatives;
use halobench_model::{Access, Algorithm, Calls, Case, Key, Method, Op, Size, Value, Workload};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{Repeats, Suite, check_keys};
use crate::exit::bad_input;
use crate::output::note;

impl Suite {
    /// Adds the default of the keys `over` wherever the suite lacks it, and drops the cases that
    /// have no alternative. `in_force` has the values that each build gives the raced variables without the race.
    pub fn race(
        &mut self,
        over: &[Key],
        mpis: &[String],
        in_force: &[Vec<(Key, Value)>],
    ) -> Result<()> {
        check_keys(over.iter().copied(), &self.open_keys()).map_err(|error| {
            bad_input(format!(
                "--over: {error}; a variable needs values in the suite, or from --set"
            ))
        })?;
        if self.races_algorithms(over) {
            self.keep_for_rules(over)?;
        }
        self.repeats = Repeats::Auto;
        self.keep_contested(over, mpis)?;
        self.add_values_in_force(in_force);
        Ok(())
    }

    /// The written files replace the values in force, and would otherwise deploy a winner that beats `unset`
    /// and loses to what the user has.
    fn add_values_in_force(&mut self, in_force: &[Vec<(Key, Value)>]) {
        for values in in_force {
            let changed = |case: &Case| {
                let own = values.iter().filter(|own| case.value(own.0) != Value::Null);
                own.fold(case.parameters(), |keys, (key, value)| {
                    keys.with_variable(*key, value.clone())
                })
            };
            let added = self.cases.iter().filter_map(|case| changed(case).case().ok());
            self.cases = self.cases.iter().cloned().chain(added).unique().collect();
        }
    }

    /// The part of [`Self::race`] that is done again once `algorithm: all` has been replaced.
    pub fn keep_contested(&mut self, over: &[Key], mpis: &[String]) -> Result<()> {
        let written = HashSet::<&Case>::from_iter(&self.cases);
        let defaults =
            self.cases.iter().filter_map(|case| case.parameters().with_defaults(over).case().ok());
        let defaults = defaults.filter(|case| !written.contains(case)).unique().collect_vec();
        self.cases.extend(defaults);

        let with_mpi =
            |(case, mpi): (&Case, &String)| case.parameters().with(Key::Mpi, mpi.as_str());
        let identities = self.cases.iter().cartesian_product(mpis).map(with_mpi).collect_vec();
        let contested =
            Alternatives::contested(&identities, over).into_iter().flat_map(|point| point.1);
        self.cases = contested
            .map(|index| index / mpis.len())
            .sorted()
            .dedup()
            .map(|case| self.cases[case].clone())
            .collect();
        if self.cases.is_empty() {
            return Err(bad_input(format!(
                "--over: the suite has no alternative to the default of {}; give values with --set {}=A,B",
                over.iter().join(" and "),
                over[0]
            )));
        }
        Ok(())
    }
}

/// A round number of bytes about halfway between two sizes on a logarithmic scale, if there is room for one.
fn size_between(below: u64, above: u64, element: u64) -> Option<u64> {
    let middle = (below as f64 * above as f64).sqrt();
    let power = 1 << (middle as u64).max(1).ilog2();
    let distance = |size: &u64| (*size as f64 / middle).ln().abs();
    let round = [power, power + power / 2, 2 * power]
        .into_iter()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)));
    let mut sizes = round.into_iter().chain([middle as u64 / element * element]);
    sizes.find(|size| (below + 1..above).contains(size) && size.is_multiple_of(element))
}

/// For every curve of messages among `cases`, a case between each two of its sizes.
fn sizes_between(cases: &[Case]) -> Vec<Case> {
    let is_curve = |case: &&Case| {
        matches!(case.workload, Workload::Collective | Workload::P2p)
            && !case.op.access().is_some_and(Access::is_on_one_element)
    };
    let mut curves = IndexMap::<Case, BTreeSet<u64>>::new();
    for case in cases.iter().filter(is_curve) {
        curves
            .entry(Case { size: Size::Bytes(0), ..case.clone() })
            .or_default()
            .insert(case.size.first());
    }
    let between = curves.iter().flat_map(|(case, sizes)| {
        let sizes = sizes
            .iter()
            .tuple_windows()
            .filter_map(|(&below, &above)| size_between(below, above, case.dtype.bytes() as u64));
        sizes.map(|bytes| Case { size: Size::Bytes(bytes), ..case.clone() })
    });
    between.collect()
}

impl Suite {
    /// Whether a race over these keys is one for rules. A program's own key may be called `algorithm` too.
    pub fn races_algorithms(&self, over: &[Key]) -> bool {
        over.contains(&Key::Algorithm) && self.cases.iter().any(|case| case.uses(Key::Algorithm))
    }

    /// Keeps the cases for which rules can be written. If none names an algorithm, all are raced.
    fn keep_for_rules(&mut self, over: &[Key]) -> Result<()> {
        if over.iter().any(|&key| key != Key::Algorithm) {
            return Err(bad_input(
                "--over: rules choose only an algorithm; tune the other keys first, and then `algorithm` under their tuned.yaml",
            ));
        }
        let count = self.cases.len();
        let is_blocking = |case: &Case| {
            case.op.is_blocking() && case.calls == Calls::Plain && case.method == Method::Mpi
        };
        self.cases.retain(|case| {
            case.uses(Key::Algorithm) && is_blocking(case) && case.algorithm != Algorithm::TUNED
        });
        if self.cases.len() < count {
            note(
                "note: rules are for MPI's blocking collectives, so the suite's other cases are left out",
            );
        }
        if self.cases.iter().all(|case| case.algorithm == Algorithm::DEFAULT) {
            self.cases.iter_mut().for_each(|case| case.algorithm = Algorithm::ALL);
        }
        Ok(())
    }

    /// Replaces `algorithm: all` with the default and each of the names that `listed` gives for the operation.
    pub fn name_all_algorithms(&mut self, listed: impl Fn(Op) -> Vec<Algorithm>) {
        let each = |case: Case| {
            let has_choice = case.calls == Calls::Plain && case.method == Method::Mpi;
            let names = [Algorithm::DEFAULT]
                .into_iter()
                .chain(listed(case.op).into_iter().filter(|_| has_choice));
            match case.algorithm == Algorithm::ALL {
                true => names
                    .map(|algorithm| Case { algorithm, ..case.clone() })
                    .filter(|own| !self.excluded.contains(own))
                    .collect(),
                false => vec![case],
            }
        };
        self.cases = self.cases.iter().cloned().flat_map(each).unique().collect();
    }

    /// Appends the cases that `tune` measures only on demand, and returns the number of cases before them.
    /// These are the sizes between the raced ones, at which a winning setting is confirmed. A race of
    /// algorithms may also race those sizes, so it gets a second, finer set, and `algorithm: tuned` at every
    /// size.
    pub fn add_optional_cases(&mut self, over: &[Key]) -> usize {
        let (required, has_rules) = (self.cases.len(), self.races_algorithms(over));
        if has_rules || over.iter().any(|key| key.variable().is_some()) {
            self.cases.extend(sizes_between(&self.cases));
        }
        if has_rules {
            let mut usual = self
                .cases
                .iter()
                .filter(|case| case.algorithm == Algorithm::DEFAULT)
                .cloned()
                .collect_vec();
            let finer = sizes_between(&usual);
            usual.extend(finer.clone());
            self.cases.extend(
                finer.into_iter().chain(
                    usual.into_iter().map(|case| Case { algorithm: Algorithm::TUNED, ..case }),
                ),
            );
        }
        required
    }
}

#[cfg(test)]
mod tests {
    use super::size_between;

    #[test]
    fn a_size_between_two_is_round_and_has_whole_elements() {
        let sizes = [(8, 32), (8, 16), (32 << 10, 64 << 10), (1000, 1100)]
            .map(|(a, b)| size_between(a, b, 8));
        assert_eq!(sizes, [Some(16), None, Some(48 << 10), Some(1024)]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let below = 8 * random.u64(1..1 << 20);
            let above = below * random.u64(3..9);
            assert!(
                size_between(below, above, 8)
                    .is_some_and(|size| below < size && size < above && size % 8 == 0)
            );
        }
    }
}
