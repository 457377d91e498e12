//! Collects the provenance of a set of results, such as the machine and the MPI library, and lists
//! how it differs between two sets.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use crate::store::Database;
use crate::{Group, Run};

/// Provenance entries that differ between any two runs, and so explain no change in performance.
const INCIDENTAL: [&str; 2] = ["slurm_job", "pbs_job"];
/// Entries that follow from the nodes that a job happens to get.
const OF_THE_ALLOCATION: [&str; 4] = [HOSTS, "affinity", "gpu_uuid", "gpu_pci_address"];
/// The name of the entry that lists the hosts of a launch, joined by `, `.
pub const HOSTS: &str = "hosts";

/// The provenance of a set of results: each entry's name, with every value that it had among them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Provenance(pub BTreeMap<String, BTreeSet<String>>);

/// A provenance entry or a key whose value differs between two sets of results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub name: String,
    pub before: String,
    pub after: String,
}

/// Where the provenance of some groups comes from: the entries that the groups carry themselves,
/// and the ids of the launches whose entries are still to be read from the database.
#[derive(Clone, Default)]
pub struct Sources {
    known: Provenance,
    launches: BTreeSet<i64>,
}

impl Sources {
    pub fn add(&mut self, group: &Group) {
        self.known.add("machine", &group.run.machine);
        group.mpi_version.iter().for_each(|version| self.known.add("library", version));
        group.run.version.iter().for_each(|version| self.known.add("halobench", version));
        self.launches.extend(group.rows.iter().filter_map(|row| row.launch));
    }

    /// The provenance of all of `sources` together.
    pub fn provenance<'a>(
        database: &Database,
        sources: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Provenance> {
        let (mut provenance, mut launches) = (Provenance::default(), BTreeSet::<i64>::new());
        for source in sources {
            for (name, values) in &source.known.0 {
                values.iter().for_each(|value| provenance.add(name, value));
            }
            launches.extend(&source.launches);
        }
        for launch in launches {
            database
                .launch_provenance(launch)?
                .iter()
                .for_each(|(name, value)| provenance.add(name, value));
        }
        Ok(provenance)
    }
}

impl Provenance {
    pub fn of<'a>(
        database: &Database,
        groups: impl IntoIterator<Item = &'a Group>,
    ) -> Result<Self> {
        let mut sources = Sources::default();
        groups.into_iter().for_each(|group| sources.add(group));
        Sources::provenance(database, [&sources])
    }

    pub(crate) fn add(&mut self, name: &str, value: &str) {
        if !self.0.get(name).is_some_and(|values| values.contains(value)) {
            self.0.entry(name.to_owned()).or_default().insert(value.to_owned());
        }
    }

    pub fn text(&self, name: &str) -> String {
        let joined = |values: &BTreeSet<String>| values.iter().map(String::as_str).join("; ");
        self.0.get(name).map_or("(none)".into(), joined)
    }

    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let names: BTreeSet<&String> = self.0.keys().chain(after.0.keys()).collect();
        let changed = |name: &&String| {
            self.0.get(*name) != after.0.get(*name) && !INCIDENTAL.contains(&name.as_str())
        };
        let difference = |name: &String| Difference {
            name: name.clone(),
            before: self.text(name),
            after: after.text(name),
        };
        names.into_iter().filter(changed).map(difference).collect()
    }
}

/// How the setup of each MPI build changed from one of `runs` to the next that has that build. Each
/// change comes with the index of its run and the build's name.
pub fn setup_changes(
    database: &Database,
    runs: &[Rc<Run>],
) -> Result<Vec<(usize, String, Difference)>> {
    let (mut latest, mut changes) = (BTreeMap::<String, Provenance>::new(), Vec::new());
    for (index, run) in runs.iter().enumerate() {
        let mut now = BTreeMap::<String, Provenance>::new();
        for (mpi, name, value) in database.run_provenance(run.id)? {
            now.entry(mpi).or_default().add(&name, &value);
        }
        for (mpi, own) in now {
            let differences =
                latest.get(&mpi).map(|before| before.differences(&own)).unwrap_or_default();
            let lasting =
                differences.into_iter().filter(|one| !OF_THE_ALLOCATION.contains(&&*one.name));
            changes.extend(lasting.map(|difference| (index, mpi.clone(), difference)));
            latest.insert(mpi, own);
        }
    }
    Ok(changes)
}
