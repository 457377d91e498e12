//! The nodes and cores that launches can use: this host, hosts named in the site file, or a batch
//! scheduler's allocation. It decides whether a placement fits, and what to ask of the launcher.

use std::process::{Command, Stdio};
use std::{env, fs};

use halobench_model::{Bind, Placement, processors};
use itertools::Itertools;
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

use super::entry::Hosts;
use super::{Family, LaunchRequest, MpiTools, Oversubscription};
use crate::output::counted;

pub const TOO_FEW_CORES: &str =
    "set `oversubscribe: true` in the site file to measure all the same";

/// The name of the Slurm cluster, else of this host.
pub fn default_machine() -> String {
    // The name is read from slurm.conf, because `scontrol` waits if the controller is down.
    let files = env::var("SLURM_CONF")
        .into_iter()
        .chain(["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"].map(String::from));
    let name_in = |text: String| {
        let mut pairs = text.lines().filter_map(|line| line.split('#').next()?.split_once('='));
        pairs
            .find(|(key, _)| key.trim().eq_ignore_ascii_case("ClusterName"))
            .map(|(_, name)| name.trim().to_lowercase())
    };
    let cluster = env::var("SLURM_CLUSTER_NAME")
        .ok()
        .or_else(|| files.filter_map(|file| fs::read_to_string(file).ok()).find_map(name_in));
    cluster.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

/// The number of physical cores that this process may run on.
pub fn local_cores() -> usize {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let core = |processor: usize| {
        let siblings = fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list"
        ));
        processors(siblings.unwrap_or_default().trim()).next().unwrap_or(processor)
    };
    let processors = (0..CpuSet::MAX_CPU).filter(|&processor| allowed.is_set(processor));
    processors.map(core).unique().count().max(1)
}

/// How many of the current Slurm job's CPUs make one core. Most clusters count each hardware thread.
fn slurm_cpus_per_core() -> Option<usize> {
    if let Ok(threads) = env::var("SLURM_THREADS_PER_CORE") {
        return threads.parse().ok();
    }
    let nodes = format!("--nodes={}", env::var("SLURM_JOB_NODELIST").ok()?);
    let arguments = ["--noheader", "--Node", "--format=%c %X %Y", &nodes];
    let answer = Command::new("sinfo").args(arguments).stdin(Stdio::null()).output().ok()?;
    let of_node = |line: &str| {
        let (cpus, sockets, cores): (usize, usize, usize) =
            line.split(' ').flat_map(str::parse).collect_tuple()?;
        cpus.checked_div(sockets * cores)
    };
    String::from_utf8_lossy(&answer.stdout).lines().filter_map(of_node).min()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Nodes {
    count: usize,
    /// The number of cores of each node, the largest first. It is empty if that is not known.
    cores: Vec<usize>,
}

impl Nodes {
    /// `cpus` is in Slurm's notation, such as `128(x2),64`.
    fn of_slurm(count: usize, cpus: &str, per_core: usize) -> Self {
        let alike = |part: &str| {
            let (cores, times) = part.trim_end_matches(')').split_once("(x").unwrap_or((part, "1"));
            Some(vec![
                cores.parse::<usize>().ok()?.div_ceil(per_core.max(1));
                count.min(times.parse().ok()?)
            ])
        };
        let mut cores =
            cpus.split(',').map(alike).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        cores.sort_unstable_by(|a, b| b.cmp(a));
        Self { count, cores }
    }

    /// The fewest nodes that have a core for each of `ranks`.
    fn holding(&self, ranks: usize) -> Option<usize> {
        let mut total = 0;
        let enough = |cores: &usize| {
            total += cores;
            total >= ranks
        };
        self.cores.iter().position(enough).map(|last| last + 1)
    }

    /// Why some ranks would have to share a core, if they would.
    fn oversubscription(&self, ranks: usize, per_node: Option<usize>) -> Option<String> {
        let largest = *self.cores.first()?;
        match per_node.filter(|&each| each > largest) {
            Some(each) => Some(format!("{each} ranks on a node with {}", counted(largest, "core"))),
            None => self.holding(ranks).is_none().then(|| {
                format!("{ranks} ranks on {}", counted(self.cores.iter().sum::<usize>(), "core"))
            }),
        }
    }
}

/// The cores and nodes that the runner finds where it is started. It is stored with each run, so
/// that `resume` can tell whether a case would have fitted the run's first allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    oversubscribe: bool,
    cores: usize,
    slurm: Option<Nodes>,
    /// Whether the launcher gets its hosts from PBS, LSF, Grid Engine or `HYDRA_HOST_FILE`.
    other_scheduler: bool,
}

