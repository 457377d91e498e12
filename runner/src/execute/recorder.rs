//! Storing a run's launches and rows as they arrive, and knowing which rows it still lacks.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use halobench_analysis::{Disagreement, disagreements};
use halobench_dataset::{Adaptive, Dataset, Detail, Group, IGNORED_SETTINGS, LIBRARY, Run};
use halobench_model::protocol::{Failure, Provenance};
use halobench_model::{Case, Disturbance, Key, Status, Variables};
use halobench_results::{Database, Record};
use itertools::Itertools;

use super::Settings;
use super::diagnosis::{UncleanEnd, lacks_shared_memory, ranks_by_node};
use super::launch::{Outcomes, RunningLaunch};
use super::provenance::{CHECKSUM, MISPLACEMENT};
use crate::guard::read_log;
use crate::schedule::{DoneRows, Place, Places, Repeat, StoredResults};
use crate::site::Oversubscription;
use crate::suite::Presentation;

/// A launch that is in the database: its ID, and what each of its rows needs to know about it.
pub struct StoredLaunch {
    pub launch: i64,
    pub reported: Option<Provenance>,
    pub oversubscribed: bool,
    /// What disturbs all of its rows.
    pub disturbances: Vec<Disturbance>,
}

/// Writes a run's launches and rows to the database, and tracks which rows are done.
pub struct Recorder<'a> {
    database: &'a mut Database,
    run: Rc<Run>,
    cases: &'a [Case],
    settings: &'a Settings,
    pub done: DoneRows,
    /// For a case and an MPI build, by their indices, a launch that gave it an `ok` row.
    ok_launches: HashMap<Place, i64>,
    /// When everything had been built. The budget counts from there.
    pub first_launch: Instant,
}

impl StoredResults for Recorder<'_> {
    fn done(&self) -> &DoneRows {
        &self.done
    }

    fn groups(&self) -> Result<Vec<Group>> {
        self.database.groups_where(&self.run, &[], Detail::Times)
    }

    fn seconds_spent(&self) -> f64 {
        self.first_launch.elapsed().as_secs_f64()
    }
}

impl<'a> Recorder<'a> {
    /// Reads which rows the run already has. With `retry_failed`, a row counts as done only if
    /// it is `ok` or its case cannot run on any machine.
    pub fn new(
        database: &'a mut Database,
        run: &Rc<Run>,
        cases: &'a [Case],
        settings: &'a Settings,
        retry_failed: bool,
    ) -> Result<Self> {
        let places = Places::new(cases, settings.mpi_names());
        let (mut done, mut ok_launches) = (DoneRows::new(), HashMap::new());
        for group in database.groups_where(run, &[], Detail::Times)? {
            let Some((case, mpi)) = places.of(&group) else { continue };
            let retried = retry_failed && cases[case].why_invalid().is_none();
            let kept = group.rows.iter().filter(|row| row.status == Status::Ok || !retried);
            done.extend(kept.map(|row| (case, Repeat { mpi, number: row.repeat as u32 })));
            let mut ok = group.rows.iter().filter(|row| row.status == Status::Ok);
            ok_launches.extend(ok.find_map(|row| Some(((case, mpi), row.launch?))));
        }
        Ok(Self {
            database,
            run: Rc::clone(run),
            cases,
            settings,
            done,
            ok_launches,
            first_launch: Instant::now(),
        })
    }

    /// The version and checksum of the library that has measured rows of this run for the MPI build
    /// `mpi` under `variables`, if any has.
    pub fn library_of(&self, mpi: usize, variables: &Variables) -> Result<Option<[String; 2]>> {
        let mut measured = self.ok_launches.keys().filter(|place| place.1 == mpi);
        let Some(&(case, _)) = measured.find(|place| self.cases[place.0].variables() == *variables)
        else {
            return Ok(None);
        };
        let [version, checksum] =
            [LIBRARY, CHECKSUM].map(|name| self.provenance_of(case, mpi, name));
        Ok(Some([version?, checksum?].map(Option::unwrap_or_default)))
    }

    /// The provenance entry `name` of a launch that has given `case` an `ok` row.
    pub fn provenance_of(
        &self,
        case: usize,
        mpi: usize,
        name: &'static str,
    ) -> Result<Option<String>> {
        let launch = self.ok_launches.get(&(case, mpi));
        let fact = launch.map(|&launch| self.database.launch_fact(launch, name)).transpose()?;
        Ok(fact.flatten().map(|value| value.to_string()))
    }

