//! Resolves an MPI entry of the site file to its launcher, that launcher's family, and the
//! environment that its tools run in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use halobench_model::Variables;
use itertools::Itertools;

use super::batch::Job;
use super::entry::Hosts;
use super::env_list::EnvList;
use super::environment::Environment;
use super::launcher::fill_template;
use super::{Family, LaunchRequest, MpiEntry};
use crate::guard::Program;

pub const TOOL_TIMEOUT: Duration = Duration::from_secs(20);

/// An `MpiEntry` after its `setup` has been run and its launcher has been looked up.
#[derive(Clone, Debug)]
pub struct MpiTools {
    pub name: String,
    pub entry: MpiEntry,
    pub environment: Environment,
    pub launcher: PathBuf,
    /// None if the entry has a template.
    pub family: Option<Family>,
    /// The variables that the ranks must not have, because a case leaves them `unset`.
    pub unset: Vec<&'static str>,
    env_list: EnvList,
}

/// The tool `name` of the same MPI as `tool`, in the same folder and with the same suffix. For
/// example, the `mpicc` of `/usr/bin/mpirun.mpich` is `/usr/bin/mpicc.mpich`.
pub fn sibling(tool: &Path, name: &str) -> PathBuf {
    let file = tool.file_name().unwrap_or_default().to_string_lossy();
    let suffix = ["mpicc", "mpirun", "mpiexec"].iter().find_map(|stem| file.strip_prefix(stem));
    match suffix.filter(|&suffix| suffix != ".hydra") {
        Some(suffix) => tool.with_file_name(format!("{name}{suffix}")),
        None if file.starts_with("mpi") => tool.with_file_name(name),
        None => name.into(),
    }
}

impl MpiTools {
    /// Whether the entry has its own way of placing ranks, which then outranks the documented one.
    pub fn places_ranks_itself(&self) -> bool {
        const OPTIONS: &[&str] = &[
            "map-by",
            "rankfile",
            "rf",
            "distribution",
            "m",
            "ppn",
            "cpu-bind",
            "cpu_bind",
            "bind-to",
            "cpu-set",
            "cpu-list",
            "hint",
        ];
        self.entry.template.is_some()
            || self.entry.has_option(OPTIONS)
            || (self.family == Some(Family::Intel)
                && self.entry.env.keys().any(|name| name.starts_with("I_MPI_PIN")))
    }

    /// Whether the entry's `args` or `env` tell the launcher its hosts.
    pub fn names_hosts_itself(&self) -> bool {
        const OPTIONS: &[&str] = &[
            "H",
            "host",
            "hosts",
            "hostlist",
            "f",
            "hostfile",
            "default-hostfile",
            "machine",
            "machinefile",
            "rf",
            "rankfile",
            "w",
            "nodelist",
            "F",
            "nodefile",
        ];
        const VARIABLES: &[&str] = &[
            "HYDRA_HOST_FILE",
            "I_MPI_HYDRA_HOST_FILE",
            "OMPI_MCA_orte_default_hostfile",
            "OMPI_MCA_orte_default_dash_host",
            "OMPI_MCA_orte_rankfile",
            "OMPI_MCA_rmaps_rank_file_path",
            "PRTE_MCA_prte_default_hostfile",
            "PRTE_MCA_prte_default_dash_host",
            "PALS_HOSTFILE",
            "PALS_HOSTLIST",
            "SLURM_HOSTFILE",
        ];
        // Open MPI 5 takes a rankfile as a value of `--map-by`.
        self.entry.args.iter().any(|word| word.to_lowercase().contains("rankfile:file="))
            || self.entry.has_option(OPTIONS)
            || VARIABLES.iter().any(|name| self.entry.variable(name).is_some())
    }

    /// The entry, with the batch job's node file as its hostfile if it names no hosts. PALS and
    /// `srun` belong to their schedulers, and need none.
    fn entry_in_job(&self) -> MpiEntry {
        let needs_hosts = matches!(self.entry.hosts, Hosts::Unnamed)
            && !matches!(self.family, Some(Family::Pals | Family::Srun))
            && !self.names_hosts_itself();
        let file = Job::current().filter(|_| needs_hosts).and_then(|job| job.scheduler.node_file());
        MpiEntry { hosts: file.map_or(self.entry.hosts.clone(), Hosts::File), ..self.entry.clone() }
    }