impl Allocation {
    pub fn here(oversubscribe: bool) -> Self {
        let count = env::var("SLURM_JOB_NUM_NODES").ok().and_then(|count| count.parse().ok());
        let cpus = env::var("SLURM_JOB_CPUS_PER_NODE").unwrap_or_default();
        Self {
            oversubscribe,
            cores: local_cores(),
            slurm: count
                .map(|count| Nodes::of_slurm(count, &cpus, slurm_cpus_per_core().unwrap_or(1))),
            other_scheduler: ["PBS_NODEFILE", "LSB_HOSTS", "PE_HOSTFILE", "HYDRA_HOST_FILE"]
                .iter()
                .any(|name| env::var_os(name).is_some()),
        }
    }

    /// The nodes that this MPI build launches on. None if only the launcher knows them, as with a
    /// hostfile or a scheduler other than Slurm.
    fn nodes(&self, tools: &MpiTools) -> Option<Nodes> {
        let entry = &tools.entry;
        let about_hosts = |word: &String| {
            let word = word.to_lowercase();
            ["-h", "-f"].contains(&word.as_str())
                || ["host", "machinefile", "rankfile"].iter().any(|part| word.contains(part))
        };
        let own_hosts = entry.args.iter().chain(entry.env.keys()).any(about_hosts);
        let starts_here =
            matches!(tools.family, Some(Family::OpenMpi | Family::Mpich | Family::Intel));
        match &entry.hosts {
            Hosts::List(hosts) => Some(Nodes { count: hosts.len(), cores: Vec::new() }),
            Hosts::File(_) => None,
            Hosts::Unnamed if own_hosts || self.other_scheduler => None,
            Hosts::Unnamed => self
                .slurm
                .clone()
                .or(starts_here.then(|| Nodes { count: 1, cores: vec![self.cores] })),
        }
    }

    /// Turns a placement into a request to the launcher. If the placement does not fit this
    /// allocation, it also returns the reason.
    pub fn request(
        &self,
        placement: Placement,
        tools: &MpiTools,
    ) -> (LaunchRequest, Option<String>) {
        let Placement { ranks, nodes, per_node, bind, spare_slots, .. } = placement;
        let available = self.nodes(tools).unwrap_or(Nodes { count: usize::MAX, cores: Vec::new() });
        let hosts =
            if let Hosts::List(hosts) = &tools.entry.hosts { Some(hosts.len()) } else { None };
        let is_srun = tools.family == Some(Family::Srun);
        // Launchers disagree on where ranks go if the case does not say. So they are spread evenly
        // over listed hosts, and otherwise kept on as few nodes as they fit.
        let (nodes_used, per_node) = match hosts.map(|hosts| ranks.div_ceil(hosts)) {
            _ if nodes.is_some() => (nodes, per_node),
            Some(each) => (Some(ranks.div_ceil(each)), Some(each)),
            None if is_srun && !available.cores.is_empty() => {
                (available.holding(ranks).or(Some(available.count)), None)
            }
            None => (None, None),
        };
        let (count, oversubscribed) =
            (available.count, available.oversubscription(ranks + spare_slots, per_node));
        let (oversubscription, bind) = match &oversubscribed {
            _ if !self.oversubscribe => (Oversubscription::No, bind),
            // Two ranks that are bound to one core would only take turns on it.
            Some(_) => (Oversubscription::Yes, Bind::None),
            None if available.cores.is_empty() || self.slurm.is_some() => {
                (Oversubscription::Unknown, bind)
            }
            None => (Oversubscription::No, bind),
        };
        let (exceeds_slots, slots_per_host) =
            (oversubscription != Oversubscription::No, per_node.unwrap_or(1));
        let mut request = LaunchRequest {
            ranks,
            nodes: nodes_used,
            per_node,
            bind: Some(bind),
            oversubscription,
            exceeds_slots,
            slots_per_host,
        };
        if spare_slots > 0 {
            // MPICH 5 cannot spawn once it is given `-bind-to`, and Open MPI 5 gives a host that a
            // spawn names only one slot. Open MPI 4's spawned ranks fail if they overflow a host.
            (request.bind, request.exceeds_slots) = (None, true);
            request.slots_per_host = (ranks + spare_slots).div_ceil(hosts.unwrap_or(1));
            // Ranks can be spawned only on hosts that the launcher was given, so it gets them all.
            if !is_srun {
                (request.nodes, request.per_node) = (None, None);
            }
        }
        let refusal = match (nodes, oversubscribed) {
            (Some(nodes), _) if nodes > count => Some(format!(
                "needs {nodes} nodes and has {count}; use `halobench submit`, a larger allocation, or `hosts` in the site file"
            )),
            (_, Some(cause)) if !self.oversubscribe => Some(format!("{cause}; {TOO_FEW_CORES}")),
            _ => None,
        };
        (request, refusal)
    }
}
