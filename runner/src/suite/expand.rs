//! Expands a block of a suite's `sweep` into cases, one for each combination of its keys' values.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use anyhow::Result;
use halobench_model::{Case, GridChoice, Key, Setting, Workload, unknown};

use super::exclusions::Exclusions;
use super::values;
use super::values::{MAX_CASES, TOO_MANY};
use crate::yaml::Node;

/// A key, its values, and the YAML node that errors about them point to.
type Sweep<'a> = (Key, Vec<Setting>, Node<'a>);

/// One block of a suite's `sweep`, with the `--set` overrides applied.
pub struct Block<'a> {
    node: Node<'a>,
    sweeps: Vec<Sweep<'a>>,
    exclusions: Exclusions,
}

fn sweeps<'a>(entries: Vec<(&str, Node<'a>)>, budget: &mut usize) -> Result<Vec<Sweep<'a>>> {
    let mut sweeps: Vec<Sweep> = Vec::new();
    for (name, node) in entries {
        let known = Key::ALL.iter().map(|key| key.name()).chain(["exclude"]);
        let key = Key::named(name).map_err(|_| match name.to_lowercase().as_str() {
            "repeats" | "timeout" | "name" => {
                node.error(format!("`{name}` belongs at the top of the suite, not in a block"))
            }
            "mpi" => node.error("a suite names no MPI; choose with --mpi or in the site file"),
            _ if node.is_null() && name.starts_with(|c: char| c.is_ascii_digit()) => node
                .error(format!("`{name}` has no key; between braces, a list needs its brackets")),
            _ => node.error(unknown("key", name, known)),
        })?;
        if sweeps.iter().any(|sweep| sweep.0 == key) {
            return Err(node.error(format!("duplicate key: `{name}` gives `{key}` a second time")));
        }
        sweeps.push((key, values::of_node(key, node, budget)?, node));
    }
    Ok(sweeps)
}

/// A list of cases without duplicates, in the order in which they were added.
pub struct Cases {
    pub list: Vec<Case>,
    /// Maps a case's hash to its index in `list`. A set of the cases would double the memory.
    places: HashMap<u64, u32>,
}

impl Cases {
    pub fn with_capacity(count: usize) -> Self {
        Self { list: Vec::with_capacity(count), places: HashMap::with_capacity(count) }
    }

    fn insert(&mut self, case: Case) {
        let hash = self.places.hasher().hash_one(&case);
        let place = *self.places.entry(hash).or_insert(self.list.len() as u32);
        if self.list.get(place as usize) != Some(&case) {
            self.list.push(case);
        }
    }
}

impl<'a> Block<'a> {
    pub fn parse(node: Node<'a>, overrides: &[Vec<Setting>], budget: &mut usize) -> Result<Self> {
        let (excluded, swept): (Vec<_>, Vec<_>) =
            node.entries()?.into_iter().partition(|entry| entry.0.eq_ignore_ascii_case("exclude"));
        let mut block =
            Self { node, sweeps: sweeps(swept, budget)?, exclusions: Exclusions::default() };
        for rule in excluded.into_iter().flat_map(|entry| entry.1.items()) {
            let sets = sweeps(rule.entries()?, budget)?
                .into_iter()
                .map(|(key, values, _)| (key, values.into_iter().collect()));
            block.exclusions.add(sets.collect());
        }
        block.check_keys_apply()?;
        for values in overrides {
            block.sweeps.retain(|sweep| sweep.0 != values[0].key());
            block.sweeps.push((values[0].key(), values.clone(), node));
        }
        // Cases are ordered by `Key`, whatever the order in the file. Size goes last and so varies
        // fastest, which keeps the sizes of one curve together.
        block.sweeps.sort_by_key(|sweep| (sweep.0 == Key::Size, sweep.0));
        block.check_grids_fit()?;
        if block.count() > MAX_CASES { Err(node.error(TOO_MANY)) } else { Ok(block) }
    }

    fn values(&self, key: Key) -> &[Setting] {
        self.sweeps.iter().find(|sweep| sweep.0 == key).map_or(&[], |sweep| &sweep.1)
    }

    /// Rejects a key that no workload of the block uses, such as `overlap` in a `halo` block.
    /// Ignoring it would hide a mistake.
    fn check_keys_apply(&self) -> Result<()> {
        let given = self.values(Key::Workload);
        let is_swept = |&workload: &Workload| {
            given.contains(&Setting::Workload(workload))
                || (given.is_empty() && workload == Workload::Halo)
        };
        match self.sweeps.iter().find(|sweep| !sweep.0.workloads().iter().any(is_swept)) {
            Some((key, _, node)) => {
                let names: Vec<&str> =
                    key.workloads().iter().map(|workload| workload.name()).collect();
                Err(node.error(format!(
                    "`{key}` makes no difference here; it belongs to the workload {}",
                    names.join(" or ")
                )))
            }
            None => Ok(()),
        }
    }

    /// Rejects a grid that matches none of the block's `ranks`, such as `grid: 2x1x1` with
    /// `ranks: 4`. A grid that matches some of them is allowed, and its other cases are skipped.
    fn check_grids_fit(&self) -> Result<()> {
        let ranks: HashSet<_> =
            self.values(Key::Ranks).iter().filter_map(|ranks| ranks.value().integer()).collect();
        for (_, grids, node) in
            self.sweeps.iter().filter(|sweep| sweep.0 == Key::Grid && !ranks.is_empty())
        {
            for setting in grids {
                if let Setting::Grid(GridChoice::Exact(grid)) = setting
                    && !ranks.contains(&(grid.ranks() as i64))
                {
                    return Err(node.error(format!("the grid {grid} has {} ranks, which contradicts `ranks`; leave `ranks` out to take the grid's", grid.ranks())));
                }
            }
        }
        Ok(())
    }

    /// The number of combinations of the keys' values, before exclusions.
    pub fn count(&self) -> usize {
        self.sweeps.iter().map(|sweep| sweep.1.len()).fold(1, usize::saturating_mul)
    }

    pub fn expand(&self, cases: &mut Cases) -> Result<()> {
        for mut number in 0..self.count() {
            let pick = |(_, values, _): &'_ Sweep| {
                let index = number % values.len();
                number /= values.len();
                values[index].clone()
            };
            let given: Vec<Setting> = self.sweeps.iter().rev().map(pick).collect();
            let case = Case::resolve(&given);
            if !self.exclusions.exclude(&given, case.as_ref().ok()) {
                cases.insert(case.map_err(|error| self.node.error(error))?);
            }
        }
        Ok(())
    }
}
