//! Storing a run's launches and rows as they arrive, and knowing which rows it still lacks.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use halobench_model::protocol::{Outcome, Provenance};
use halobench_model::{Case, Parameters, Status};
use halobench_results::{Database, Filter, OVERSUBSCRIBED, Record, Run};

use super::diagnosis::{UncleanEnd, lacks_shared_memory, ranks_by_node};
use super::launch::{Outcomes, RunningLaunch};
use super::provenance::{CHECKSUM, LIBRARY};
use crate::guard::read_log;
use crate::schedule::{Repeat, SettledRows};
use crate::site::Oversubscription;

const SMALL_SHARED_MEMORY: &str = "/dev/shm is too small for MPI's shared-memory transport";

/// A launch that is in the database: its ID, and what each of its rows needs to know about it.
pub struct StoredLaunch {
    pub launch: i64,
    pub reported: Option<Provenance>,
    pub oversubscribed: bool,
    pub lacks_shared_memory: bool,
}

/// Writes a run's launches and rows to the database, and tracks which rows are settled.
pub struct Recorder<'a> {
    database: &'a mut Database,
    run: i64,
    cases: &'a [Case],
    mpis: Vec<&'a str>,
    pub settled: SettledRows,
}

impl<'a> Recorder<'a> {
    /// Reads which rows the run already has. With `retry_failed`, a row counts as settled only if
    /// it is `ok` or its case cannot run on any machine.
    pub fn new(
        database: &'a mut Database,
        run: &Rc<Run>,
        cases: &'a [Case],
        mpis: Vec<&'a str>,
        retry_failed: bool,
    ) -> Result<Self> {
        let indices: HashMap<Parameters, usize> =
            cases.iter().map(Case::parameters).zip(0..).collect();
        let mut settled = SettledRows::new();
        for group in database.groups(run, &Filter::default())? {
            let mpi = mpis.iter().position(|&name| name == group.mpi);
            let Some((&case, mpi)) = indices.get(&*group.case).zip(mpi) else { continue };
            let retried = retry_failed && cases[case].why_invalid().is_none();
            let kept = group.rows.iter().filter(|row| row.status == Status::Ok || !retried);
            settled.extend(kept.map(|row| (case, Repeat { mpi, number: row.repeat as u32 })));
        }
        Ok(Self { database, run: run.id, cases, mpis, settled })
    }

    /// The version and checksum of the library that measured this run's rows for `mpi`, if any.
    pub fn library_of(&self, mpi: &str) -> Result<Option<[String; 2]>> {
        let Some(launch) = self.database.any_ok_launch(self.run, mpi)? else {
            return Ok(None);
        };
        let [version, checksum] =
            [LIBRARY, CHECKSUM].map(|name| self.database.provenance_entry(launch, name));
        Ok(Some([version?, checksum?].map(Option::unwrap_or_default)))
    }

    pub fn launch_count(&self) -> Result<usize> {
        Ok(self.database.launches(self.run)?.len())
    }

    pub fn store_launch(
        &mut self,
        running: &RunningLaunch,
        provenance: &[(String, String)],
    ) -> Result<StoredLaunch> {
        let log = read_log(running.launch.log.as_ref());
        Ok(StoredLaunch {
            launch: self
                .database
                .write(|writer| writer.launch(self.run, &running.launch, provenance))?,
            reported: running.reported.clone(),
            oversubscribed: running.request.oversubscription == Oversubscription::Yes,
            lacks_shared_memory: running
                .reported
                .as_ref()
                .is_some_and(|reported| lacks_shared_memory(reported, &log)),
        })
    }

    pub fn store_unclean_end(&mut self, source: &StoredLaunch, end: &UncleanEnd) -> Result<()> {
        self.database.write(|writer| writer.launch_fault(source.launch, end.cause, &end.reason))
    }

    pub fn store_outcomes(
        &mut self,
        repeat: Repeat,
        source: Option<&StoredLaunch>,
        outcomes: Outcomes,
    ) -> Result<()> {
        self.settled.extend(outcomes.iter().map(|&(case, _)| (case, repeat)));
        self.database.write(|writer| {
            outcomes.into_iter().try_for_each(|(case, outcome)| {
                let record =
                    Record::of(&self.cases[case], self.mpis[repeat.mpi], repeat.number.into());
                writer.record(self.run, &completed(record, source, outcome), true).map(drop)
            })
        })
    }
}

/// Fills in `record` from the outcome of its case and from the launch that produced it, if any.
fn completed(mut record: Record, source: Option<&StoredLaunch>, outcome: Outcome) -> Record {
    record.launch = source.map(|source| source.launch);
    if let Some(StoredLaunch { reported: Some(reported), oversubscribed, .. }) = source {
        record.mpi_version = Some(reported.library.version.clone());
        record.threads_granted = Some(reported.threads_granted.to_string());
        let by_spawning = matches!(&outcome, Outcome::Measured(found) if found.oversubscribed);
        record.oversubscribed = Some(
            *oversubscribed || by_spawning || reported.ranks.iter().any(|rank| rank.oversubscribed),
        );
        record.nodes =
            matches!(outcome, Outcome::Measured(_)).then(|| ranks_by_node(reported).len() as i64);
    }
    match outcome {
        Outcome::Measured(mut measured) => {
            let of_launch = [
                (record.oversubscribed == Some(true), OVERSUBSCRIBED),
                (source.is_some_and(|source| source.lacks_shared_memory), SMALL_SHARED_MEMORY),
            ];
            let causes =
                of_launch.into_iter().filter(|cause| cause.0).map(|cause| cause.1.to_owned());
            measured.disturbances.splice(..0, causes);
            record.measured(measured)
        }
        Outcome::Failed(failure) => record.failed(failure),
    }
}
