//! Turns a suite into the cases that `tune` races.

use std::collections::HashSet;

use anyhow::Result;
use halobench_analysis::Alternatives;
use halobench_model::{Case, Key};
use itertools::Itertools;

use super::{Repeats, Suite, check_keys};
use crate::exit::bad_input;

impl Suite {
    /// Adds the default of the keys `over` wherever the suite lacks it, and drops the cases that
    /// have no alternative.
    pub fn race(&mut self, over: &[Key], mpis: &[String]) -> Result<()> {
        let open_keys = self
            .cases
            .iter()
            .flat_map(|case| &case.open)
            .map(|entry| entry.0)
            .unique()
            .collect_vec();
        check_keys(over.iter().copied(), &open_keys).map_err(|error| {
            bad_input(format!(
                "--over: {error}; a variable needs values in the suite, or from --set"
            ))
        })?;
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
        self.repeats = Repeats::Auto;
        Ok(())
    }
}
