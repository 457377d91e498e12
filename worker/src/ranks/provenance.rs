//! Gathers the provenance of a launch, which records the conditions that it ran under: the MPI
//! library, the hosts, CPU affinity, GPUs and environment variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs, process, ptr};

use halobench_model::protocol::{McaFiles, Provenance, RankReport, VERSION};
use halobench_model::{Backend, GpuLibrary, MASK, is_secret};

use super::{World, machine};
use crate::transport;
use crate::transport::mpi::{gpu_query, loaded_library, mca_file_paths};
use crate::transport::support;

/// Environment variables with these prefixes are recorded, because they configure MPI, its
/// transports or the GPUs.
const TRANSPORT: &[&str] = &[
    "OMPI_MCA_",
    "MPICH_",
    "MPIR_CVAR_",
    "I_MPI_",
    "MV2_",
    "MVP_",
    "UCX_",
    "UCC_",
    "FI_",
    "PSM2_",
    "PSM3_",
    "HCOLL_",
    "NCCL_",
    "RCCL_",
    "NVSHMEM_",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_",
    "CUDA_MPS_",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "HSA_",
    "LD_PRELOAD",
    "LOADEDMODULES",
    "SLURM_MPI_TYPE",
    "SLURM_CPU_BIND_TYPE",
];

/// A variable is left out if its name contains one of these. They mark a launcher's own bookkeeping,
/// which differs in every launch.
const NOT_RECORDED: &[&str] = &[
    "UUID",
    "_orte_",
    "_ess",
    "_pmix",
    "_prte_",
    "_initial_wdir",
    "_shmem_RUNTIME",
    "_num_procs",
    "_cpu_type",
    "I_MPI_INFO_",
    "I_MPI_PIN_INFO",
    "I_MPI_PIN_MAPPING",
    "INTERFACE_HOSTNAME",
];

/// Masks the value if it is a secret. The runner masks what it stores too, but it cannot know the secrets of
/// another node, and secrets must not reach the events file either.
fn unless_secret(name: &str, value: &str) -> (String, String) {
    (name.into(), if is_secret(name, value) { MASK } else { value }.into())
}

fn transport_variables() -> BTreeMap<String, String> {
    let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
    let variables = env::vars_os().map(|(name, value)| (text(name), text(value)));
    let wanted = |name: &str| {
        TRANSPORT.iter().any(|start| name.starts_with(start))
            && !NOT_RECORDED.iter().any(|part| name.contains(part))
            && !transport::nccl::log::is_for_log(name)
    };
    variables
        .filter(|(name, _)| wanted(name))
        .map(|(name, value)| unless_secret(&name, &value))
        .collect()
}

/// Reads the settings in Open MPI's MCA parameter files. `paths` must be in Open MPI's order of
/// precedence: the first file that sets a name wins.
fn read_mca_files(paths: Vec<String>) -> McaFiles {
    let mut files = McaFiles::default();
    for path in paths {
        let Ok(bytes) = fs::read(&path) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        // A `--tune` file also has lines such as `--mca pml ob1`, which are kept whole.
        let pairs = lines
            .filter(|line| !line.is_empty())
            .map(|line| line.split_once('=').unwrap_or((line, "")));
        // Within one file the last line wins.
        for (name, value) in pairs.rev() {
            let (name, value) = unless_secret(name.trim(), value.trim());
            files.settings.entry(name).or_insert(value);
        }
        files.paths.push(path);
    }
    files
}

/// Whether the variable `name` reached this rank with the `expected` value. A search path or
/// `LD_PRELOAD` only has to contain that value, because launchers prepend their own entries. If no
/// value is expected, the variable must be absent. A secret's value is not told, so any will do.
fn arrived(name: &str, expected: Option<&str>) -> bool {
    let Some(expected) = expected else {
        return env::var_os(name).is_none() || transport::nccl::log::is_for_log(name);
    };
    let extended = name.ends_with("PATH") || name == "LD_PRELOAD" || name.ends_with("_env_list");
    let fits = |found: String| found == expected || (extended && found.contains(expected));
    env::var(name).is_ok_and(|found| expected.contains(MASK) || fits(found))
}

