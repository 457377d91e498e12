//! The nodes and cores that launches can use: this host, hosts named in the site file, or a batch
//! scheduler's allocation. It decides whether a placement fits, and what to ask of the launcher.

use std::env;

use halobench_model::{Backend, Bind, Placement};
use halobench_report::counted;
use serde::{Deserialize, Serialize};

use super::batch::{BATCH_SCHEDULERS, share_of_task};
use super::entry::Hosts;
use super::nodes::{Nodes, RankShare, local_cores};
use super::{Family, LaunchRequest, MpiTools, Oversubscription};

pub const TOO_FEW_CORES: &str =
    "set `oversubscribe: true` in the site file to measure all the same";

/// The cores and nodes that the runner finds where it is started. It is stored with each run, so
/// that `resume` can tell whether a case would have fitted the run's first allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    oversubscribe: bool,
    cores: usize,
    /// The nodes of the batch job.
    job: Option<Nodes>,
    /// Whether the launcher gets its hosts from LSF, Grid Engine or `HYDRA_HOST_FILE`.
    other_scheduler: bool,
}

impl Allocation {
    pub fn here(oversubscribe: bool) -> Self {
        Self {
            oversubscribe,
            cores: local_cores(),
            job: BATCH_SCHEDULERS.iter().find_map(|scheduler| scheduler.nodes()),
            other_scheduler: ["LSB_HOSTS", "PE_HOSTFILE", "HYDRA_HOST_FILE"]
                .iter()
                .any(|name| env::var_os(name).is_some()),
        }
    }

    /// The cores of each node that a build with these `hosts` can use. A listed host is assumed to have as
    /// many cores as this one.
    pub fn cores(&self, hosts: &Hosts) -> Vec<usize> {
        let named = match hosts {
            Hosts::List(hosts) => Some(Nodes::new(hosts.len(), vec![self.cores; hosts.len()])),
            Hosts::File(file) => Nodes::of_hostfile(file, Some(self.cores)),
            Hosts::Unnamed => None,
        };
        let mut known = [named, self.job.clone()].into_iter().flatten().map(|nodes| nodes.cores);
        known.find(|cores| cores.iter().any(|&count| count > 0)).unwrap_or(vec![self.cores])
    }

    /// The nodes that this MPI build launches on. None if only the launcher knows them.
    fn nodes(&self, tools: &MpiTools) -> Option<Nodes> {
        let starts_here =
            matches!(tools.family, Some(Family::OpenMpi | Family::Mpich | Family::Intel));
        match (&tools.entry.hosts, tools.family) {
            (Hosts::List(hosts), _) => Some(Nodes::new(hosts.len(), Vec::new())),
            (Hosts::File(_), None | Some(Family::Srun)) => None,
            // Open MPI counts each host's cores itself. The other launchers would place ranks round-robin, so
            // for them each host is assumed to be like this one.
            (Hosts::File(file), family) => {
                Nodes::of_hostfile(file, (family != Some(Family::OpenMpi)).then_some(self.cores))
            }
            (Hosts::Unnamed, _) if tools.names_hosts_itself() || self.other_scheduler => None,
            (Hosts::Unnamed, _) => {
                self.job.clone().or(starts_here.then(|| Nodes::new(1, vec![self.cores])))
            }
        }
    }

    /// Turns a placement into a request to the launcher. If the placement does not fit this
    /// allocation, it also returns the reason.
    pub fn request(
        &self,
        placement: Placement,
        tools: &MpiTools,
    ) -> (LaunchRequest, Option<String>) {
        let Placement { ranks, nodes, per_node, cores_per_rank, bind, spare_slots, .. } = placement;
        let all = self.nodes(tools).unwrap_or(Nodes::new(usize::MAX, Vec::new()));
        let is_srun = tools.family == Some(Family::Srun);
        // Under srun, a rank is limited by srun's own options and by the job's GPUs per task. The job's CPUs
        // per task are only a preference for how thinly to spread the ranks.
        let of_step = if is_srun { share_of_task(&tools.entry.args) } else { RankShare::default() };
        let gpus = if of_step.gpus > 0 { of_step.gpus } else { all.of_task.gpus };
        let needed = RankShare {
            cores: cores_per_rank.max(of_step.cores),
            gpus: if is_srun { gpus } else { 0 },
        };
        let available = all.for_ranks_of(needed);
        let preferred =
            all.for_ranks_of(RankShare { cores: needed.cores.max(all.of_task.cores), gpus });
        let hosts =
            if let Hosts::List(hosts) = &tools.entry.hosts { Some(hosts.len()) } else { None };
        // Launchers disagree on where ranks go if the case does not say. So they are spread evenly
        // over listed hosts, and otherwise kept on as few nodes as they fit.
        let takes_share =
            tools.entry.template.is_some() || !(is_srun || tools.places_ranks_itself());
        let even_share = preferred.even_share(ranks).filter(|_| available.count > 1 && takes_share);
        let (nodes_used, per_node) = match hosts.map(|hosts| ranks.div_ceil(hosts)).or(even_share) {
            _ if nodes.is_some() => (nodes, per_node),
            Some(each) => (Some(ranks.div_ceil(each)), Some(each)),
            None if is_srun && !available.cores.is_empty() => {
                (preferred.holding(ranks).or(Some(available.count)), None)
            }
            None => (None, None),
        };
        let (count, oversubscribed) =
            (available.count, available.oversubscription(ranks + spare_slots, per_node));
        let oversubscribed = oversubscribed.map(|cause| {
            let (ranks, cores) = (counted(ranks, "rank"), counted(all.cores[0], "core"));
            match (needed, all.gpus) {
                (RankShare { gpus: each @ 1.., .. }, Some(gpus))
                    if available.cores[0] == gpus / each =>
                {
                    format!(
                        "{ranks} with --gpus-per-task={each} on nodes of {}",
                        counted(gpus, "GPU")
                    )
                }
                (RankShare { cores: 1, .. }, _) => cause,
                (RankShare { cores: each, .. }, _) if each > cores_per_rank => {
                    format!("{ranks} with --cpus-per-task={each} on nodes of {cores}")
                }
                _ => format!("{ranks} with `cores_per_rank` {cores_per_rank} on nodes of {cores}"),
            }
        });
        let (oversubscription, bind) = match &oversubscribed {
            _ if !self.oversubscribe => (Oversubscription::No, bind),
            // Two ranks that are bound to one core would only take turns on it.
            Some(_) => (Oversubscription::Yes, Bind::None),
            None if available.cores.is_empty() || available.are_slots || self.job.is_some() => {
                (Oversubscription::Unknown, bind)
            }
            None => (Oversubscription::No, bind),
        };
        let (exceeds_slots, slots_per_host) =
            (oversubscription != Oversubscription::No, per_node.unwrap_or(1) * cores_per_rank);
        let uses_gpu = placement.backend != Backend::Host;
        let mut request = LaunchRequest {
            ranks,
            nodes: nodes_used,
            per_node,
            cores_per_rank,
            bind: Some(bind),
            uses_gpu,
            moves_beside_gpu: uses_gpu && bind == Bind::Core && !tools.places_ranks_itself(),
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
        let refusal = match (nodes, oversubscribed.or(all.lack_of_slots(ranks, per_node))) {
            (Some(nodes), _) if nodes > count => Some(format!(
                "needs {nodes} nodes and has {count}; use `halobench submit`, a larger allocation, or `hosts` in the site file"
            )),
            (_, Some(cause)) if !self.oversubscribe => Some(format!("{cause}; {TOO_FEW_CORES}")),
            _ => None,
        };
        (request, refusal)
    }
}
