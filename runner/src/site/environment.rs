//! The environment in which an MPI's tools run: the runner's own, with the changes that the site
//! file's `setup` and `prefix` make.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use halobench_results::secrets::{learn, learn_variable, mask};
use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::guard::{Guarded, MARKER, Program, Stopwatch, read_log};
use crate::signals;

/// The script that runs a site's `setup` commands and saves the resulting environment.
///
/// It first defines `module` if need be: that is a shell function which only login shells have, so
/// cron and batch jobs lack it. Lmod's `init/bash` defines it too, but only its profile sets `MODULEPATH`.
/// Any command that fails ends the script, because going on would find the system's MPI instead of the
/// intended one.
const SETUP_SCRIPT: &str = r#"
if ! type module >/dev/null 2>&1 || [ -z "${MODULEPATH-}" ]; then
    for init in "${MODULESHOME-}"/init/{profile,bash} {/usr/share,/opt/cray/pe}/lmod/lmod/init/profile \
        /usr/share/[mM]odules/init/bash /etc/profile.d/{z00_lmod,lmod,modules}.sh; do
        if [ -r "$init" ]; then . "$init"; type module >/dev/null 2>&1 && break; fi
    done
fi
halobench_setup=$1 halobench_variables=$2
set --
set -e
eval "$halobench_setup"
env -0 >"$halobench_variables"
"#;

/// Variables that bash and its guard set while `setup` runs. They are not counted as changes.
const SHELL_STATE: [&str; 6] = ["_", "SHLVL", "PWD", "OLDPWD", "SHELLOPTS", MARKER];

/// The beginnings of the variables through which a module commonly configures an MPI.
const MPI_VARIABLES: [&str; 7] =
    ["PATH", "LD_LIBRARY_PATH", "OPAL_", "UCX_", "UCC_", "FI_", "HCOLL_"];

fn scratch_file() -> Result<NamedTempFile> {
    NamedTempFile::new().with_context(|| {
        format!(
            "the temporary folder {} cannot be used on {}; set TMPDIR to a folder that every node has",
            env::temp_dir().display(),
            rustix::system::uname().nodename().to_string_lossy()
        )
    })
}

/// A set of changes to the runner's own environment variables.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// A value of `None` removes the variable.
    changes: BTreeMap<String, Option<String>>,
}

impl Environment {
    pub fn after_setup(commands: &str) -> Result<Self> {
        let file = scratch_file()?;
        let arguments = ["-c", SETUP_SCRIPT, "setup", commands, &file.path().to_string_lossy()];
        let (status, output) = Self::default()
            .run_captured("bash", &arguments, Duration::from_secs(300))
            .context("`setup` failed")?;
        let listing = String::from_utf8_lossy(&std::fs::read(file.path())?).into_owned();
        // Bash prints an internal `pop_var_context` error when `set -e` ends it inside a function.
        // That line would not help the user.
        let said = output.lines().filter(|line| !line.contains("pop_var_context"));
        learn(commands);
        let output = mask(&said.flat_map(str::split_whitespace).join(" ")).into_owned();
        let commands = mask(commands);
        ensure!(
            status == 0 && !listing.is_empty(),
            "`setup` ({commands}) failed with status {status}: {output:.400}"
        );

        let after: BTreeMap<&str, &str> =
            listing.split('\0').filter_map(|entry| entry.split_once('=')).collect();
        after.iter().for_each(|(name, value)| learn_variable(name, value));
        let before = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = before
            .chain(after.keys().map(|&name| name.to_owned()))
            .filter(|name| !SHELL_STATE.contains(&name.as_str()));
        let changes =
            names.map(|name| (after.get(name.as_str()).map(|&value| value.to_owned()), name));
        let changed = changes.filter(|(value, name)| {
            *value != env::var_os(name).map(|old| old.to_string_lossy().into_owned())
        });
        Ok(Self { changes: changed.map(|(value, name)| (name, value)).collect() })
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.changes.get(name).cloned().unwrap_or_else(|| env::var(name).ok())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.changes.insert(name.to_owned(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.changes.insert(name.to_owned(), None);
    }

    pub fn prepend(&mut self, name: &str, folder: &Path) {
        let rest = self.get(name).filter(|rest| !rest.is_empty()).map(|rest| format!(":{rest}"));
        self.set(name, format!("{}{}", folder.display(), rest.unwrap_or_default()));
    }

    /// The names of the variables that were set or changed, which ranks on other hosts would lack.
    /// The bookkeeping variables of bash and the module system are left out, as ranks do not need
    /// them.
    pub fn added(&self) -> Vec<String> {
        let bookkeeping = |name: &str| {
            name.starts_with(['_'])
                || ["BASH_", "MODULE", "LMOD_"].iter().any(|start| name.starts_with(start))
        };
        let added =
            self.changes.iter().filter(|(name, value)| value.is_some() && !bookkeeping(name));
        added.map(|(name, _)| name.clone()).collect()
    }

    /// The names of the runner's own variables that find or configure an MPI, and are still set.
    pub fn mpi_variables(&self) -> impl Iterator<Item = String> {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names
            .filter(|name| MPI_VARIABLES.iter().any(|start| name.starts_with(start)))
            .filter(|name| self.get(name).is_some())
            .sorted()
    }

    pub fn find(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        which::which_in(program.as_ref(), self.get("PATH"), env::current_dir().unwrap_or_default())
            .ok()
    }

    pub fn program(
        &self,
        path: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Program {
        let args = args.into_iter().map(Into::into).collect();
        Program {
            path: path.into(),
            args,
            env: self.changes.clone().into_iter().collect(),
            ..Program::default()
        }
    }

    /// Runs a short command in this environment, and returns its exit status and its output.
    pub fn run_captured(
        &self,
        path: impl AsRef<Path>,
        args: &[&str],
        limit: Duration,
    ) -> Result<(i32, String)> {
        let (path, log, mut start) = (path.as_ref(), scratch_file()?, Stopwatch::start());
        let program = Program { is_log_private: true, ..self.program(path, args.iter().copied()) };
        let mut running = Guarded::start(&program, log.path(), None)?;
        while start.elapsed() < limit {
            anyhow::ensure!(signals::received().is_none(), "{} was interrupted", path.display());
            if let Some(status) = running.wait(Duration::from_millis(100)) {
                return Ok((status, read_log(log.path())));
            }
        }
        bail!("{} did not answer within {}", path.display(), humantime::format_duration(limit))
    }
}