/// The ways in which the first rank of a node can copy from the second without a buffer in between.
/// CMA is tried, because containers and `ptrace_scope` forbid it in silence. All ranks must call this.
fn single_copy(world: &World) -> Option<String> {
    // Ranks in different PID namespaces may have the same PID. Reading a word that is unique to the rank
    // proves that the right process was read.
    let word = !(world.comm.rank() as u64);
    let offers =
        world.node.collect(&(process::id(), ptr::from_ref(&word).expose_provenance(), word));
    let tried = offers.get(1).map(|&(process, address, word)| {
        support::read_from_process(process, address).map(|found| found == word)
    });
    world.comm.barrier();
    let modules =
        ["xpmem", "knem"].into_iter().filter(|name| Path::new("/dev").join(name).exists());
    let ways =
        Vec::from_iter(matches!(tried, Some(Ok(true))).then_some("cma").into_iter().chain(modules));
    Some(match tried? {
        _ if !ways.is_empty() => ways.join(", "),
        Err(error) => format!("none ({})", error.kind()),
        Ok(_) => "none (the ranks do not see each other's processes)".into(),
    })
}

/// Slurm gives a node's address as `spine.leaf3.node7`, and the kinds of its parts as `switch.switch.node`.
fn switches() -> String {
    let [address, kinds] = ["SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN"]
        .map(|name| env::var(name).unwrap_or_default());
    let parts = address.split('.').zip(kinds.split('.')).filter(|(_, kind)| *kind == "switch");
    Vec::from_iter(parts.map(|(name, _)| name)).join(".")
}

fn advice(world: &World, library: GpuLibrary) -> Vec<(GpuLibrary, String)> {
    let gpu = (library != GpuLibrary::Nvshmem).then(|| world.gpu(library.backend()).ok()).flatten();
    let lines = gpu.map(|gpu| transport::nccl::advice(library, &gpu.device().name));
    lines.into_iter().flatten().map(|line| (library, line)).collect()
}

/// Returns the provenance on rank 0, and `None` on the other ranks. `expected` holds the
/// environment variables that every rank should have received. All ranks must call this.
pub fn gather_provenance(
    world: &World,
    backends: &[Backend],
    gpu_libraries: &BTreeSet<GpuLibrary>,
    expected: &BTreeMap<String, Option<String>>,
) -> Option<Provenance> {
    let gpus = || backends.iter().copied().filter(|&backend| backend != Backend::Host);
    let device = |backend| (backend, world.gpu(backend).map(|gpu| gpu.device().clone()));
    let missing = expected.iter().filter(|(name, value)| !arrived(name, value.as_deref()));
    let ranks = world.comm.collect(&RankReport {
        host: machine::host(),
        node_name: env::var("SLURMD_NODENAME").unwrap_or_default(),
        switches: switches(),
        node: world.node_ranks[0],
        affinity: machine::affinity(),
        oversubscribed: world.oversubscribed,
        cores: machine::cores().len(),
        socket: machine::socket(),
        cpu: machine::cpu(),
        kernel: machine::kernel(),
        governor: machine::governor(),
        microcode: machine::microcode(),
        adapter_firmware: machine::adapter_firmware(),
        huge_pages: machine::huge_pages(),
        shared_memory_free: machine::shared_memory_free(),
        missing_variables: missing.map(|(name, _)| name.clone()).collect(),
        devices: gpus().map(device).collect(),
    });
    let single_copy = single_copy(world);
    (world.comm.rank() == 0).then(|| Provenance {
        version: VERSION,
        world_size: world.comm.size(),
        library: loaded_library(),
        threads_granted: world.threads_granted,
        variables: transport_variables(),
        mca_files: mca_file_paths().map(read_mca_files),
        gpu_queries: gpus().filter_map(|gpu| Some((gpu, gpu_query(&world.comm, gpu)?))).collect(),
        gpu_libraries: gpu_libraries.iter().map(|&one| (one, transport::find(one))).collect(),
        advice: gpu_libraries.iter().flat_map(|&one| advice(world, one)).collect(),
        support_libraries: support::loaded_libraries(),
        single_copy,
        ranks,
        settings: Vec::new(),
        sample_starts: BTreeSet::new(),
    })
}
