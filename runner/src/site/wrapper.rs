//! Finds an MPI's C compiler wrapper (`mpicc`), and asks it for its flags.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::MpiTools;
use super::cray::CrayMpich;
use super::tools::TOOL_TIMEOUT;

/// An MPI's C wrapper, and what it adds to a compiler's command line.
pub struct Wrapper {
    pub path: PathBuf,
    /// Empty for Cray's `cc`, which does not report its flags. `CRAY_MPICH_DIR` locates MPI there.
    pub flags: Vec<String>,
    pub cray: Option<CrayMpich>,
}

impl Wrapper {
    /// Finds the wrapper and checks that it works. Given a bad wrapper, the `mpi` crate would
    /// silently build against another MPI.
    pub fn of(tools: &MpiTools) -> Result<Self> {
        let name = tools.wrapper();
        let path = tools.environment.find(&name).with_context(|| {
            format!("the wrapper {} was not found; install the MPI's development package, or mend `mpicc` in the site file", name.display())
        })?;
        let (status, shown) = tools.environment.run_captured(&path, &["-show"], TOOL_TIMEOUT)?;
        let flags = shlex::split(&shown)
            .filter(|flags| status == 0 && flags.iter().any(|flag| flag.starts_with("-l")));
        let flags = flags.unwrap_or_default();
        let cray = CrayMpich::of(&tools.environment, &flags);
        ensure!(
            !flags.is_empty() || cray.is_some(),
            "`{} -show` names no library, so it is not an MPI's C wrapper; mend `mpicc` in the site file",
            path.display()
        );
        Ok(Self { path, flags, cray })
    }

    /// The path of Cray's GPU transport library, if the worker needs it.
    pub fn gtl(&self) -> Option<String> {
        Some(self.cray.as_ref()?.gtl.as_ref()?.to_string_lossy().into_owned())
    }

    pub fn folders(&self, option: &str) -> Vec<PathBuf> {
        self.flags.iter().filter_map(|flag| flag.strip_prefix(option)).map(PathBuf::from).collect()
    }
}
