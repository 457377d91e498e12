//! Parses a site file, which describes a cluster: its MPI builds, hosts and batch options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, mem, path};

use anyhow::Result;
use halobench_analysis::Expectation;
use halobench_model::{Key, KeyValue, MASK, UNSET, unknown};
use halobench_results::secrets::learn_json;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantNames;

use super::batch::{BATCH_SCHEDULERS, BatchOptions, Names};
use super::entry::Hosts;
use super::launcher::check_template;
use super::words::words;
use super::{Family, MpiEntry};
use crate::output::lasting_path;
use crate::suite::{EXPECT, expectations};
use crate::yaml::{Document, Field, Fields, Node};

const HOSTS: Field = ("hosts", "The hosts to launch on, outside a scheduler's allocation.");
const HOSTFILE: Field = ("hostfile", "A file of hosts in the launcher's own format.");

/// A longer chain of `extends` is taken for a circle.
const MAX_EXTENDED: usize = 16;

/// The fields of a site file, with a section for each batch scheduler.
pub static SITE: LazyLock<Vec<Field>> = LazyLock::new(|| {
    [OWN_FIELDS, &BATCH_SCHEDULERS.map(|scheduler| scheduler.names().section)].concat()
});
const OWN_FIELDS: &[Field] = &[
    ("extends", "Another site file, which gives all that this one does not."),
    (
        "machine",
        "The name that results are kept under; by default the Slurm cluster's or the PBS server's, else the host's.",
    ),
    ("oversubscribe", "Whether a node may hold more ranks than cores."),
    ("mpi", "The MPI builds by name; by default every one on PATH."),
    EXPECT,
    HOSTS,
    HOSTFILE,
];
pub const MPI: &[Field] = &[
    ("prefix", "The folder whose bin/ holds the wrapper and the launcher."),
    ("mpicc", "The C compiler wrapper."),
    ("launcher", "mpirun, mpiexec, srun or any other."),
    ("worker", "A halobench-worker to use in place of building one."),
    ("setup", "Shell commands to run before building and launching, such as module load."),
    (
        "args",
        "More arguments for the launcher. A binding or a mapping here replaces halobench's own.",
    ),
    (
        "env",
        "Variables for every rank. A suite may replace them, and `unset` takes one out of an extended entry.",
    ),
    ("family", "The launcher's kind, where its --version does not tell."),
    (
        "template",
        "The arguments of any other launcher, with {ranks}, {nodes}, {ranks_per_node}, {cores_per_rank}, {gpus_per_rank}, {bind}, {hosts} and {hostfile}.",
    ),
    HOSTS,
    HOSTFILE,
];
/// A parsed site file. It is stored with each run, except for the field that serde skips.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The file itself, from which `resume` takes the secrets again.
    pub file: Option<PathBuf>,
    pub extends: Option<PathBuf>,
    pub machine: Option<String>,
    pub oversubscribe: bool,
    pub mpi: IndexMap<String, MpiEntry>,
    /// The file's top-level `hosts` or `hostfile`, kept for the MPI builds that are found on PATH.
    #[serde(skip)]
    pub hosts: Hosts,
    /// By the name of the scheduler's section.
    pub batch: BTreeMap<String, BatchOptions>,
    pub expect: Vec<Expectation>,
}

/// Reads the entries of a site file. Relative paths are resolved against the file's own folder.
struct Reader {
    folder: PathBuf,
}

impl Reader {
    fn path(&self, text: &str) -> PathBuf {
        let home = text.strip_prefix("~/").or(text.strip_prefix("$HOME/")).zip(env::home_dir());
        home.map_or_else(|| self.folder.join(text), |(rest, home)| home.join(rest))
            .components()
            .collect()
    }

    /// A name with no slash stays as it is, to be looked up on PATH later.
    fn program(&self, text: &str) -> PathBuf {
        if text.contains('/') { self.path(text) } else { text.into() }
    }

    fn hosts(&self, fields: &Fields) -> Result<Option<Hosts>> {
        match (fields.get("hosts"), fields.text("hostfile")?) {
            (Some(node), Some(_)) => Err(node.error("give `hosts` or `hostfile`, not both")),
            (Some(node), None) => {
                let names =
                    node.items().into_iter().map(Node::text).collect::<Result<Vec<_>>>()?.join(" ");
                let hosts =
                    halobench_model::Hosts::parse(&names).map_err(|error| node.error(error))?;
                Ok(Some(Hosts::List(hosts.0)))
            }
            (None, file) => Ok(file.map(|file| Hosts::File(self.path(&file)))),
        }
    }

