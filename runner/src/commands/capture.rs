//! `capture`: runs a suite's programs under the profiler, and writes a suite that stands for their
//! communication.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::Args;
use halobench_analysis::capture::{Profile, Replay};
use halobench_dataset::{Dataset, Detail, Group};
use halobench_report::capture;
use halobench_results::Database;
use halobench_results::secrets::mask;
use itertools::Itertools;

use super::arguments::SuiteChoice;
use super::run::{new_run, settings, store};
use super::{Printing, Shared, captured_suite};
use crate::execute::{Settings, read_profile, unpack_profiler};
use crate::exit::{Exit, bad_input};
use crate::output::{note, save};
use crate::signals;
use crate::suite::Repeats;

#[derive(Args)]
pub struct CaptureArgs {
    #[command(flatten)]
    choice: SuiteChoice,
    #[command(flatten)]
    printing: Printing,
}

/// A program that prints a table has a group for each of its rows, and they share one launch.
fn profiles(database: &Database, groups: &[Group]) -> Result<Vec<Profile>> {
    let mut profiles = Vec::new();
    for group in groups.iter().unique_by(|group| group.planned_case.as_ref().unwrap_or(&group.case))
    {
        let case = group.planned_case.as_ref().unwrap_or(&group.case).case()?;
        let (name, row) = (case.program.get().unwrap_or_default().to_owned(), &group.rows[0]);
        if !group.is_measured() {
            bail!(
                "{name} was not captured under {}, which --mpi can change: {}: {}",
                group.mpi,
                row.status,
                row.reason.as_deref().unwrap_or_default()
            );
        }
        let launch =
            database.launches(group.run.id)?.into_iter().find(|own| Some(own.0) == row.launch);
        let (log, nodes) =
            (launch.context("a row's launch is missing")?.1.log, row.nodes.unwrap_or(1));
        let profile = read_profile(Path::new(&log), Profile::new(case, nodes as usize));
        profiles.push(profile.with_context(|| format!("{name} was not captured"))?);
    }
    Ok(profiles)
}

pub fn capture(shared: &Shared, CaptureArgs { choice, printing }: &CaptureArgs) -> Result<Exit> {
    let mut site = shared.site()?;
    let mut suite = choice.load(&site, true)?;
    site.complete(&choice.mpis.mpi)?;
    if choice.mpis.mpi.len() > 1 {
        return Err(bad_input(
            "--mpi: a program makes the same calls under every MPI, so name one",
        ));
    }
    site.mpi.truncate(1);
    suite.cases.retain(|case| case.program.get().is_some());
    if suite.cases.is_empty() {
        return Err(bad_input("the suite runs no `program`, so there is nothing to capture"));
    }
    suite.repeats = Repeats::Fixed(1);
    signals::watch()?;

    // Times taken under the profiler stay out of the database that `check` reads.
    let own = Shared { out: shared.out.join("capture"), db: None, ..shared.clone() };
    let (mut database, run) = (own.create()?, new_run(&suite, &site, None));
    let profiler = Some(unpack_profiler(&std::path::absolute(own.out.join("profiler"))?)?);
    let settings = Settings { profiler, ..settings(&suite, site, &choice.suite) };
    let stored = store(&mut database, run, suite, settings, &[])?;
    stored.measure(&mut database, own.logs_of(&stored.run)?, None)?;
    if let Some(signal) = signals::received() {
        return Ok(Exit::Interrupted(signal));
    }

    let profiles = profiles(&database, &database.groups_as_written(&stored.run, Detail::Times)?)?;
    let replay = Replay::of(&profiles);
    printing.print(
        || Ok(capture::sections(&profiles, &replay)),
        || Ok(capture::json(&profiles, &replay)),
    )?;
    if replay.calls.is_empty() {
        bail!("no suite was written, because no message or collective between ranks was captured");
    }
    let path = shared.out.join("captured.yaml");
    let text = captured_suite::text(&stored.run, &stored.plan.mpis[0], &profiles, &replay);
    if std::fs::read(&path).is_ok_and(|earlier| earlier != text.as_bytes()) {
        // The earlier one may have been edited.
        let kept = own.logs_of(&stored.run)?.join("earlier-captured.yaml");
        std::fs::copy(&path, &kept)?;
        note(format!("the earlier {} is kept as {}", path.display(), kept.display()));
    }
    save(&path, mask(&text).as_bytes(), 0o666)?;
    note(format!("wrote {}, which `halobench run` and `halobench tune` take", path.display()));
    Ok(Exit::Success)
}