    /// Resolves only what building a worker needs. The launcher is not checked, because it may
    /// exist only on the compute nodes.
    pub fn for_building(name: &str, entry: &MpiEntry) -> Result<Self> {
        let mut environment =
            entry.setup.as_deref().map_or(Ok(Environment::default()), Environment::after_setup)?;
        if let Some(prefix) = &entry.prefix {
            ensure!(
                prefix.join("bin").is_dir(),
                "the prefix {} has no bin folder; mend `prefix` in the site file",
                prefix.display()
            );
            environment.prepend("PATH", &prefix.join("bin"));
            if !matches!(prefix.to_str(), Some("/" | "/usr")) {
                environment.prepend("LD_LIBRARY_PATH", &prefix.join("lib"));
            }
        }
        let named = entry.launcher.clone().map(|launcher| vec![launcher]);
        let candidates = named.unwrap_or_else(|| {
            let wrapper = default_wrapper(name, entry, &environment);
            ["mpirun", "mpiexec"].map(|launcher| sibling(&wrapper, launcher)).into()
        });
        let launcher = candidates
            .iter()
            .find_map(|candidate| environment.find(candidate))
            .unwrap_or_else(|| candidates[0].clone());
        // Intel MPI's scripts need I_MPI_ROOT to find their files, and only its vars.sh sets that.
        if let Some(root) =
            launcher.parent().filter(|bin| bin.join("impi_info").exists()).and_then(Path::parent)
        {
            environment.set("I_MPI_ROOT", root.to_string_lossy());
        }
        Ok(Self {
            name: name.to_owned(),
            entry: entry.clone(),
            environment,
            launcher,
            family: entry.family,
            unset: Vec::new(),
            env_list: EnvList::default(),
        })
    }

    pub fn resolve(name: &str, entry: &MpiEntry) -> Result<Self> {
        let tools = Self::for_building(name, entry)?;
        let Self { launcher, environment, .. } = &tools;
        // srun is recognised by its name, because even `srun --version` needs Slurm's
        // configuration.
        let by_name = launcher.ends_with("srun").then_some(Family::Srun);
        ensure!(
            environment.find(launcher).is_some(),
            "the launcher {} was not found; install it, or mend `launcher` in the site file",
            launcher.display()
        );
        if let Hosts::File(file) = &entry.hosts {
            ensure!(file.is_file(), "the hostfile {} does not exist", file.display());
        }
        let family = match entry.template {
            Some(_) => None,
            None => Some(
                entry.family.or(by_name).map_or_else(|| recognise(launcher, environment), Ok)?,
            ),
        };
        Ok(Self { family, ..tools })
    }

