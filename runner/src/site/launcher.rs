//! Builds each launcher's arguments for the number of ranks, their nodes, their binding and their
//! environment variables.

use halobench_model::{Bind, InvalidInput, unknown};
use itertools::Itertools;

use super::entry::Hosts;
use super::{Family, MpiEntry};

/// Whether a node will hold more ranks than cores. It is always `No` unless the site allows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oversubscription {
    No,
    /// The runner cannot be sure how many cores the nodes have.
    Unknown,
    Yes,
}

/// What one launch asks of the launcher, in terms that do not depend on the launcher's family.
#[derive(Clone, Copy, Debug)]
pub struct LaunchRequest {
    pub ranks: usize,
    pub nodes: Option<usize>,
    pub per_node: Option<usize>,
    pub cores_per_rank: usize,
    /// None if the launcher should get no binding option where possible. The ranks are then
    /// unbound.
    pub bind: Option<Bind>,
    pub uses_gpu: bool,
    /// Whether each rank is to leave the cores that the launcher gave it for some beside its GPU.
    pub moves_beside_gpu: bool,
    pub oversubscription: Oversubscription,
    /// Whether more processes may start than the launcher believes there are slots for.
    pub exceeds_slots: bool,
    /// The slots to declare for each listed host.
    pub slots_per_host: usize,
}

/// A launcher's arguments while they are put together.
#[derive(Default)]
struct Line(Vec<String>);

impl Line {
    fn add<const N: usize>(&mut self, words: [&dyn ToString; N]) {
        self.0.extend(words.map(ToString::to_string));
    }

    fn option(&mut self, name: &str, value: Option<impl ToString>) {
        value.iter().for_each(|value| self.add([&name, value]));
    }
}

impl LaunchRequest {
    pub fn binding(&self) -> Bind {
        self.bind.unwrap_or(Bind::None)
    }

    /// The cores that each rank is bound to, if that is more than one. A wider binding has them all anyway.
    fn bound_cores(&self) -> Option<usize> {
        Some(self.cores_per_rank).filter(|&cores| cores > 1 && self.binding() == Bind::Core)
    }

    /// The listed hosts that this launch uses, joined by commas, each followed by `suffix`.
    fn host_list(&self, entry: &MpiEntry, suffix: &str) -> Option<String> {
        let Hosts::List(hosts) = &entry.hosts else { return None };
        let used = hosts.iter().take(self.nodes.unwrap_or(hosts.len()));
        Some(used.map(|host| format!("{host}{suffix}")).join(","))
    }
}

fn hostfile(entry: &MpiEntry) -> Option<String> {
    let Hosts::File(file) = &entry.hosts else { return None };
    Some(file.display().to_string())
}

fn open_mpi(line: &mut Line, request: &LaunchRequest, entry: &MpiEntry, inherited: &[String]) {
    line.add([&"-n", &request.ranks]);
    // By default Open MPI spreads more than two ranks across sockets, unlike the other launchers,
    // so the mapping is given explicitly.
    let mapping = request.per_node.map(|each| format!("ppr:{each}:node"));
    let mapping = match request.bound_cores() {
        Some(cores) => Some(format!("{}:PE={cores}", mapping.unwrap_or("slot".into()))),
        None => {
            mapping.or((request.binding() != Bind::None).then(|| request.binding().to_string()))
        }
    };
    line.option("--map-by", mapping.filter(|_| !entry.has_option(&["map-by", "rankfile"])));
    let overload = if request.oversubscription == Oversubscription::Unknown
        && request.binding() != Bind::None
    {
        ":overload-allowed"
    } else {
        ""
    };
    let binding = format!("{}{overload}", request.binding());
    line.option("--bind-to", (!entry.has_option(&["bind-to", "rankfile"])).then_some(binding));
    if request.exceeds_slots && !entry.has_option(&["oversubscribe"]) {
        line.add([&"--oversubscribe"]);
    }
    line.option("--host", request.host_list(entry, &format!(":{}", request.slots_per_host)));
    line.option("--hostfile", hostfile(entry));
    inherited
        .iter()
        .filter(|name| !entry.env.contains_key(*name))
        .for_each(|name| line.add([&"-x", name]));
    entry.env.iter().for_each(|(name, value)| line.add([&"-x", &format!("{name}={value}")]));
}

