//! `prune`: removes the samples and the logs of old runs, and keeps their rows.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use halobench_dataset::Dataset;
use halobench_model::{InvalidInput, invalid};
use halobench_report::counted;
use jiff::Timestamp;

use super::Shared;
use super::removal::{DryRun, OwnLogs, PlannedRemoval};
use crate::execute::Lock;
use crate::exit::Exit;
use crate::output::{note, print_lines};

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
    #[command(flatten)]
    options: DryRun,
}

pub fn prune(shared: &Shared, args: &PruneArgs) -> Result<Exit> {
    let removal = PlannedRemoval::begin(shared, &args.options)?;
    let (database, is_dry) = (&removal.database, args.options.dry_run);
    let (mut runs, mut logs, mut lines, mut rows) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for run in database.runs()? {
        let started = SystemTime::try_from(run.started.parse::<Timestamp>()?)?;
        if !started.elapsed().is_ok_and(|age| age > args.older_than) {
            continue;
        }
        if let Err(error) = Lock::ensure_not_measured(database.path(), run.id) {
            note(format!("{error:#}, and is left as it is"));
            continue;
        }
        let (own, sampled) =
            (OwnLogs::of(shared, database, &run)?, database.rows_with_samples(run.id)?);
        if sampled > 0 || !own.paths.is_empty() {
            let count = counted(sampled, "row");
            lines.push(format!("Run {}: the samples of {count}{}", run.id, own.listing()));
            rows += sampled;
            runs.push(run.id);
            logs.push(own);
        }
    }
    lines.push(format!(
        "{} {}: the samples of {}, and the logs of {}",
        if is_dry { "Would prune" } else { "Pruned" },
        counted(runs.len(), "run"),
        counted(rows, "row"),
        counted(logs.iter().filter(|own| !own.paths.is_empty()).count(), "run")
    ));
    match is_dry {
        true => print_lines(lines),
        false => {
            removal.carry_out(&logs, |removal| removal.delete_samples(&runs), || print_lines(lines))
        }
    }
    .map(|()| Exit::Success)
}
