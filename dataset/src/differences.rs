//! How two provenances differ, with what is most likely to explain a change of speed first.

use std::collections::BTreeSet;

use halobench_model::TRANSPORT;
use itertools::Itertools;
use serde::Serialize;

use crate::{HOSTS, LIBRARY, MCA_SETTINGS, NODE_NAMES, Provenance, SWITCHES};

/// The provenance entries that can affect speed, the likeliest explanation first. `library ` with its space
/// matches the libraries that MPI uses, such as `library ucx`.
const EXPLANATIONS: [&str; 21] = [
    TRANSPORT,
    LIBRARY,
    "single_copy",
    "library ",
    "library_checksum",
    "nccl",
    "rccl",
    "nvshmem",
    "env ",
    MCA_SETTINGS,
    "launcher_args",
    "setup",
    "loaded_libraries",
    "binding",
    "governor",
    "transparent_hugepage",
    "kernel",
    "microcode",
    "adapter_firmware",
    "gpu_driver",
    "cpu",
];
/// Entries that follow from the nodes that a job happens to get.
const OF_THE_ALLOCATION: [&str; 6] =
    [HOSTS, NODE_NAMES, SWITCHES, "affinity", "gpu_uuid", "gpu_pci_address"];
/// If one side lacks one of these entries, it is unknown rather than different: an imported log, an older
/// release or the system did not report it.
const MAY_BE_UNKNOWN: [&str; 7] = [
    TRANSPORT,
    "single_copy",
    "library ",
    "loaded_libraries",
    "governor",
    "microcode",
    "adapter_firmware",
];
/// Entries that change whenever the MPI library does: its path, its launcher, and the variables through
/// which the launcher passes on its own options.
const OF_THE_LIBRARY: [&str; 16] = [
    "library_checksum",
    "library_path",
    "launcher",
    "env OMPI_MCA_PREFIXES",
    "env OMPI_MCA_hwloc_*",
    "env OMPI_MCA_rmaps_*",
    "env OMPI_MCA_mpi_oversubscribe",
    "env PSM2_DEVICES",
    "env I_MPI_ROOT",
    "env I_MPI_MPIRUN",
    "env I_MPI_HYDRA_*",
    "env I_MPI_INTERNAL_*",
    "env I_MPI_JOB_*",
    "env I_MPI_PIN_*",
    "env I_MPI_BIND_WIN_ALLOCATE",
    "env I_MPI_RETURN_WIN_MEM_NUMA",
];

/// A pattern that ends in a space or a `*` stands for all names that begin with it.
fn matches(name: &str, pattern: &str) -> bool {
    match pattern.ends_with([' ', '*']) {
        true => name.starts_with(pattern.trim_end_matches('*')),
        false => name == pattern,
    }
}

/// A provenance entry or a key whose value differs between two sets of results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub name: String,
    pub before: String,
    pub after: String,
}

impl Difference {
    fn rank(&self) -> Option<usize> {
        EXPLANATIONS.iter().position(|pattern| matches(&self.name, pattern))
    }

    pub fn bears_on_speed(&self) -> bool {
        self.rank().is_some()
    }

    pub fn is_of_the_allocation(&self) -> bool {
        OF_THE_ALLOCATION.contains(&&*self.name)
    }
}

impl Provenance {
    /// Each difference is listed once. What only follows from another one is left out, and so is what
    /// explains nothing, such as a batch job's id or the path of a parameter file.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let differs = |name: &str| self.0.get(name) != after.0.get(name);
        let is_telling = |name: &&String| {
            let is_among =
                |patterns: &[&str]| patterns.iter().any(|pattern| matches(name, pattern));
            let is_unknown = is_among(&MAY_BE_UNKNOWN)
                && !(self.0.contains_key(*name) && after.0.contains_key(*name));
            let is_repeated = (is_among(&OF_THE_LIBRARY) && differs(LIBRARY))
                || name.strip_prefix("setting ").is_some_and(|own| differs(&format!("env {own}")));
            let is_incidental = name.ends_with("_job")
                || *name == "mca_files"
                || (name.ends_with("_path")
                    && *name != "library_path"
                    && !name.starts_with("env "));
            differs(name) && !is_unknown && !is_repeated && !is_incidental
        };
        let difference = |name: &String| Difference {
            name: name.clone(),
            before: self.text(name),
            after: after.text(name),
        };
        let names: BTreeSet<&String> = self.0.keys().chain(after.0.keys()).collect();
        let all = names.into_iter().filter(is_telling).map(difference);
        all.sorted_by_key(|own| (own.is_of_the_allocation(), own.rank().unwrap_or(usize::MAX)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(before: &[(&str, &str)], after: &[(&str, &str)]) -> Vec<String> {
        let [before, after] = [before, after].map(|entries| {
            let mut all = Provenance::default();
            entries.iter().for_each(|(name, value)| all.add(name, value));
            all
        });
        before.differences(&after).into_iter().map(|own| own.name).collect()
    }

    #[test]
    fn what_can_explain_a_change_comes_first_and_once() {
        let all = [
            "hosts",
            "kernel",
            "library ucx",
            "library ucx_path",
            "mca_files",
            "transport",
            "slurm_job",
            "launcher",
            "env OMPI_MCA_rmaps_base_mapping_policy",
            "env OMPI_MCA_btl",
            "setting OMPI_MCA_btl",
            "library",
        ];
        let differing = |names_: &[&str]| {
            let [before, after] = ["old", "new"]
                .map(|value| Vec::from_iter(names_.iter().map(|&name| (name, value))));
            names(&before, &after)
        };
        assert_eq!(
            differing(&all),
            ["transport", "library", "library ucx", "env OMPI_MCA_btl", "kernel", "hosts"]
        );
        // Under one library, only the user can have changed these.
        assert_eq!(differing(&all[7..9]), ["env OMPI_MCA_rmaps_base_mapping_policy", "launcher"]);
    }

    #[test]
    fn what_one_side_did_not_record_is_no_difference() {
        assert_eq!(
            names(&[], &[("transport", "shm"), ("library pmix", "4.2"), ("env UCX_TLS", "tcp")]),
            ["env UCX_TLS"]
        );
    }
}
