//! A launch's provenance, from what its ranks reported.

use std::collections::BTreeMap;
use std::env;

use halobench_model::protocol::{Awareness, Device, Hello, McaFiles, RankReport};
use halobench_model::{Backend, Bind};
use halobench_results::MCA_SETTINGS;
use indexmap::IndexSet;

use crate::mpi::Tools;
use crate::mpi::launcher::Request;
use crate::output::shell_line;

pub const LIBRARY: &str = "library";
pub const CHECKSUM: &str = "library_checksum";
/// Parts of a variable's name that mark its value as not for a report.
const SECRET: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CRED", "AUTH"];

/// Whether ranks that were to have a core each may in fact wander.
pub fn binding_was_ignored(hello: &Hello, request: &Request) -> bool {
    request.bind == Bind::Core && hello.ranks.iter().any(|rank| rank.cores > 1)
}

/// Never empty, so that no settings at all can be told from another MPI library's no files.
fn mca_settings(files: &McaFiles) -> String {
    let lines = files.settings.iter().map(|(name, value)| format!("{name}={value}"));
    if files.settings.is_empty() { "none".into() } else { Vec::from_iter(lines).join(" ") }
}

pub fn of(
    hello: &Hello,
    request: &Request,
    tools: &Tools,
    awareness: &BTreeMap<Backend, Awareness>,
) -> Vec<(String, String)> {
    let distinct = |values: IndexSet<&str>| Vec::from_iter(values).join(", ");
    let of_ranks =
        |field: fn(&RankReport) -> &str| distinct(hello.ranks.iter().map(field).collect());
    let devices = || hello.ranks.iter().flat_map(|rank| rank.devices.values().flatten());
    let of_devices = |field: fn(&Device) -> &str| distinct(devices().map(field).collect());
    let ignored = if binding_was_ignored(hello, request) {
        " (asked for, but the launcher did not bind)"
    } else {
        ""
    };
    let general = [
        (LIBRARY, hello.library.version.clone()),
        ("library_path", hello.library.path.clone()),
        (CHECKSUM, hello.library.checksum.clone()),
        ("launcher", tools.launcher.display().to_string()),
        ("launcher_args", shell_line(&tools.entry.args)),
        ("setup", tools.entry.setup.clone().unwrap_or_default()),
        ("hosts", of_ranks(|rank| &rank.host)),
        ("binding", format!("{}{ignored}", request.bind)),
        (
            "affinity",
            hello.ranks.iter().map(|rank| rank.affinity.as_str()).collect::<Vec<_>>().join(" | "),
        ),
        ("cpu", of_ranks(|rank| &rank.cpu)),
        ("kernel", of_ranks(|rank| &rank.kernel)),
        ("transparent_hugepage", of_ranks(|rank| &rank.huge_pages)),
        ("mca_files", hello.mca_files.iter().map(|files| files.paths.join(", ")).collect()),
        (MCA_SETTINGS, hello.mca_files.iter().map(mca_settings).collect()),
        ("gpu", of_devices(|device| &device.name)),
        ("gpu_uuid", of_devices(|device| &device.uuid)),
        ("gpu_driver", of_devices(|device| &device.driver)),
        ("slurm_job", env::var("SLURM_JOB_ID").unwrap_or_default()),
    ];
    let mut facts: Vec<_> = general
        .into_iter()
        .filter(|fact| !fact.1.is_empty())
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    let own = tools
        .entry
        .env
        .iter()
        .filter(|(name, _)| !SECRET.iter().any(|part| name.to_uppercase().contains(part)));
    facts.extend(
        hello
            .variables
            .iter()
            .chain(own)
            .map(|(name, value)| (format!("env {name}"), value.clone())),
    );
    let verdict = |known: &Awareness| {
        format!("{}: {}", if known.aware { "yes" } else { "no" }, known.evidence)
    };
    facts.extend(
        awareness.iter().map(|(backend, known)| (format!("gpu_aware {backend}"), verdict(known))),
    );
    facts
}
