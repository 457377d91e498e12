//! Turns a suite into the search of `bisect`.

use anyhow::Result;
use halobench_dataset::Bisection;
use halobench_model::{Key, Value};
use itertools::Itertools;

use super::{Repeats, Suite, check_keys};
use crate::exit::bad_input;

impl Suite {
    /// Keeps the cases that have the key `over`, and returns the search among its values.
    pub fn bisect(&mut self, over: Key, mpis: Vec<String>) -> Result<Bisection> {
        check_keys([over], &self.open_keys())
            .map_err(|error| bad_input(format!("--over: {error}")))?;
        self.cases.retain(|case| over == Key::Mpi || case.value(over) != Value::Null);
        let values = match over {
            Key::Mpi => mpis,
            _ => self.cases.iter().map(|case| case.value(over).to_string()).unique().collect(),
        };
        if values.len() < 2 {
            let remedy = if over == Key::Mpi {
                "list the builds in the site file".into()
            } else {
                format!("give them with --set {over}=A,B,C")
            };
            return Err(bad_input(format!(
                "--over: bisecting {over} takes several values; {remedy}"
            )));
        }
        if self
            .cases
            .iter()
            .filter_map(|case| case.program.get())
            .any(|name| self.programs[name].format.is_some())
        {
            return Err(bad_input(
                "`bisect` needs one time from each launch; give the program a `time` instead of a `format`",
            ));
        }
        self.repeats = Repeats::Auto;
        Ok(Bisection { key: over.to_string(), values, ..Bisection::default() })
    }
}
