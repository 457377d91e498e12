//! Makes the command that the ranks run for one case of a user's program.

use std::path::PathBuf;

use halobench_model::protocol::Failure;
use halobench_model::{Case, Key, Status};

use super::ProgramBuild;
use super::build::value_of;
use crate::site::MpiTools;
use crate::suite::placeholders::{BUILD_DIR, SUITE_DIR, fill};

/// `word` with the values of its placeholders.
pub fn filled(word: &str, case: &Case, build: &ProgramBuild) -> String {
    fill(word, |name| match name {
        SUITE_DIR => build.spec.suite_dir.to_string_lossy().into_owned(),
        BUILD_DIR => build.folder.to_string_lossy().into_owned(),
        _ => value_of(case, Key::any(name)),
    })
}

/// The command with its placeholders filled in, and the reason that it cannot run, if there is one.
/// Its first word is made an absolute path, because the ranks work in another folder.
pub fn program_command(
    case: &Case,
    build: &ProgramBuild,
    tools: &MpiTools,
) -> (Vec<String>, Option<Failure>) {
    let mut words = Vec::from_iter(build.spec.command.iter().map(|word| filled(word, case, build)));
    let (environment, first) = (tools.environment_of_ranks(), words[0].clone());
    let is_bare = !first.contains('/');
    let path: PathBuf = if is_bare {
        first.clone().into()
    } else {
        build.folder.join(&first).components().collect()
    };
    let found = environment.find(&path);
    words[0] = found.as_ref().unwrap_or(&path).to_string_lossy().into_owned();
    let failure = match found {
        // A site may have a benchmark installed for only some of its MPI builds.
        None if is_bare => Some(Failure::skipped(format!(
            "{first} is not on the PATH of this MPI; a program in the suite's or the build's folder is ./{first}"
        ))),
        None => Some(Failure::new(
            Status::Crashed,
            format!("{} is missing or not executable", path.display()),
        )),
        Some(_) if tools.family.is_some() && words.iter().any(|word| word == ":") => {
            Some(Failure::skipped(
                "launchers take an argument that is only `:` for the start of another program",
            ))
        }
        Some(_) => None,
    };
    (words, failure)
}
