//! Launches that belong to no run.

use std::time::Duration;

use anyhow::Result;
use halobench_model::protocol::USUAL_SAMPLING;

use super::Shared;
use crate::execute::{RunContext, StopTime};
use crate::output::make_folder;
use crate::site::Allocation;

/// Calls `work` with a context for trial launches. Those keep their files in the output folder, as
/// a run does, so that they also test whether the ranks can reach that folder. The files stay only
/// if one of the problems that `work` returns points to them.
pub fn with_trial_launches(
    shared: &Shared,
    work: impl FnOnce(&RunContext) -> Vec<String>,
) -> Result<Vec<String>> {
    let out_is_new = !shared.out.exists();
    make_folder(&shared.out)?;
    let mut folder =
        tempfile::Builder::new().prefix("trial-").tempdir_in(std::path::absolute(&shared.out)?)?;
    let context = RunContext {
        patterns: Default::default(),
        sampling: USUAL_SAMPLING,
        folder: folder.path().to_owned(),
        lock: None,
        allocation: Allocation::here(true),
        oversubscribe: true,
        timeout: Duration::from_secs(30),
        stop: StopTime::default(),
    };
    let problems = work(&context);
    folder.disable_cleanup(
        problems.iter().any(|problem| problem.contains(&*context.folder.to_string_lossy())),
    );
    drop(folder);
    if out_is_new {
        // This fails, harmlessly, if the folder holds the log of a failed launch.
        let _ = std::fs::remove_dir(&shared.out);
    }
    Ok(problems)
}