    /// Makes each row `wrong` whose program's answer differs from the baseline's, and returns a line for each.
    pub fn mark_wrong_answers(&mut self) -> Result<Vec<String>> {
        let programs = &self.settings.programs;
        let tolerances = |group: &Group| {
            let patterns = programs
                .get(&group.case.get(Key::Program).to_string())
                .into_iter()
                .flat_map(|own| &own.patterns);
            patterns.filter_map(|own| Some((own.name.as_str(), own.agree?))).collect()
        };
        if programs.values().flat_map(|own| &own.patterns).all(|own| own.agree.is_none()) {
            return Ok(Vec::new());
        }
        let presentation =
            Presentation::of_stored(&self.database.suite_text(self.run.id)?.unwrap_or_default())?;
        let values = || self.cases.iter().flat_map(|case| case.open.iter().cloned());
        let mut baselines = presentation.baselines(&self.settings.mpi_names(), values());
        let raced = self.run.adaptive.iter().flat_map(|own| &own.over).map(|name| Key::any(name));
        let alternatives = raced.chain(presentation.baseline.map(|own| own.0)).collect_vec();
        baselines
            .extend(values().filter(|own| alternatives.contains(&own.0)).unique_by(|own| own.0));
        let (groups, mut lines) =
            (self.database.groups_where(&self.run, &[], Detail::Ranks)?, Vec::new());
        for Disagreement { group, row, metric, tolerance, rank, values: [own, right], reference } in
            disagreements(&groups, &baselines, &alternatives, tolerances)
        {
            let (case, other) = (group.case.case()?, reference.0.case.case()?);
            let setting = if other == case { String::new() } else { format!(" of {other}") };
            let (mpi, repeat) = (&reference.0.mpi, reference.1.repeat);
            let rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
            let reason = format!(
                "the answer {metric}{rank} is {own:?}, but {right:?} in repeat {repeat}{setting} under {mpi}; `agree` allows a share of {tolerance:e}"
            );
            lines.push(format!("{}: wrong: {case}: {reason}", group.mpi));
            let wrong = Record::of(&case, &group.mpi, row.repeat).failed(Failure::wrong(reason));
            let wrong =
                Record { launch: row.launch, mpi_version: group.mpi_version.clone(), ..wrong };
            self.database.write(|writer| writer.record(self.run.id, &wrong, true))?;
        }
        Ok(lines)
    }

    pub fn launch_count(&self) -> Result<usize> {
        Ok(self.database.launches(self.run.id)?.len())
    }

    pub fn store_launch(
        &mut self,
        running: &RunningLaunch,
        provenance: &[(String, String)],
    ) -> Result<StoredLaunch> {
        let log = read_log(running.launch.log.as_ref());
        let ranks = (0..).zip(running.reported.iter().flat_map(|reported| &reported.ranks));
        let hosts = ranks
            .dedup_by(|a, b| a.1.host == b.1.host)
            .map(|(rank, report)| (rank, report.host.clone()))
            .collect();
        let has = |name: &str| provenance.iter().any(|entry| entry.0 == name);
        let is_small = running.reported.iter().any(|reported| lacks_shared_memory(reported, &log));
        let causes = [
            is_small.then_some(Disturbance::SmallSharedMemory),
            has(MISPLACEMENT).then_some(Disturbance::Misplaced),
            has(IGNORED_SETTINGS).then_some(Disturbance::IgnoredSetting),
        ];
        Ok(StoredLaunch {
            launch: self.database.write(|writer| {
                let launch = writer.launch(self.run.id, &running.launch, provenance)?;
                writer.launch_hosts(launch, &hosts).map(|()| launch)
            })?,
            reported: running.reported.clone(),
            oversubscribed: running.request.oversubscription == Oversubscription::Yes,
            disturbances: causes.into_iter().flatten().collect(),
        })
    }

    pub fn store_progress(&mut self, adaptive: &Adaptive) -> Result<()> {
        self.database.write(|writer| writer.adaptive(self.run.id, adaptive))
    }

    pub fn store_unclean_end(&mut self, source: &StoredLaunch, end: &UncleanEnd) -> Result<()> {
        self.database.write(|writer| writer.launch_fault(source.launch, &end.cause, &end.reason))
    }

    pub fn store_outcomes(
        &mut self,
        repeat: Repeat,
        source: Option<&StoredLaunch>,
        outcomes: Outcomes,
    ) -> Result<()> {
        self.done.extend(outcomes.iter().map(|&(case, _)| (case, repeat)));
        let (mpi, _) = self.settings.site.mpi.get_index(repeat.mpi).expect("an MPI of the site");
        self.database.write(|writer| {
            for (case, rows) in outcomes {
                let program =
                    self.cases[case].program.get().map(|name| &self.settings.programs[name]);
                let prints_table = program.is_some_and(|program| program.format.is_some());
                let planned_case = prints_table.then(|| self.cases[case].parameters());
                for row in rows {
                    let (mpi, planned_case) = (mpi.clone(), planned_case.clone());
                    let record = completed(
                        Record { mpi, repeat: repeat.number.into(), planned_case, ..row },
                        source,
                    );
                    writer.record(self.run.id, &record, true)?;
                    let launch = record.launch.filter(|_| record.status == Status::Ok);
                    self.ok_launches.extend(launch.map(|launch| ((case, repeat.mpi), launch)));
                }
            }
            Ok(())
        })
    }
}

/// Adds to `record` what is known of the launch that produced it, if any did.
fn completed(mut record: Record, source: Option<&StoredLaunch>) -> Record {
    record.launch = source.map(|source| source.launch);
    let Some(StoredLaunch { reported: Some(reported), oversubscribed, disturbances, .. }) = source
    else {
        return record;
    };
    record.mpi_version = Some(reported.library.version.clone());
    record.threads_granted = Some(reported.threads_granted.to_string());
    let is_oversubscribed = *oversubscribed
        || record.oversubscribed == Some(true)
        || reported.ranks.iter().any(|rank| rank.oversubscribed);
    record.oversubscribed = Some(is_oversubscribed);
    if record.status == Status::Ok {
        record.nodes.get_or_insert(ranks_by_node(reported).len() as i64);
        let first = is_oversubscribed.then_some(Disturbance::Oversubscribed);
        record.disturbed.0.splice(..0, first.into_iter().chain(disturbances.iter().cloned()));
    }
    record
}
