//! Finds the MPI builds on PATH, for when the site file names none.

use std::collections::HashSet;
use std::env;

use anyhow::{Result, bail};
use halobench_model::unknown;
use indexmap::IndexMap;

use super::tools::sibling;
use super::{MpiEntry, MpiTools, Site};
use crate::exit::bad_input;

/// Debian installs its MPIs side by side with these suffixes, as in `mpirun.mpich`. Its plain
/// `mpirun` is a link to one of them, so the empty suffix comes last.
const SUFFIXES: [&str; 3] = [".openmpi", ".mpich", ""];

/// The MPI builds on PATH, each named after its launcher's family. A second build of the same
/// family gets a number, as in `openmpi-2`.
pub fn mpis_on_path() -> IndexMap<String, MpiEntry> {
    let (mut found, mut seen) = (IndexMap::new(), HashSet::new());
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
    {
        for ending in SUFFIXES {
            let mut launchers = ["mpirun", "mpiexec"]
                .into_iter()
                .map(|name| folder.join(format!("{name}{ending}")));
            let Some(launcher) = launchers.find(|path| path.is_file()) else { continue };
            if !seen.insert(launcher.canonicalize().unwrap_or_else(|_| launcher.clone())) {
                continue;
            }
            let mpicc = Some(sibling(&launcher, "mpicc")).filter(|path| path.is_file());
            let mut entry = MpiEntry { mpicc, launcher: Some(launcher), ..MpiEntry::default() };
            let Some(family) = MpiTools::resolve("", &entry).ok().and_then(|tools| tools.family)
            else {
                continue;
            };
            entry.family = Some(family);
            let mut names = (1..).map(|count| {
                if count == 1 { family.to_string() } else { format!("{family}-{count}") }
            });
            found.insert(names.find(|name| !found.contains_key(name)).expect("endless"), entry);
        }
    }
    found
}

impl Site {
    /// Adds the MPI builds on PATH if the site names none. If `wanted` (from `--mpi`) is not empty,
    /// only the builds that it names are kept.
    pub fn complete(&mut self, wanted: &[String]) -> Result<()> {
        if self.mpi.is_empty() {
            self.mpi = mpis_on_path();
            self.mpi.values_mut().for_each(|entry| entry.hosts = self.hosts.clone());
        }
        if self.mpi.is_empty() {
            bail!(
                "no MPI was found on PATH; install one (on Debian: apt install libopenmpi-dev), load its module, \
             or name it in a site file (--site)"
            );
        }
        let pick = |name: &String| match self.mpi.get(name.trim()) {
            Some(entry) => Ok((name.trim().to_owned(), entry.clone())),
            None => Err(bad_input(format!(
                "--mpi: {}",
                unknown("MPI", name, self.mpi.keys().map(String::as_str))
            ))),
        };
        if !wanted.is_empty() {
            self.mpi = wanted.iter().map(pick).collect::<Result<_>>()?;
        }
        Ok(())
    }
}
