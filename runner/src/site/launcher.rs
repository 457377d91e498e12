//! How each launcher is told the ranks, their places, their binding and their variables.

use halobench_model::{Bind, InvalidInput, unknown};
use itertools::Itertools;

use super::entry::Hosts;
use super::{Family, MpiEntry};

/// Whether a node will hold more ranks than cores, where the site allows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oversubscription {
    No,
    /// The nodes' cores are not known here.
    Perhaps,
    Yes,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub ranks: usize,
    pub nodes: Option<usize>,
    pub per_node: Option<usize>,
    /// None if the launcher is best given no binding option. The ranks are unbound then.
    pub bind: Option<Bind>,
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

impl Request {
    pub fn binding(&self) -> Bind {
        self.bind.unwrap_or(Bind::None)
    }

    /// The hosts that are used, each followed by `suffix`.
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

/// Whether the site's own arguments give one of these options, which ours would then repeat.
fn overridden(entry: &MpiEntry, names: &[&str]) -> bool {
    let name_of = |argument: &'_ String| {
        argument.trim_start_matches('-').split('=').next().map(str::to_owned)
    };
    let options = entry.args.iter().filter(|argument| argument.starts_with('-'));
    options.filter_map(name_of).any(|name| names.contains(&name.as_str()))
}

fn open_mpi(line: &mut Line, request: &Request, entry: &MpiEntry, inherited: &[String]) {
    line.add([&"-n", &request.ranks]);
    // Left alone, Open MPI deals more than two ranks out across sockets, unlike the others.
    let mapping = request.per_node.map(|each| format!("ppr:{each}:node"));
    let mapping =
        mapping.or((request.binding() != Bind::None).then(|| request.binding().to_string()));
    line.option("--map-by", mapping.filter(|_| !overridden(entry, &["map-by", "rankfile"])));
    let overload = if request.oversubscription == Oversubscription::Perhaps
        && request.binding() != Bind::None
    {
        ":overload-allowed"
    } else {
        ""
    };
    let binding = format!("{}{overload}", request.binding());
    line.option("--bind-to", (!overridden(entry, &["bind-to", "rankfile"])).then_some(binding));
    if request.exceeds_slots && !overridden(entry, &["oversubscribe"]) {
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
fn hydra(line: &mut Line, request: &Request, entry: &MpiEntry, intel: bool) {
    line.add([&"-n", &request.ranks]);
    line.option("-ppn", request.per_node);
    match request.binding() {
        _ if !intel => {
            line.option("-bind-to", request.bind.filter(|_| !overridden(entry, &["bind-to"])))
        }
        _ if entry.env.keys().any(|name| name.starts_with("I_MPI_PIN")) => {}
        Bind::None => line.add([&"-genv", &"I_MPI_PIN", &0]),
        domain => line.add([&"-genv", &"I_MPI_PIN_DOMAIN", &domain]),
    }
    line.option("-hosts", request.host_list(entry, ""));
    line.option("-f", hostfile(entry));
    entry.env.iter().for_each(|(name, value)| line.add([&"-genv", name, value]));
}

fn pals(line: &mut Line, request: &Request, entry: &MpiEntry) {
    line.add([&"-n", &request.ranks]);
    line.option("--ppn", request.per_node);
    line.option("--cpu-bind", (!overridden(entry, &["cpu-bind"])).then_some(request.binding()));
    line.option("--hosts", request.host_list(entry, ""));
    line.option("--hostfile", hostfile(entry));
    entry.env.iter().for_each(|(name, value)| line.add([&"--env", &format!("{name}={value}")]));
}

/// Variables travel in srun's own environment: `--export=NAME=VALUE` would split values at commas.
fn srun(line: &mut Line, request: &Request, entry: &MpiEntry) {
    let bind = match request.binding() {
        Bind::None => "none".into(),
        unit => format!("{unit}s"),
    };
    let options = [
        ("ntasks", Some(request.ranks.to_string())),
        ("nodes", request.nodes.map(|nodes| nodes.to_string())),
        ("ntasks-per-node", request.per_node.map(|each| each.to_string())),
        ("cpu-bind", Some(bind)),
        ("nodelist", request.host_list(entry, "").or(hostfile(entry))),
        ("export", Some("ALL".into())),
        // Else the ranks that survive an out-of-memory kill wait for ever.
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
    /// From what `--version` printed.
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

    /// `inherited` names variables of the launcher's own that the ranks need too.
    pub fn arguments(
        self,
        request: &Request,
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

    /// What the launcher's own environment needs, and with no value what it must not have.
    pub fn own_variables(self) -> &'static [(&'static str, Option<&'static str>)] {
        match self {
            Self::OpenMpi => &[
                ("OMPI_ALLOW_RUN_AS_ROOT", Some("1")),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", Some("1")),
            ],
            // Else a scheduler's placement silently outranks -ppn.
            Self::Intel => &[("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", Some("0"))],
            // The allocation's shape is not each launch's.
            Self::Srun => &[("SLURM_NTASKS_PER_NODE", None)],
            Self::Mpich | Self::Pals => &[],
        }
    }
}

const PLACEHOLDERS: [&str; 6] = ["ranks", "nodes", "ranks_per_node", "bind", "hosts", "hostfile"];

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

/// A template's words. A case that names no nodes is taken to want one.
pub fn filled(template: &[String], request: &Request, entry: &MpiEntry) -> Vec<String> {
    let values = [
        request.ranks.to_string(),
        request.nodes.unwrap_or(1).to_string(),
        request.per_node.unwrap_or(request.ranks).to_string(),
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
