//! Collects the provenance of a set of results, such as the machine and the MPI library.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use crate::{Dataset, Group, Run};

/// The name of the entry that holds the settings from Open MPI's MCA parameter files.
pub const MCA_SETTINGS: &str = "mca_settings";
/// The name of the entry that holds the MPI library's version.
pub const LIBRARY: &str = "library";
/// The name of the entry that lists the hosts of a launch, joined by `, `.
pub const HOSTS: &str = "hosts";
/// The names of the entries with the batch scheduler's name for each of those hosts, and with the
/// switches above each.
pub const NODE_NAMES: &str = "node_names";
pub const SWITCHES: &str = "switches";
/// The name of the entry that says which of the site file's settings have no effect, and why.
pub const IGNORED_SETTINGS: &str = "ignored_settings";

/// The provenance of a set of results: each entry's name, with every value that it had among them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Provenance(pub BTreeMap<String, BTreeSet<String>>);

/// Enough about some groups to load their provenance after the groups themselves have been dropped.
#[derive(Default)]
pub struct Sources {
    known: Provenance,
    launches: BTreeSet<i64>,
}

impl Sources {
    pub fn add(&mut self, group: &Group) {
        self.known.add_run(&group.run);
        group.mpi_version.iter().for_each(|version| self.known.add(LIBRARY, version));
        self.launches.extend(group.rows.iter().filter_map(|row| row.launch));
    }

    /// The provenance of all of `sources` together.
    pub fn provenance<'a>(
        data: &dyn Dataset,
        sources: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Provenance> {
        let (mut all, mut launches) = (Provenance::default(), BTreeSet::<i64>::new());
        for source in sources {
            for (name, values) in &source.known.0 {
                values.iter().for_each(|value| all.add(name, value));
            }
            launches.extend(&source.launches);
        }
        for launch in launches {
            data.launch_facts(launch)?.iter().for_each(|(name, value)| all.add(name, value));
        }
        Ok(all)
    }
}

impl Provenance {
    pub fn of<'a>(data: &dyn Dataset, groups: impl IntoIterator<Item = &'a Group>) -> Result<Self> {
        let mut sources = Sources::default();
        groups.into_iter().for_each(|group| sources.add(group));
        Sources::provenance(data, [&sources])
    }

    /// The provenance of each MPI build in `run`.
    pub fn of_run(data: &dyn Dataset, run: &Run) -> Result<BTreeMap<String, Self>> {
        let mut all = BTreeMap::<_, Self>::new();
        for (mpi, name, value) in data.run_facts(run.id)? {
            all.entry(mpi).or_default().add(&name, &value);
        }
        all.values_mut().for_each(|own| own.add_run(run));
        Ok(all)
    }

    fn add_run(&mut self, run: &Run) {
        self.add("machine", &run.machine);
        run.version.iter().for_each(|version| self.add("halobench", version));
    }

    pub fn add(&mut self, name: &str, value: &str) {
        if !self.0.get(name).is_some_and(|values| values.contains(value)) {
            self.0.entry(name.to_owned()).or_default().insert(value.to_owned());
        }
    }

    pub fn text(&self, name: &str) -> String {
        let joined = |values: &BTreeSet<String>| values.iter().map(String::as_str).join("; ");
        self.0.get(name).map_or("(none)".into(), joined)
    }
}
