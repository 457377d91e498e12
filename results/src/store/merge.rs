//! Copies the runs of another database into this one, with their plans, launches and results.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use halobench_dataset::{Acceptance, Dataset, Run};
use halobench_model::Status;

use super::duplicates::Originals;
use super::read::{Scopes, status};
use super::{Database, Writer};
use crate::Record;

/// What a merge added.
#[derive(Clone, Debug, Default)]
pub struct Merged {
    /// The number of each new run in the other database, and in this one.
    pub new_runs: Vec<(i64, i64)>,
    pub new_rows: u64,
}

impl Database {
    /// Adds what this database lacks of `theirs`, which are runs of `other`. Runs are identified by their
    /// `uid`, so merging the same database twice adds nothing.
    pub fn merge(&mut self, other: &Self, theirs: &[Rc<Run>]) -> Result<Merged> {
        let mut merged = Merged::default();
        let uids: HashSet<&str> = theirs.iter().map(|run| run.uid.as_str()).collect();
        // Runs that are separate in `other` must stay separate here, even if their rows look like
        // duplicates.
        let mut originals = Originals::of(&self.connection, |_, uid| uids.contains(uid))?;
        // Each run gets its own transaction, so that a long merge does not lock out running
        // benchmarks.
        for run in theirs {
            self.write(|writer| {
                let copy = other.copy_run(run, writer, &mut merged)?;
                if let Some(original) = writer.join_duplicate(copy, &mut originals)? {
                    merged.new_runs.pop();
                    merged.new_rows -= original.duplicate_rows;
                }
                Ok(())
            })?;
        }
        Ok(merged)
    }

    /// Copies `run` from this database to the writer's, and returns its id there.
    fn copy_run(&self, run: &Run, writer: &mut Writer, merged: &mut Merged) -> Result<i64> {
        // A read transaction gives a consistent snapshot, even if a benchmark is still writing to
        // this database.
        let _snapshot = rusqlite::Transaction::new_unchecked(
            &self.connection,
            rusqlite::TransactionBehavior::Deferred,
        )?;
        let (target, is_new) = writer.run(&Run { id: 0, ..run.clone() })?;
        merged.new_runs.extend(is_new.then_some((run.id, target)));
        if let Some(plan) = self.plan(run.id)? {
            writer.plan(target, &plan)?;
        }
        run.adaptive.iter().try_for_each(|adaptive| writer.adaptive(target, adaptive))?;
        for acceptance in self.acceptances()?.iter().filter(|acceptance| acceptance.run == run.id) {
            let case = |((id, mpi), &trouble): (&(i64, String), _)| {
                Ok(((writer.case_id(&*self.case(*id)?)?, mpi.clone()), trouble))
            };
            let points = acceptance.points.iter().map(case).collect::<Result<_>>()?;
            writer.accept(&Acceptance { run: target, points, ..acceptance.clone() })?;
        }
        let mut launches = HashMap::new();
        for (id, launch) in self.launches(run.id)? {
            let copy = writer.launch(target, &launch, &self.launch_facts(id)?)?;
            writer.launch_hosts(copy, &self.launch_hosts(id)?)?;
            launches.insert(id, copy);
        }

        let mut metrics = self.metrics(run.id, Scopes::All)?;
        let sql = "SELECT * FROM outcomes LEFT JOIN outcome_samples ON result = id WHERE run = ? ORDER BY id";
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query([run.id])?;
        while let Some(row) = rows.next()? {
            let samples: Option<String> = row.get("times_us")?;
            let planned: Option<i64> = row.get("planned_case")?;
            let case = |id: i64| self.case(id).map(Rc::unwrap_or_clone);
            let launch: Option<i64> = row.get("launch")?;
            let record = Record {
                case: case(row.get("case_id")?)?,
                planned_case: planned.map(case).transpose()?,
                launch: launch.and_then(|id| launches.get(&id).copied()),
                status: status(row.get_ref("status")?.as_str()?)?,
                measurements: metrics.remove(&row.get("id")?).unwrap_or_default(),
                samples_us: serde_json::from_str(samples.as_deref().unwrap_or("[]"))?,
                ..Record::from_cells(row)?
            };
            merged.new_rows += u64::from(writer.record(target, &record, false)?);
            if record.status == Status::Wrong {
                let result = writer.result_of(target, &record)?;
                for mut retry in self.retries(row.get("id")?)? {
                    retry.launch = retry.launch.and_then(|id| launches.get(&id).copied());
                    writer.retry(result, &retry)?;
                }
            }
        }
        Ok(target)
    }
}
