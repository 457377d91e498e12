//! `prune`: removes the samples and the logs of old runs, and keeps their rows.

use std::fs;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use halobench_model::{InvalidInput, invalid};
use jiff::Timestamp;

use super::Shared;
use super::delete::remove_logs;
use crate::execute::{Settings, lock_run};
use crate::exit::Exit;
use crate::output::{counted, note, print};

/// A bare number or `3m` is refused, because it could be taken for days or for months.
fn age(text: &str) -> Result<Duration, InvalidInput> {
    let text = text.trim().to_lowercase();
    let age = humantime::parse_duration(&text)
        .ok()
        .filter(|_| !text.ends_with(|c: char| c == 'm' || c.is_ascii_digit()));
    age.ok_or_else(|| invalid!("`{text}` is not an age such as 12h, 90d, 6months or 2years"))
}

#[derive(Args)]
pub struct PruneArgs {
    /// The age from which runs are pruned, such as 90d
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Duration,
}

pub fn prune(shared: &Shared, args: &PruneArgs) -> Result<Exit> {
    let mut database = shared.open()?;
    let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > args.older_than);
    let (mut runs, mut rows, mut logs) = (0, 0, 0);
    for run in database.runs()? {
        let started = SystemTime::try_from(run.started.parse::<Timestamp>()?)?;
        if !is_old(started) {
            continue;
        }
        let lock = (database.status_counts(run.id)?.missing > 0)
            .then(|| lock_run(&database, run.id))
            .transpose();
        let Ok(_lock) = lock.inspect_err(|error| note(format!("{error:#}, and was left as it is")))
        else {
            continue;
        };
        runs += 1;
        rows += database.write(|writer| writer.delete_samples(run.id))?;
        logs += usize::from(remove_logs(&shared.logs_of(&run)?)?);
        let builds = Settings::of_run(&database, run.id)?.and_then(|settings| settings.builds);
        let own = shared.log_folder("")?;
        builds
            .filter(|folder| folder.parent() == Some(&own))
            .map(|folder| remove_logs(&folder))
            .transpose()?;
    }
    // A scheduler writes a job's output before the job has a run.
    for entry in fs::read_dir(shared.log_folder("")?).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_log =
            name.ends_with(".log") && (name.starts_with("slurm-") || name.starts_with("pbs-"));
        if (is_log || name.ends_with(".OU")) && is_old(entry.metadata()?.modified()?) {
            remove_logs(&entry.path())?;
        }
    }
    if rows > 0
        && let Err(error) = database.shrink()
    {
        note(format!(
            "warning: the file keeps its size, and new rows will use the free space: {error:#}"
        ));
    }
    print(format!(
        "Pruned {}: the samples of {}, and {} of logs",
        counted(runs, "run"),
        counted(rows, "row"),
        counted(logs, "folder")
    ))?;
    Ok(Exit::Success)
}
