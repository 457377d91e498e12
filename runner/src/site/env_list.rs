//! Open MPI's `mca_base_env_list`, its second way to give variables to the ranks. `mpirun` refuses
//! `-x` where that list is set, so there halobench adds its variables to the list.

use std::mem;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use itertools::Itertools;

use super::MpiEntry;
use super::environment::Environment;

const NAME: &str = "mca_base_env_list";
const VARIABLE: &str = "OMPI_MCA_mca_base_env_list";

/// The list in the installation's parameter files. It is looked up once, and only if needed.
#[derive(Clone, Debug, Default)]
pub struct EnvList(Arc<OnceLock<Option<String>>>);

fn in_parameter_files(launcher: &Path, environment: &Environment) -> Option<String> {
    let arguments = ["--parsable", "--param", "mca", "base", "--level", "9"];
    let tool = environment.find(launcher.with_file_name("ompi_info"))?;
    let (_, listing) = environment.run_captured(tool, &arguments, Duration::from_secs(20)).ok()?;
    let start = format!("mca:mca:base:param:{NAME}:value:");
    // A value with a colon is printed in quotes.
    let value = listing.lines().find_map(|line| line.strip_prefix(&start))?.trim_matches('"');
    (!value.is_empty()).then(|| value.to_owned())
}

impl EnvList {
    /// If a list is set anywhere, moves the variables of `entry` and those that are `inherited`
    /// into one such list among the entry's `args`.
    pub fn absorb(
        &self,
        entry: &mut MpiEntry,
        inherited: &mut Vec<String>,
        launcher: &Path,
        environment: &Environment,
    ) {
        if entry.env.is_empty() && inherited.is_empty() {
            return;
        }
        let in_args = entry.args.windows(3).position(|words| words[1] == NAME);
        let list = (in_args.and_then(|at| entry.args.drain(at..at + 3).next_back()))
            .or_else(|| entry.env.remove(VARIABLE))
            .or_else(|| environment.get(VARIABLE))
            .or_else(|| self.0.get_or_init(|| in_parameter_files(launcher, environment)).clone());
        let Some(list) = list else { return };
        // A bare name takes its value from the launcher's environment, semicolons included. Only
        // LD_PRELOAD is not set there.
        let item = |(name, value): (String, String)| match name.as_str() {
            "LD_PRELOAD" => format!("{name}={value}"),
            _ => name,
        };
        let own = mem::take(&mut entry.env).into_iter().map(item);
        let items = [list].into_iter().chain(mem::take(inherited)).chain(own);
        let list = items.filter(|item| !item.is_empty() && item != VARIABLE).join(";");
        entry.args.splice(..0, ["--mca".into(), NAME.into(), list]);
    }
}
