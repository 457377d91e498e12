//! Where launches land: this host, named hosts, or a scheduler's allocation.

use std::collections::BTreeSet;
use std::{env, fs};

use halobench_model::{Bind, processors};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::schedule::Placement;
use crate::input::Hosts;
use crate::mpi::Tools;
use crate::mpi::launcher::{Crowding, Family, Request};
use crate::output::counted;

pub const TOO_FEW_CORES: &str =
    "set `oversubscribe: true` in the site file to measure all the same";

/// The name of the Slurm cluster, else of this host.
pub fn default_machine() -> String {
    // From the file: `scontrol` would wait for a controller that may be down.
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

/// The physical cores that this process may run on.
pub fn local_cores() -> usize {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let core = |processor: usize| {
        let siblings = fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list"
        ));
        processors(siblings.unwrap_or_default().trim()).next().unwrap_or(processor)
    };
    (0..CpuSet::MAX_CPU)
        .filter(|&processor| allowed.is_set(processor))
        .map(core)
        .collect::<BTreeSet<_>>()
        .len()
        .max(1)
}

#[derive(Clone, Copy)]
struct Nodes {
    count: usize,
    /// Of each node, if that is known.
    cores: Option<usize>,
}

pub struct Venue {
    oversubscribe: bool,
    cores: usize,
    slurm: Option<Nodes>,
    other_scheduler: bool,
}

impl Venue {
    pub fn here(oversubscribe: bool) -> Self {
        // Such as `128(x2),64`.
        let leading =
            |name| env::var(name).ok()?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        Self {
            oversubscribe,
            cores: local_cores(),
            slurm: leading("SLURM_JOB_NUM_NODES")
                .map(|count| Nodes { count, cores: leading("SLURM_JOB_CPUS_PER_NODE") }),
            other_scheduler: ["PBS_NODEFILE", "LSB_HOSTS", "PE_HOSTFILE", "HYDRA_HOST_FILE"]
                .iter()
                .any(|name| env::var_os(name).is_some()),
        }
    }

    /// None where only the launcher knows.
    fn nodes(&self, tools: &Tools) -> Option<Nodes> {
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
            Hosts::List(hosts) => Some(Nodes { count: hosts.len(), cores: None }),
            Hosts::File(_) => None,
            Hosts::Unnamed if own_hosts || self.other_scheduler => None,
            Hosts::Unnamed => {
                self.slurm.or(starts_here.then_some(Nodes { count: 1, cores: Some(self.cores) }))
            }
        }
    }

    /// What to ask of the launcher, and why that cannot be had here, if it cannot.
    pub fn request(&self, placement: Placement, tools: &Tools) -> (Request, Option<String>) {
        let Placement { ranks, nodes, per_node, bind, spawned, .. } = placement;
        let mut request = Request { ranks, nodes, per_node, bind, crowding: Crowding::No };
        let available = self.nodes(tools);
        // Launchers disagree on ranks with no place given: spread them over named hosts, and else
        // keep them on as few nodes as they fit.
        match (&tools.entry.hosts, available) {
            _ if nodes.is_some() => {}
            (Hosts::List(hosts), _) => {
                let each = ranks.div_ceil(hosts.len());
                (request.per_node, request.nodes) = (Some(each), Some(ranks.div_ceil(each)));
            }
            (_, Some(Nodes { count, cores: Some(cores) }))
                if tools.family == Some(Family::Srun) =>
            {
                request.nodes = Some(ranks.div_ceil(cores).min(count));
            }
            _ => {}
        }

        let count = available.map_or(usize::MAX, |nodes| nodes.count);
        let fullest = request.per_node.unwrap_or(0).max((ranks + spawned).div_ceil(count));
        let cores = available.and_then(|nodes| nodes.cores);
        let crowded = cores.filter(|&cores| fullest > cores);
        if crowded.is_some() && self.oversubscribe {
            // Two ranks that are bound to one core only take turns on it.
            (request.crowding, request.bind) = (Crowding::Yes, Bind::None);
        } else if self.oversubscribe && (cores.is_none() || self.slurm.is_some()) {
            request.crowding = Crowding::Perhaps;
        }
        let refusal = match (nodes, crowded) {
            (Some(nodes), _) if nodes > count => Some(format!(
                "needs {nodes} nodes and has {count}; use `halobench submit`, a larger allocation, or `hosts` in the site file"
            )),
            (_, Some(cores)) if !self.oversubscribe => Some(format!(
                "{fullest} ranks on a node with {}; {TOO_FEW_CORES}",
                counted(cores, "core")
            )),
            _ => None,
        };
        (request, refusal)
    }
}
