//! Turns what a launch's ranks reported, and how it was launched, into the provenance entries that
//! are stored with it.

use std::collections::BTreeMap;

use halobench_dataset::{HOSTS, LIBRARY, MCA_SETTINGS, NODE_NAMES, SWITCHES};
use halobench_model::protocol::{Awareness, Device, McaFiles, Provenance, RankReport};
use halobench_model::{Backend, Bind};
use halobench_results::secrets::mask_words;
use indexmap::IndexSet;
use itertools::Itertools;

use crate::output::shell_line;
use crate::site::{Job, LaunchRequest, MpiTools, Oversubscription};

pub const CHECKSUM: &str = "library_checksum";
pub const MISPLACEMENT: &str = "misplacement";

/// Whether binding to cores was requested, but some rank may still run on more cores than it asked for.
pub fn binding_was_ignored(reported: &Provenance, request: &LaunchRequest) -> bool {
    request.binding() == Bind::Core
        && reported.ranks.iter().any(|rank| rank.cores > request.cores_per_rank)
}

/// How the ranks' places differ from the documented ones, unless the site's entry has its own way
/// of placing them.
pub fn misplacement(
    reported: &Provenance,
    request: &LaunchRequest,
    tools: &MpiTools,
) -> Option<String> {
    let nodes = reported.ranks.iter().map(|rank| rank.node).dedup().collect_vec();
    let alternates = |own: &[RankReport]| {
        own.iter().all(|rank| rank.cores == 1)
            && !own.iter().filter_map(|rank| rank.socket).dedup().all_unique()
    };
    let has_too_few_cores = request.oversubscription != Oversubscription::Yes
        && reported.ranks.iter().any(|rank| (1..request.cores_per_rank).contains(&rank.cores));
    match request.nodes {
        _ if has_too_few_cores => {
            Some(format!("a rank is bound to fewer than its {} cores", request.cores_per_rank))
        }
        _ if tools.places_ranks_itself() => None,
        _ if !nodes.iter().all_unique() => {
            Some("consecutive ranks were dealt round the nodes".into())
        }
        Some(asked) if nodes.len() > asked => {
            Some(format!("the ranks are on {} nodes, though they fit on {asked}", nodes.len()))
        }
        _ if request.binding() == Bind::Core
            && !request.moves_beside_gpu
            && reported.ranks.chunk_by(|a, b| a.node == b.node).any(alternates) =>
        {
            Some("consecutive ranks were dealt round the sockets".into())
        }
        _ => None,
    }
}

/// One `field` of the batch scheduler's for each host, joined by commas. The result is empty unless every
/// host reports a distinct node name, because some launchers give every rank the first node's variables.
fn of_scheduler(reported: &Provenance, field: fn(&RankReport) -> &str) -> String {
    let mut hosts = reported.ranks.iter().unique_by(|rank| &rank.host);
    let is_known = hosts.clone().map(|rank| &rank.node_name).all_unique()
        && hosts.clone().all(|rank| !field(rank).is_empty());
    if is_known { hosts.by_ref().map(field).join(", ") } else { String::new() }
}

fn distance(device: &Device) -> &'static str {
    device.is_near.map_or("unknown", |is_near| if is_near { "near" } else { "far" })
}

/// Formats the settings in Open MPI's MCA parameter files. No settings give `none`, because an
/// empty value is dropped, and would look like an MPI library that has no such files.
fn mca_settings(files: &McaFiles) -> String {
    let mut lines = files.settings.iter().map(|(name, value)| format!("{name}={value}"));
    if files.settings.is_empty() { "none".into() } else { lines.join(" ") }
}

pub fn provenance_entries(
    reported: &Provenance,
    request: &LaunchRequest,
    tools: &MpiTools,
) -> Vec<(String, String)> {
    let distinct = |values: IndexSet<&str>| values.iter().join(", ");
    let of_ranks =
        |field: fn(&RankReport) -> &str| distinct(reported.ranks.iter().map(field).collect());
    let devices = || reported.ranks.iter().flat_map(|rank| rank.devices.values().flatten());
    let of_devices = |field: fn(&Device) -> &str| distinct(devices().map(field).collect());
    let ignored = if binding_was_ignored(reported, request) {
        " (asked for, but the launcher did not bind)"
    } else {
        ""
    };
    let loaded =
        Some(reported.support_libraries.keys().join(", ")).filter(|names| !names.is_empty());
    let general = [
        (LIBRARY, reported.library.version.clone()),
        ("library_path", reported.library.path.clone()),
        (CHECKSUM, reported.library.checksum.clone()),
        ("launcher", tools.launcher.display().to_string()),
        ("launcher_args", shell_line(mask_words(&tools.entry.args))),
        ("setup", tools.entry.setup.clone().unwrap_or_default()),
        (HOSTS, of_ranks(|rank| &rank.host)),
        (NODE_NAMES, of_scheduler(reported, |rank| &rank.node_name)),
        (SWITCHES, of_scheduler(reported, |rank| &rank.switches)),
        ("binding", format!("{}{ignored}", request.binding())),
        ("affinity", reported.ranks.iter().map(|rank| &rank.affinity).join(" | ")),
        ("sample_start", reported.sample_starts.iter().join(", or ")),
        ("cpu", of_ranks(|rank| &rank.cpu)),
        ("kernel", of_ranks(|rank| &rank.kernel)),
        ("governor", of_ranks(|rank| &rank.governor)),
        ("microcode", of_ranks(|rank| &rank.microcode)),
        ("adapter_firmware", of_ranks(|rank| &rank.adapter_firmware)),
        ("single_copy", reported.single_copy.clone().unwrap_or_default()),
        ("loaded_libraries", loaded.unwrap_or("none".into())),
        ("transparent_hugepage", of_ranks(|rank| &rank.huge_pages)),
        ("mca_files", reported.mca_files.iter().map(|files| files.paths.join(", ")).collect()),
        (MCA_SETTINGS, reported.mca_files.iter().map(mca_settings).collect()),
        ("gpu", of_devices(|device| &device.name)),
        ("gpu_uuid", of_devices(|device| &device.uuid)),
        ("gpu_pci_address", of_devices(|device| &device.pci_address)),
        ("gpu_distance", devices().map(distance).join(" | ")),
        (MISPLACEMENT, misplacement(reported, request, tools).unwrap_or_default()),
        ("gpu_driver", of_devices(|device| &device.driver)),
    ];
    let mut entries: Vec<_> = general
        .into_iter()
        .filter(|entry| !entry.1.is_empty())
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    entries.extend(
        Job::current().map(|job| (format!("{}_job", job.scheduler.names().section.0), job.id)),
    );
    for (library, file) in &reported.gpu_libraries {
        let name = library.to_string().to_lowercase();
        if let Ok(file) = file {
            entries.push((name.clone(), file.version.clone()));
            entries.push((format!("{name}_path"), file.path.clone()));
        }
    }
    for (name, file) in &reported.support_libraries {
        entries.push((format!("library {name}"), file.version.clone()));
        entries.push((format!("library {name}_path"), file.path.clone()));
    }
    let variables = reported.variables.iter().chain(&tools.entry.env);
    entries.extend(variables.map(|(name, value)| (format!("env {name}"), value.clone())));
    entries
}

pub fn awareness_entries(awareness: &BTreeMap<Backend, Awareness>) -> Vec<(String, String)> {
    let verdict = |known: &Awareness| {
        format!("{}: {}", if known.aware { "yes" } else { "no" }, known.evidence)
    };
    awareness
        .iter()
        .map(|(backend, known)| (format!("gpu_aware {backend}"), verdict(known)))
        .collect()
}