/// MPICH's launcher and Intel's, which descends from it.
fn hydra(line: &mut Line, request: &LaunchRequest, entry: &MpiEntry, intel: bool) {
    line.add([&"-n", &request.ranks]);
    line.option("-ppn", request.per_node);
    match request.binding() {
        _ if !intel => {
            let width = request.bound_cores().map(|cores| format!(":{cores}")).unwrap_or_default();
            let binding = request.bind.map(|unit| format!("{unit}{width}"));
            line.option("-bind-to", binding.filter(|_| !entry.has_option(&["bind-to"])))
        }
        _ if entry.env.keys().any(|name| name.starts_with("I_MPI_PIN")) => {}
        Bind::None => line.add([&"-genv", &"I_MPI_PIN", &0]),
        // A domain's size counts hardware threads, unless the cell is a core.
        Bind::Core if request.cores_per_rank > 1 => {
            line.add([
                &"-genv",
                &"I_MPI_PIN_DOMAIN",
                &format!("{}:compact", request.cores_per_rank),
            ]);
            line.add([
                &"-genv",
                &"I_MPI_PIN_CELL",
                &"core",
                &"-genv",
                &"I_MPI_PIN_ORDER",
                &"compact",
            ]);
        }
        // Intel's default order shares consecutive ranks out among the sockets.
        Bind::Core => line.add([
            &"-genv",
            &"I_MPI_PIN_DOMAIN",
            &"core",
            &"-genv",
            &"I_MPI_PIN_ORDER",
            &"compact",
        ]),
        domain => line.add([&"-genv", &"I_MPI_PIN_DOMAIN", &domain]),
    }
    line.option("-hosts", request.host_list(entry, ""));
    line.option("-f", hostfile(entry));
    entry.env.iter().for_each(|(name, value)| line.add([&"-genv", name, value]));
}

fn pals(line: &mut Line, request: &LaunchRequest, entry: &MpiEntry) {
    line.add([&"-n", &request.ranks]);
    line.option("--ppn", request.per_node);
    let binding = request.bound_cores().map_or(request.binding().to_string(), |_| "depth".into());
    line.option("--cpu-bind", (!entry.has_option(&["cpu-bind"])).then_some(binding));
    line.option("--depth", request.bound_cores().filter(|_| !entry.has_option(&["depth", "d"])));
    line.option("--hosts", request.host_list(entry, ""));
    line.option("--hostfile", hostfile(entry));
    entry.env.iter().for_each(|(name, value)| line.add([&"--env", &format!("{name}={value}")]));
}

/// The ranks' variables get no option here, and are set in srun's own environment instead, because
/// `--export=NAME=VALUE` would split a value at its commas.
fn srun(line: &mut Line, request: &LaunchRequest, entry: &MpiEntry) {
    let bind = match request.binding() {
        Bind::None => "none".into(),
        Bind::Numa => "ldoms".into(),
        unit => format!("{unit}s"),
    };
    // srun's default deals consecutive ranks round the sockets, and may put two on one core's threads.
    let distribution = if request.binding() == Bind::Core { "block:block" } else { "block:cyclic" };
    let has_whole_cores = request.oversubscription == Oversubscription::No
        && !entry.has_option(&["hint", "threads-per-core", "B", "extra-node-info"]);
    let has_several_cores =
        request.cores_per_rank > 1 && request.oversubscription != Oversubscription::Yes;
    let options = [
        ("ntasks", Some(request.ranks.to_string())),
        ("nodes", request.nodes.map(|nodes| nodes.to_string())),
        ("ntasks-per-node", request.per_node.map(|each| each.to_string())),
        ("cpus-per-task", has_several_cores.then(|| request.cores_per_rank.to_string())),
        ("distribution", (!entry.has_option(&["distribution", "m"])).then(|| distribution.into())),
        ("threads-per-core", has_whole_cores.then(|| "1".into())),
        ("cpu-bind", Some(bind)),
        ("nodelist", request.host_list(entry, "").or(hostfile(entry))),
        ("export", Some("ALL".into())),
        // Without this, the ranks that survive an out-of-memory kill wait for ever.
        ("kill-on-bad-exit", Some("1".into())),
    ];
    line.0.extend(
        options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))),
    );
    if request.oversubscription != Oversubscription::No {
        line.add([&"--overcommit"]);
    }
}