    /// The value that the ranks get for a variable, from the site file, its `setup` or the shell.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.entry.variable(name).or_else(|| self.environment.get(name))
    }

    /// These tools with the variables of a case, which take the place of the entry's own `env` and `args`.
    pub fn with_variables(&self, variables: &Variables) -> Self {
        let mut tools = self.clone();
        for &(name, ref value) in variables {
            tools.entry.change(&[(name.to_owned(), value.clone())].into());
            if value.is_none() {
                tools.environment.remove(name);
                tools.unset.push(name);
            }
        }
        tools
    }

    /// What one of this MPI's own programs prints. It lies beside the launcher, or else on the path.
    pub fn output_of(&self, name: &str, arguments: &[&str]) -> Option<String> {
        let tool = self
            .environment
            .find(self.launcher.with_file_name(name))
            .or(self.environment.find(name))?;
        Some(self.environment.run_captured(tool, arguments, TOOL_TIMEOUT).ok()?.1)
    }

    /// The environment of a tool that must see what the ranks will, such as a compiler or `ldd`.
    /// `LD_PRELOAD` is left out, as it is meant for the ranks alone.
    pub fn environment_of_ranks(&self) -> Environment {
        let mut environment = self.environment.clone();
        let variables = self.entry.env.iter().filter(|(name, _)| *name != "LD_PRELOAD");
        variables.for_each(|(name, value)| environment.set(name, value));
        environment
    }

    /// This MPI's wrappers for C, C++ and Fortran, each with the variable that names it in a build.
    /// One that is missing keeps its expected name, so that a build fails rather than use the
    /// wrapper of another MPI.
    pub fn compilers(&self) -> [(&'static str, PathBuf); 3] {
        let named = self.wrapper();
        let c = self.environment.find(&named).unwrap_or(named);
        let [cxx, fortran] = match c.file_name().and_then(|name| name.to_str()) {
            Some("cc") => ["CC", "ftn"].map(|name| c.with_file_name(name)),
            Some("mpiicc") => ["mpiicpc", "mpiifort"].map(|name| c.with_file_name(name)),
            Some("mpiicx") => ["mpiicpx", "mpiifx"].map(|name| c.with_file_name(name)),
            _ => {
                let older = Some(sibling(&c, "mpif90")).filter(|path| path.exists());
                let newer = sibling(&c, "mpifort");
                [sibling(&c, "mpicxx"), older.filter(|_| !newer.exists()).unwrap_or(newer)]
            }
        };
        [("MPICC", c), ("MPICXX", cxx), ("MPIFC", fortran)]
    }

    /// As [`Self::launch`], with `folder` as the ranks' working folder.
    pub fn launch_in(&self, folder: &Path, request: &LaunchRequest, command: &[String]) -> Program {
        let option = self.family.map(|family| family.working_folder(&folder.to_string_lossy()));
        let folder = option.is_none().then(|| folder.to_owned());
        Program {
            folder,
            ..self.launch(request, &[], &[&option.unwrap_or_default(), command].concat())
        }
    }

    /// The C wrapper that the entry names, or else the one that goes with its launcher.
    pub fn wrapper(&self) -> PathBuf {
        match (&self.entry.mpicc, &self.entry.prefix, &self.entry.launcher) {
            (None, None, Some(_)) => sibling(&self.launcher, "mpicc"),
            _ => default_wrapper(&self.name, &self.entry, &self.environment),
        }
    }

    /// The launcher, with all it needs to start `command` as `request` says.
    pub fn launch(
        &self,
        request: &LaunchRequest,
        library_folders: &[PathBuf],
        command: &[String],
    ) -> Program {
        let mut environment = self.environment.clone();
        library_folders.iter().for_each(|folder| environment.prepend("LD_LIBRARY_PATH", folder));
        let (mut entry, mut inherited) = (self.entry_in_job(), environment.added());
        // `setup` changes nothing if the user's shell has already loaded the same modules.
        if entry.setup.is_some() {
            inherited = inherited.into_iter().chain(environment.mpi_variables()).unique().collect();
        }
        if self.family == Some(Family::OpenMpi) {
            self.env_list.absorb(&mut entry, &mut inherited, &self.launcher, &environment);
        }
        let mut arguments = match self.family {
            Some(family) => family.arguments(request, &entry, &inherited),
            None => fill_template(entry.template.as_deref().unwrap_or_default(), request, &entry),
        };
        arguments.extend(entry.args.iter().chain(command).cloned());
        for (name, value) in self.family.into_iter().flat_map(Family::own_variables) {
            match value {
                Some(value) => environment.set(name, value),
                None => environment.remove(name),
            }
        }
        // The ranks' variables are set for the launcher too, because it reads many of them.
        // LD_PRELOAD is left out if the launcher has an option that passes it to the ranks.
        let passes_variables = self.family.is_some_and(|family| family != Family::Srun);
        for (name, value) in
            self.entry.env.iter().filter(|(name, _)| *name != "LD_PRELOAD" || !passes_variables)
        {
            environment.set(name, value);
        }
        environment.program(&self.launcher, arguments)
    }
}

fn default_wrapper(name: &str, entry: &MpiEntry, environment: &Environment) -> PathBuf {
    // An entry named `mpich` with no `mpicc`, `prefix` or `setup` means Debian's `mpicc.mpich`, not
    // whichever MPI the plain `mpicc` belongs to.
    let by_name = || environment.find(format!("mpicc.{name}")).filter(|_| entry.setup.is_none());
    let in_prefix = entry.prefix.as_ref().map(|prefix| prefix.join("bin/mpicc"));
    entry.mpicc.clone().or(in_prefix).or_else(by_name).unwrap_or_else(|| "mpicc".into())
}

fn recognise(launcher: &Path, environment: &Environment) -> Result<Family> {
    let (_, banner) = environment.run_captured(launcher, &["--version"], TOOL_TIMEOUT)?;
    Family::of_banner(&banner).with_context(|| {
        format!(
            "`{} --version` names no launcher that halobench knows ({:.120}); give it a `family` or a `template` in the site file",
            launcher.display(), banner.lines().next().unwrap_or("no output")
        )
    })
}
