//! Parses a site file, which describes a cluster: its MPI builds, hosts and batch options.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, mem, path};

use anyhow::Result;
use halobench_model::{InvalidInput, Key, KeyValue, MASK, UNSET, invalid, unknown};
use halobench_results::Expectation;
use halobench_results::secrets::learn_json;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantNames;

use super::entry::Hosts;
use super::launcher::check_template;
use super::{Family, MpiEntry};
use crate::output::lasting_path;
use crate::suite::{EXPECT, expectations};
use crate::yaml::{Document, Field, Fields, Node, duration};

const HOSTS: Field = ("hosts", "The hosts to launch on, outside a scheduler's allocation.");
const HOSTFILE: Field = ("hostfile", "A file of hosts in the launcher's own format.");

/// A longer chain of `extends` is taken for a circle.
const MAX_EXTENDED: usize = 16;

pub const SITE: &[Field] = &[
    ("extends", "Another site file, which gives all that this one does not."),
    (
        "machine",
        "The name that results are kept under; by default the Slurm cluster's or the PBS server's, else the host's.",
    ),
    ("oversubscribe", "Whether a node may hold more ranks than cores."),
    ("mpi", "The MPI builds by name; by default every one on PATH."),
    ("slurm", "What `submit` asks of Slurm."),
    ("pbs", "What `submit` asks of PBS."),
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
    ("args", "More arguments for the launcher."),
    ("env", "Variables for every rank."),
    ("family", "The launcher's kind, where its --version does not tell."),
    (
        "template",
        "The arguments of any other launcher, with {ranks}, {nodes}, {ranks_per_node}, {bind}, {hosts} and {hostfile}.",
    ),
    HOSTS,
    HOSTFILE,
];
pub const SLURM: &[Field] = &[
    ("partition", "The partition."),
    ("account", "The account to charge."),
    ("time", "The job's time limit, such as 2h or 02:00:00."),
    ("args", "More options for sbatch."),
];
pub const PBS: &[Field] = &[
    ("queue", "The queue."),
    ("account", "The account to charge."),
    ("time", "The job's walltime, such as 2h or 02:00:00."),
    ("chunk", "More resources of each node, such as ngpus=4:mem=64gb."),
    ("args", "More options for qsub."),
];

/// What the site file asks of a batch scheduler.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchOptions {
    /// The words of the submit program's options.
    pub options: Vec<String>,
    /// Resources to add to each chunk of PBS's `select`.
    pub chunk: Option<String>,
}

impl BatchOptions {
    pub fn is_empty(&self) -> bool {
        self.options.is_empty() && self.chunk.is_none()
    }
}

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
    pub slurm: BatchOptions,
    pub pbs: BatchOptions,
    pub expect: Vec<Expectation>,
}

/// Rejects a comma that was probably meant as part of one argument. YAML reads
/// `[--mca, btl, self,tcp]` as four items, where the user meant `self,tcp` to be one.
fn check_commas(items: Vec<Node>) -> Result<Vec<Node>> {
    let is_spaced = items.iter().skip(1).any(|item| !item.follows_bare_comma());
    for pair in items.windows(2).filter(|pair| pair[1].follows_bare_comma()) {
        if let (Some(before), Some(after)) = (pair[0].scalar(), pair[1].scalar())
            && !after.starts_with('-')
            && (before.contains([' ', '=']) || (is_spaced && !before.starts_with('-')))
        {
            return Err(pair[1].error(format!("the comma in `{before},{after}` parts two arguments; quote them to make one, or put a space after it")));
        }
    }
    Ok(items)
}

/// Reads command-line arguments from a list, or from one string that is split as a shell would.
fn words(node: Option<Node>) -> Result<Vec<String>> {
    let Some(node) = node.filter(|node| !node.is_null()) else { return Ok(Vec::new()) };
    let split =
        |node: Node| node.parse(|line| shlex::split(line).ok_or("a quote is not closed".into()));
    let item = |item: Node| match item.word()? {
        // An option never has a space in its name, so `--mca pml ob1` is three words.
        word if word.starts_with('-')
            && word.split('=').next().is_some_and(|name| name.contains(' ')) =>
        {
            split(item)
        }
        word => Ok(vec![word]),
    };
    match node.list() {
        Some(items) => {
            Ok(check_commas(items)?.into_iter().map(item).collect::<Result<Vec<_>>>()?.concat())
        }
        None => split(node),
    }
}

/// Converts a time such as `2h` to Slurm's format. A value that is already in Slurm's format is
/// kept as it is, so a bare number means minutes here.
fn time_limit(text: &str) -> Result<String, InvalidInput> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || b":-".contains(&byte)) {
        return Ok(text.to_owned());
    }
    duration(text).map(as_time_limit)
}

/// PBS reads `90` as seconds and `1:30` as a minute and a half, which is seldom what was meant.
fn walltime(text: &str) -> Result<String, InvalidInput> {
    match text.split(':').map(str::parse::<u32>).collect::<Result<Vec<_>, _>>() {
        Ok(parts) if parts.len() == 3 => Ok(text.to_owned()),
        Ok(_) => Err(invalid!("`{text}` has no unit; write a walltime as 90m, 2h or 01:30:00")),
        Err(_) => duration(text).map(as_time_limit),
    }
}

pub(super) fn as_time_limit(time: Duration) -> String {
    let minutes = time.as_secs().div_ceil(60);
    format!("{:02}:{:02}:00", minutes / 60, minutes % 60)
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
        let fields = document.root().fields(SITE)?;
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
        if let Some(slurm) = fields.get("slurm").map(|node| node.fields(SLURM)).transpose()? {
            let named = [
                ("partition", slurm.text("partition")?),
                ("account", slurm.text("account")?),
                ("time", slurm.parse("time", time_limit)?),
            ];
            let given =
                named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
            site.slurm.options = given.chain(words(slurm.get("args"))?).collect();
        }
        if let Some(pbs) = fields.get("pbs").map(|node| node.fields(PBS)).transpose()? {
            let named = [
                ("-q", pbs.text("queue")?),
                ("-A", pbs.text("account")?),
                ("-l", pbs.parse("time", walltime)?.map(|time| format!("walltime={time}"))),
            ];
            let given = named.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
            let options = given.flatten().chain(words(pbs.get("args"))?).collect();
            site.pbs = BatchOptions { options, chunk: pbs.text("chunk")? };
        }
        Ok(site)
    }
}
