//! What a run has learned about one MPI: its library, and what is no longer worth launching.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use halobench_model::Backend;
use halobench_model::protocol::{Awareness, Failure, Hello};
use halobench_results::Database;

use super::diagnosis::{Fault, Reach};
use super::facts;
use super::schedule::Placement;

#[derive(Default)]
pub struct Standing {
    /// The version and checksum of the library that the run's rows came from.
    library: Option<[String; 2]>,
    /// Why nothing more is launched: with no placement, nothing at all.
    given_up: HashMap<Option<Placement>, Failure>,
    /// The placements whose last launch came to nothing.
    struck: HashSet<Placement>,
    pub awareness: HashMap<Placement, BTreeMap<Backend, Awareness>>,
    pub warned_of_binding: bool,
}

impl Standing {
    pub fn of_stored(database: &Database, run: i64, mpi: &str) -> Result<Self> {
        let Some(launch) = database.a_measuring_launch(run, mpi)? else {
            return Ok(Self::default());
        };
        let known: HashMap<String, String> = database.facts(launch)?.into_iter().collect();
        let library = [facts::LIBRARY, facts::CHECKSUM]
            .map(|name| known.get(name).cloned().unwrap_or_default());
        Ok(Self { library: Some(library), ..Self::default() })
    }

    pub fn admit_library(&mut self, mpi: &str, hello: &Hello) -> Result<()> {
        let found = [hello.library.version.clone(), hello.library.checksum.clone()];
        let [version, checksum] = self.library.get_or_insert_with(|| found.clone());
        ensure!(
            [&*version, &*checksum] == found.each_ref(),
            "the MPI library of {mpi} has changed from {version} (checksum {checksum}) to {} (checksum {}), and one run must not mix them; \
             restore the old library, or start a new run",
            found[0],
            found[1]
        );
        Ok(())
    }

    pub fn give_up(&mut self, failure: Failure) {
        self.given_up.insert(None, failure);
    }

    pub fn given_up(&self, placement: Placement) -> Option<&Failure> {
        self.given_up.get(&None).or(self.given_up.get(&Some(placement)))
    }

    /// Takes note of a fault that no case is to blame for, and says whether to launch again. One
    /// launch that comes to nothing may be bad luck; two in a row are not.
    pub fn survives(&mut self, placement: Placement, fault: &Fault) -> bool {
        let once_more = fault.reach == Reach::Launch && self.struck.insert(placement);
        if !once_more {
            self.given_up
                .insert((fault.reach != Reach::Mpi).then_some(placement), fault.failure.clone());
        }
        once_more
    }

    pub fn forgive(&mut self, placement: Placement) {
        self.struck.remove(&placement);
    }
}
