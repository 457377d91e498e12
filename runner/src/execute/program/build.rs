//! Builds a user's program, once for each MPI build and each value of its `build_per`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use halobench_dataset::SEE_LOG;
use halobench_model::{Case, Key};
use halobench_results::secrets::mask;
use itertools::Itertools;

use crate::execute::StopTime;
use crate::fingerprint::fingerprint;
use crate::guard::{Guarded, end_of_output, read_log};
use crate::output::{file_name, make_folder, note, shell_line};
use crate::site::MpiTools;
use crate::suite::{ProgramSpec, Programs};

/// How many lines of a failed build's log are shown.
const SHOWN_LINES: usize = 30;

/// The build of one program for one MPI.
pub struct ProgramBuild<'a> {
    pub name: &'a str,
    pub spec: &'a ProgramSpec,
    tools: &'a MpiTools,
    /// The name and the value of each key of `build_per`.
    keys: Vec<(&'a str, String)>,
    /// Where the program is built. One that needs no build is run from the suite's folder.
    pub folder: PathBuf,
}

/// The error message of each failed build, by the build's folder.
pub type Builds = HashMap<PathBuf, String>;

/// A folder's name for `name`. Names that differ only in punctuation must not share a folder.
fn folder_name(name: &str) -> String {
    match file_name(name) {
        plain if plain == name => plain,
        changed => format!("{changed}-{}", fingerprint([name])),
    }
}

/// A key's value as a program gets it.
pub fn value_of(case: &Case, key: Key) -> String {
    if key == Key::Size { case.size.to_string() } else { case.value(key).to_string() }
}

impl<'a> ProgramBuild<'a> {
    /// `builds` is the folder that holds all builds of a run.
    pub fn of(
        case: &'a Case,
        programs: &'a Programs,
        tools: &'a MpiTools,
        builds: &Path,
    ) -> Option<Self> {
        let (name, spec) = case.program.get().map(|name| (name, &programs[name]))?;
        let keys = spec
            .build_per
            .iter()
            .map(|key| (key.as_str(), value_of(case, Key::any(key))))
            .collect_vec();
        let folder = match spec.build {
            Some(_) => builds.join(folder_name(&tools.name)).join(folder_name(name)),
            None => spec.suite_dir.clone(),
        };
        let folder = keys.iter().fold(folder, |folder, (key, value)| {
            folder.join(folder_name(&format!("{key}-{value}")))
        });
        Some(Self { name, spec, tools, keys, folder })
    }

    pub fn of_profiler(spec: &'a ProgramSpec, tools: &'a MpiTools, builds: &Path) -> Self {
        let name = "the profiler";
        let folder = builds.join(folder_name(&tools.name)).join(folder_name(name));
        Self { name, spec, tools, keys: Vec::new(), folder }
    }

    /// The builds that `cases` need.
    pub fn needed(
        cases: &'a [Case],
        programs: &'a Programs,
        tools: &'a MpiTools,
        builds: &Path,
    ) -> Vec<Self> {
        let all = cases.iter().filter_map(|case| Self::of(case, programs, tools, builds));
        all.filter(|build| build.spec.build.is_some())
            .unique_by(|build| build.folder.clone())
            .collect()
    }

    fn variables(&self) -> Vec<(&str, String)> {
        let paths =
            self.tools.compilers().into_iter().chain([("SUITE_DIR", self.spec.suite_dir.clone())]);
        paths
            .map(|(name, path)| (name, path.to_string_lossy().into_owned()))
            .chain(self.keys.clone())
            .collect()
    }

    /// The build as it could be typed into a shell.
    pub fn line(&self) -> String {
        let mut variables = self
            .variables()
            .into_iter()
            .map(|(name, value)| format!("{name}={}", shell_line([value])));
        format!(
            "export {}; {}",
            variables.join(" "),
            mask(self.spec.build.as_deref().unwrap_or_default().trim())
        )
    }

    /// Builds the program unless that has been done. A resumed run thus goes on with the binary that
    /// it began with. If the build fails, the end of its log is shown.
    pub fn run(&self, stop: &StopTime) -> Result<()> {
        let keys = self.keys.iter().map(|(key, value)| format!(" {key}={value}")).join("");
        let (mpi, name) = (&self.tools.name, format!("{}{keys}", self.name));
        let [done, log] = ["done", "log"].map(|ending| self.folder.with_extension(ending));
        let Some(script) = self.spec.build.as_ref().filter(|_| !done.exists()) else {
            return Ok(());
        };
        note(format!("{mpi}: building {name}"));
        // An interrupted build may have left half a file, which `make` would take for finished.
        drop(fs::remove_dir_all(&self.folder));
        make_folder(&self.folder)?;
        let mut environment = self.tools.environment_of_ranks();
        self.variables().into_iter().for_each(|(name, value)| environment.set(name, value));
        let mut program = environment.program("bash", ["-e", "-o", "pipefail", "-c", script]);
        program.folder = Some(self.folder.clone());
        let mut running = Guarded::start(&program, &log, None)?;
        let status = loop {
            ensure!(stop.reason().is_none(), "the build of {name} was interrupted");
            if let Some(status) = running.wait(Duration::from_millis(200)) {
                break status;
            }
        };
        if status != 0 {
            let output = read_log(&log);
            note(output.lines().tail(SHOWN_LINES).map(|line| format!("  {line:.400}")).join("\n"));
            bail!(
                "the build of {name} failed with status {status}{}{SEE_LOG}{}",
                end_of_output(&output),
                log.display()
            );
        }
        Ok(fs::write(done, "")?)
    }
}