    /// Each field that the entry gives takes the place of `base`'s, and its `env` is added to that one's.
    fn entry(&self, node: Node, base: MpiEntry) -> Result<MpiEntry> {
        let fields = node.fields(MPI)?;
        let family = fields.parse("family", |text| {
            text.parse().map_err(|_| unknown("family", text, Family::VARIANTS.iter().copied()))
        })?;
        let mut entry = MpiEntry {
            prefix: fields.text("prefix")?.map(|text| self.path(&text)).or(base.prefix),
            mpicc: fields.text("mpicc")?.map(|text| self.program(&text)).or(base.mpicc),
            launcher: fields.text("launcher")?.map(|text| self.program(&text)).or(base.launcher),
            worker: fields.text("worker")?.map(|text| self.path(&text)).or(base.worker),
            setup: fields.get("setup").map(Node::lines).transpose()?.or(base.setup),
            args: fields.get("args").map_or(Ok(base.args), |node| words(Some(node)))?,
            family: family.or(base.family),
            hosts: self.hosts(&fields)?.unwrap_or(base.hosts),
            ..base
        };
        // `launcher: srun --mpi=pmix` is a program and its arguments.
        if let Some((program, options)) =
            fields.text("launcher")?.as_deref().and_then(|text| text.split_once(" -"))
            && !entry.launcher.as_ref().is_some_and(|path| path.exists())
        {
            entry.launcher = Some(self.program(program.trim()));
            let options = shlex::split(&format!("-{options}"))
                .ok_or_else(|| node.error("a quote is not closed"))?;
            entry.args.splice(..0, options);
        }
        if let Some(node) = fields.get("template") {
            entry.template =
                Some(check_template(words(Some(node))?).map_err(|error| node.error(error))?);
        }
        for (name, value) in fields.get("env").map(Node::entries).transpose()?.unwrap_or_default() {
            Key::of_variable(name).map_err(|error| value.error(error))?;
            if value.is_null() {
                return Err(value.error(format!("`{name}` has no value; write \"\" for an empty one, and quote a value that holds commas")));
            }
            match value.text()? {
                UNSET => entry.env.remove(name),
                text => entry.env.insert(name.to_owned(), text.to_owned()),
            };
        }
        if json!(entry).to_string().contains(MASK) {
            return Err(node.error(format!(
                "this entry has {MASK} in place of a secret; put its value there"
            )));
        }
        Ok(entry)
    }
}

impl Site {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let site = path.map_or(Ok(Self::default()), |path| Self::read(path, 0))?;
        learn_json(&json!(site));
        Ok(site)
    }

    /// `depth` is the number of files that extend this one.
    fn read(path: &Path, depth: usize) -> Result<Self> {
        let document = Document::read(path)?;
        let reader = Reader {
            folder: path::absolute(path)?.parent().expect("a file has a folder").to_owned(),
        };
        let fields = document.root().fields(&SITE)?;
        let extends = fields.text("extends")?.map(|text| reader.path(&text));
        let base = match extends.as_ref().zip(fields.get("extends")) {
            None => Self::default(),
            Some((_, node)) if depth == MAX_EXTENDED => {
                return Err(node.error("the site files extend each other in a circle"));
            }
            Some((base, node)) if !base.exists() => {
                return Err(node.error(format!("there is no {}", base.display())));
            }
            Some((base, _)) => Self::read(base, depth + 1)?,
        };
        let own_hosts = reader.hosts(&fields)?;
        let mut site = Self {
            file: lasting_path(path),
            extends,
            machine: fields.text("machine")?.or(base.machine),
            oversubscribe: fields
                .parse("oversubscribe", bool::parse)?
                .unwrap_or(base.oversubscribe),
            hosts: own_hosts.clone().unwrap_or(base.hosts),
            expect: fields
                .get("expect")
                .map_or(Ok(base.expect), |node| expectations(Some(node), false, None))?,
            ..base
        };
        if let Some(hosts) = own_hosts {
            site.mpi.values_mut().for_each(|entry| entry.hosts = hosts.clone());
        }
        if let Some(mpi) = fields.get("mpi") {
            if !mpi.is_map() && !mpi.is_null() {
                return Err(mpi.error("`mpi` gives each build a name and an entry, as in `mine: {prefix: /opt/mpi}`; to choose among those on PATH, use --mpi"));
            }
            let inherited = mem::take(&mut site.mpi);
            for (name, node) in mpi.entries()? {
                let new = || MpiEntry { hosts: site.hosts.clone(), ..MpiEntry::default() };
                let entry = reader.entry(node, inherited.get(name).cloned().unwrap_or_else(new))?;
                site.mpi.insert(name.to_owned(), entry);
            }
            if site.mpi.is_empty() {
                return Err(mpi.error("`mpi` is empty; leave it out to use every MPI on PATH"));
            }
        }
        for scheduler in BATCH_SCHEDULERS {
            let Names { section, fields: own, .. } = scheduler.names();
            if let Some(node) = fields.get(section.0) {
                site.batch.insert(section.0.into(), scheduler.read_options(&node.fields(own)?)?);
            }
        }
        Ok(site)
    }
}

impl Site {
    /// Outside a job, each `srun` asks for an allocation of its own. It then needs the account and
    /// the partition that `submit` would give.
    pub fn give_srun_the_account(&mut self) {
        let is_needed = |option: &&String| {
            env::var_os("SLURM_JOB_ID").is_none()
                && ["--account=", "--partition="].iter().any(|name| option.starts_with(name))
        };
        let uses_srun = |entry: &&mut MpiEntry| {
            entry.family == Some(Family::Srun)
                || entry.launcher.as_ref().is_some_and(|path| path.ends_with("srun"))
        };
        let given = self.batch.get("slurm").map_or(&[][..], |own| &own.options);
        for entry in self.mpi.values_mut().filter(uses_srun) {
            entry.args.splice(..0, given.iter().filter(is_needed).cloned());
        }
    }
}