impl Family {
    /// Recognises the family from what the launcher printed for `--version`.
    pub fn of_banner(banner: &str) -> Option<Self> {
        let marks = |family| match family {
            Self::OpenMpi => &["(Open MPI)", "(OpenRTE)", "(PRRTE)"][..],
            Self::Intel => &["Intel(R) MPI Library"],
            Self::Mpich => &["HYDRA build details"],
            Self::Pals => &["mpiexec version"],
            Self::Srun => &["slurm"],
        };
        <Self as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|&family| marks(family).iter().any(|mark| banner.contains(mark)))
    }

    /// The launcher's arguments for `request`. `inherited` names the variables in the launcher's
    /// environment that it must pass on to the ranks.
    pub fn arguments(
        self,
        request: &LaunchRequest,
        entry: &MpiEntry,
        inherited: &[String],
    ) -> Vec<String> {
        let mut line = Line::default();
        match self {
            Self::OpenMpi => open_mpi(&mut line, request, entry, inherited),
            Self::Intel | Self::Mpich => hydra(&mut line, request, entry, self == Self::Intel),
            Self::Pals => pals(&mut line, request, entry),
            Self::Srun => srun(&mut line, request, entry),
        }
        line.0
    }

    /// The arguments that make `folder` the ranks' working folder. The launcher's own stays as it
    /// is, because the site's `args` may have relative paths.
    pub fn working_folder(self, folder: &str) -> Vec<String> {
        match self {
            Self::OpenMpi | Self::Pals => vec!["--wdir".into(), folder.into()],
            Self::Intel | Self::Mpich => vec!["-wdir".into(), folder.into()],
            Self::Srun => vec![format!("--chdir={folder}")],
        }
    }

    /// Variables to set in the launcher's own environment. A value of `None` removes the variable.
    pub fn own_variables(self) -> Vec<(&'static str, Option<&'static str>)> {
        // Hydra starts one proxy per node as a task of `srun`, and the ranks are confined to that task's
        // resources. These variables would limit the proxy to the cores and GPUs of a single rank.
        let of_one_task = [
            "SLURM_NTASKS_PER_CORE",
            "SLURM_THREADS_PER_CORE",
            "SLURM_CPUS_PER_TASK",
            "SRUN_CPUS_PER_TASK",
            "SLURM_GPUS_PER_TASK",
            "SLURM_TRES_PER_TASK",
        ];
        let (set, removed): (&[_], &[_]) = match self {
            Self::OpenMpi => {
                (&[("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")], &[])
            }
            // Without this, the batch scheduler's placement silently overrides `-ppn`.
            Self::Intel => (&[("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "0")], &of_one_task),
            Self::Mpich => (&[], &of_one_task),
            // The job's numbers of tasks per node and of GPUs need not be right for each launch within
            // it, and srun refuses a hint beside `--threads-per-core`.
            Self::Srun => (&[], &["SLURM_NTASKS_PER_NODE", "SLURM_GPUS", "SLURM_HINT"]),
            Self::Pals => (&[], &[]),
        };
        let set = set.iter().map(|&(name, value)| (name, Some(value)));
        set.chain(removed.iter().map(|&name| (name, None))).collect()
    }
}

const PLACEHOLDERS: [&str; 8] = [
    "ranks",
    "nodes",
    "ranks_per_node",
    "cores_per_rank",
    "gpus_per_rank",
    "bind",
    "hosts",
    "hostfile",
];

pub fn check_template(words: Vec<String>) -> Result<Vec<String>, InvalidInput> {
    let names = words
        .iter()
        .flat_map(|word| word.split('{').skip(1))
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    match names.clone().find(|name| !PLACEHOLDERS.contains(name)) {
        Some(name) => Err(unknown("placeholder", name, PLACEHOLDERS)),
        None if names.clone().all(|name| name != "ranks") => Err("a template needs {ranks}".into()),
        None => Ok(words),
    }
}

/// Fills in the placeholders of a site's `template`. A request with no node count gets one node.
pub fn fill_template(
    template: &[String],
    request: &LaunchRequest,
    entry: &MpiEntry,
) -> Vec<String> {
    let values = [
        request.ranks.to_string(),
        request.nodes.unwrap_or(1).to_string(),
        request.per_node.unwrap_or(request.ranks).to_string(),
        request.cores_per_rank.to_string(),
        u8::from(request.uses_gpu).to_string(),
        request.binding().to_string(),
        request.host_list(entry, "").unwrap_or_default(),
        hostfile(entry).unwrap_or_default(),
    ];
    let fill = |word: &String| {
        PLACEHOLDERS
            .iter()
            .zip(&values)
            .fold(word.clone(), |word, (name, value)| word.replace(&format!("{{{name}}}"), value))
    };
    template.iter().map(fill).collect()
}
