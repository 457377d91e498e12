//! Which worker an MPI build gets: the site's own, one that was shipped, or one built for it.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::build::Recipe;
use super::tools::PATIENCE;
use super::{Tools, prebuilt};

pub(super) const FILE_NAME: &str = "halobench-worker";

#[derive(Clone, Debug)]
pub struct Worker {
    pub path: PathBuf,
    /// Where a worker that was built elsewhere must look for the MPI library.
    pub library_folders: Vec<PathBuf>,
}

pub(super) fn cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        Some(
            variable("XDG_CACHE_HOME")
                .or_else(|| Some(env::home_dir()?.join(".cache")))?
                .join("halobench"),
        )
    };
    let folder = variable("HALOBENCH_CACHE")
        .or_else(usual)
        .context("there is no home folder for workers; set HALOBENCH_CACHE")?;
    Ok(std::path::absolute(folder)?)
}

pub(super) fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let hash = parts
        .into_iter()
        .fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]))
        .finalize();
    hash[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An MPI's C wrapper, and what it adds to a compiler's command line.
pub(super) struct Wrapper {
    pub path: PathBuf,
    /// Empty for Cray's `cc`, which tells nothing; there `CRAY_MPICH_DIR` does.
    pub flags: Vec<String>,
}

impl Wrapper {
    /// Checked here because the `mpi` crate, given a bad wrapper, silently takes another MPI.
    fn of(tools: &Tools) -> Result<Self> {
        let name = tools.wrapper();
        let path = tools.environment.find(&name).with_context(|| {
            format!("the wrapper {} was not found; install the MPI's development package, or mend `mpicc` in the site file", name.display())
        })?;
        let (status, shown) = tools.environment.ask(&path, &["-show"], PATIENCE)?;
        let flags = shlex::split(&shown)
            .filter(|flags| status == 0 && flags.iter().any(|flag| flag.starts_with("-l")));
        match flags {
            Some(flags) => Ok(Self { path, flags }),
            None if tools.environment.get("CRAY_MPICH_DIR").is_some() => {
                Ok(Self { path, flags: Vec::new() })
            }
            None => bail!(
                "`{} -show` names no library, so it is not an MPI's C wrapper; mend `mpicc` in the site file",
                path.display()
            ),
        }
    }

    pub fn folders(&self, option: &str) -> Vec<PathBuf> {
        self.flags.iter().filter_map(|flag| flag.strip_prefix(option)).map(PathBuf::from).collect()
    }
}

impl Worker {
    /// Where the worker is, or will be. Writes nothing.
    pub fn locate(tools: &Tools) -> Result<Self> {
        Self::get(tools, false)
    }

    pub fn obtain(tools: &Tools) -> Result<Self> {
        Self::get(tools, true)
    }

    fn get(tools: &Tools, may_write: bool) -> Result<Self> {
        if let Some(path) = tools.entry.worker.clone() {
            ensure!(
                tools.environment.find(&path).is_some(),
                "the worker {} is missing or not executable; mend `worker` in the site file",
                path.display()
            );
            return Ok(Self { path, library_folders: Vec::new() });
        }
        let wrapper = Wrapper::of(tools);
        // A cluster may have no wrapper at all, but one that the site names must work.
        if (wrapper.is_ok() || tools.entry.mpicc.is_none())
            && let Some(shipped) = prebuilt::fitting(tools, wrapper.as_ref().ok(), may_write)?
        {
            return Ok(shipped);
        }
        let recipe = Recipe::new(tools, wrapper?)?;
        if may_write && !recipe.product.exists() {
            recipe.build()?;
        }
        Ok(Self { path: recipe.product, library_folders: Vec::new() })
    }
}
