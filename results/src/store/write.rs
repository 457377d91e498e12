//! Storing plans, launches and outcomes. Each call of [`Database::write`] is one transaction.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use halobench_model::{Case, Key, Status, Value};
use rusqlite::{OptionalExtension, Transaction, params, params_from_iter};

use super::retries::Retry;
use super::{Database, FAULT, case_columns, to_sql};
use crate::matching::compatible_pages;
use crate::{CaseKeys, Launch, Record, Run};

/// All that a run sets out to measure, and what `resume` needs to go on with it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub cases: Vec<Case>,
    pub mpis: Vec<String>,
    pub repeats: u32,
    pub suite_text: String,
    /// The runner's own JSON.
    pub settings: String,
}

pub struct Writer<'a> {
    pub(super) transaction: Transaction<'a>,
    case_ids: &'a mut HashMap<CaseKeys, i64>,
    /// Whether `case_ids` holds the cases that others had stored when this transaction began.
    refreshed: bool,
    /// The runs that this transaction added.
    pub(super) new_runs: HashSet<i64>,
}

/// The number, status and time of a stored row.
type Stored = (i64, String, Option<f64>);

impl Database {
    /// Stores all that `work` writes, or nothing of it.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let path = self.path().display().to_string();
        let attempt = || {
            let transaction = self.connection.transaction()?;
            let mut writer = Writer {
                transaction,
                case_ids: &mut self.case_ids,
                refreshed: false,
                new_runs: HashSet::new(),
            };
            let value = work(&mut writer)?;
            writer.transaction.commit()?;
            anyhow::Ok(value)
        };
        attempt().map_err(|error| {
            self.case_ids.clear();
            match error.is::<rusqlite::Error>() {
                true => error.context(format!(
                    "cannot write to {path}; all that was stored before is intact"
                )),
                false => error,
            }
        })
    }
}

impl Writer<'_> {
    fn case_id(&mut self, keys: &CaseKeys) -> Result<i64> {
        if !self.case_ids.contains_key(keys) && !std::mem::replace(&mut self.refreshed, true) {
            let known = self.case_ids.values().max().copied().unwrap_or(0);
            let newer = super::read::cases(&self.transaction, "id > ?", known)?;
            self.case_ids.extend(newer.into_iter().map(|(id, keys)| (keys, id)));
        }
        if let Some(&id) = self.case_ids.get(keys) {
            return Ok(id);
        }
        let marks = vec!["?"; keys.columns().count()].join(", ");
        let sql = format!("INSERT INTO cases ({}) VALUES ({marks})", case_columns());
        let id = self
            .transaction
            .prepare_cached(&sql)?
            .insert(params_from_iter(keys.columns().map(to_sql)))?;
        self.case_ids.insert(keys.clone(), id);
        Ok(id)
    }

    /// The number of the run with this `uid`, and whether it is new. A new one keeps its `id` if
    /// that is positive and no run has ever had it.
    pub fn run(&mut self, run: &Run) -> Result<(i64, bool)> {
        let known =
            self.transaction
                .query_row("SELECT id FROM runs WHERE uid = ?", [&run.uid], |row| row.get(0));
        if let Some(id) = known.optional()? {
            return Ok((id, false));
        }
        self.transaction.execute(
            "WITH used AS (SELECT id FROM runs UNION ALL SELECT id FROM deleted_runs)
             INSERT INTO runs (id, uid, label, machine, started, suite, command, version)
             VALUES (iif(?1 > 0 AND ?1 NOT IN used, ?1, (SELECT coalesce(max(id), 0) + 1 FROM used)),
                 ?, ?, ?, ?, ?, ?, ?)",
            params![run.id, run.uid, run.label, run.machine, run.started, run.suite, run.command, run.version],
        )?;
        let id = self.transaction.last_insert_rowid();
        self.new_runs.insert(id);
        Ok((id, true))
    }

    /// Whether the run with this one's number also has its machine, time and label.
    pub(crate) fn holds(&self, run: &Run) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE (id, machine, started) = (?, ?, ?) AND label IS ?";
        Ok(self.transaction.prepare_cached(sql)?.exists(params![
            run.id,
            run.machine,
            run.started,
            run.label
        ])?)
    }

    pub fn plan(&mut self, run: i64, plan: &Plan) -> Result<()> {
        self.transaction.execute(
            "UPDATE runs SET repeats = ?, suite_text = ?, settings = ? WHERE id = ?",
            params![plan.repeats, plan.suite_text, plan.settings, run],
        )?;
        for mpi in &plan.mpis {
            self.transaction
                .execute("INSERT OR IGNORE INTO planned_mpis VALUES (?, ?)", params![run, mpi])?;
        }
        for (position, case) in (0_i64..).zip(&plan.cases) {
            let case = self.case_id(&CaseKeys::of(case))?;
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO planned_cases VALUES (?, ?, ?)")?;
            insert.execute([run, position, case])?;
        }
        Ok(())
    }

    pub fn launch(&mut self, run: i64, launch: &Launch, facts: &[(String, String)]) -> Result<i64> {
        let id = self.transaction.query_row(
            "INSERT INTO launches (run, mpi, started, command, log) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET log = log RETURNING id",
            params![run, launch.mpi, launch.started, launch.command, launch.log],
            |row| row.get(0),
        )?;
        for (name, value) in facts {
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO launch_facts VALUES (?, ?, ?)")?;
            insert.execute(params![id, name, value])?;
        }
        Ok(id)
    }

    /// Records that a launch failed after its last case, and marks the times that it gave.
    pub fn launch_fault(&mut self, launch: i64, cause: &str, reason: &str) -> Result<()> {
        self.transaction
            .execute("INSERT INTO launch_facts VALUES (?, ?, ?)", params![launch, FAULT, reason])?;
        self.transaction.execute(
            "UPDATE outcomes SET disturbed = coalesce(disturbed || '; ', '') || ?2
             WHERE run = (SELECT run FROM launches WHERE id = ?1) AND launch = ?1 AND status = 'ok'",
            params![launch, cause],
        )?;
        Ok(())
    }

    fn stored(&self, run: i64, case: i64, record: &Record) -> Result<Option<Stored>> {
        let sql = "SELECT id, status, time_us FROM outcomes WHERE run = ? AND case_id = ? AND mpi = ? AND repeat = ?";
        let key = params![run, case, record.mpi, record.repeat];
        Ok(self.transaction.prepare_cached(sql)?.query_row(key, |row| row.try_into()).optional()?)
    }

    /// The number of the row that holds `record`, which has been stored.
    pub(super) fn result_of(&mut self, run: i64, record: &Record) -> Result<i64> {
        let case = self.case_id(&record.case)?;
        let stored = self.stored(run, case, record)?;
        let stored = stored
            .map_or_else(|| self.stored_on_other_pages(run, case, record), |row| Ok(Some(row)))?;
        Ok(stored.context("a row that was stored is missing")?.0)
    }

    /// The same row, where only one of the two copies knows its pages. An export from format 1 has
    /// none, though the migration gave them to the rows that it was made from.
    fn stored_on_other_pages(
        &self,
        run: i64,
        case: i64,
        record: &Record,
    ) -> Result<Option<Stored>> {
        let pages = record.case.get(Key::Pages);
        for other in compatible_pages(pages).filter(|other| other != pages) {
            let is_unknown = other == Value::Null;
            let Some(&other) = self.case_ids.get(&record.case.on_pages(other)) else { continue };
            let same = |row: &Stored| row.1 == record.status.name() && row.2 == record.time_us;
            if let Some(row) = self.stored(run, other, record)?.filter(same) {
                if is_unknown {
                    self.transaction
                        .execute("UPDATE outcomes SET case_id = ? WHERE id = ?", [case, row.0])?;
                }
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Stores `record` unless the run has it already, and says whether it did. A `wrong` row stays
    /// for good, with other attempts kept as its retries. Another failure is replaced by a
    /// measurement, or with `retrying` by any new outcome.
    pub fn record(&mut self, run: i64, record: &Record, retrying: bool) -> Result<bool> {
        let case = self.case_id(&record.case)?;
        let mut stored = self.stored(run, case, record)?;
        if stored.is_none() && !retrying && !self.new_runs.contains(&run) {
            stored = self.stored_on_other_pages(run, case, record)?;
        }
        let Some((id, status, time_us)) = stored else {
            return self.insert(run, case, record).map(|()| true);
        };
        match (super::read::status(&status)?, record.status) {
            (Status::Wrong, Status::Wrong) if !retrying => Ok(false),
            (Status::Wrong, _) => self.retry(id, &Retry::of(record)?),
            (Status::Ok, Status::Wrong) => {
                let earlier = self.as_retry(id)?;
                self.replace(id, run, case, record)?;
                self.retry(id, &earlier).map(|_| true)
            }
            (Status::Ok, Status::Ok) if time_us != record.time_us => bail!(
                "run {run} already has another time for repeat {} of this case under {}; \
                 give each measurement a `repeat` or a `run` of its own",
                record.repeat,
                record.mpi
            ),
            (Status::Ok, Status::Ok) => self.complete(id, record).map(|()| false),
            (Status::Ok, _) => Ok(false),
            (_, new) if retrying || matches!(new, Status::Ok | Status::Wrong) => {
                self.replace(id, run, case, record).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    fn replace(&self, id: i64, run: i64, case: i64, record: &Record) -> Result<()> {
        self.transaction.execute("DELETE FROM outcomes WHERE id = ?", [id])?;
        self.insert(run, case, &Record { id: Some(id), ..record.clone() })
    }

    /// Adds what a stored row lacks because it came from an export, which has no details.
    fn complete(&self, id: i64, record: &Record) -> Result<()> {
        if record.launch.is_some() {
            let sql = "UPDATE outcomes SET launch = coalesce(launch, ?), disturbed = coalesce(?, disturbed) WHERE id = ?";
            self.transaction.prepare_cached(sql)?.execute(params![
                record.launch,
                record.disturbed,
                id
            ])?;
        }
        self.insert_details(id, record)
    }

    fn insert(&self, run: i64, case: i64, new: &Record) -> Result<()> {
        let mut insert = self.transaction.prepare_cached(
            "INSERT INTO outcomes (id, run, case_id, mpi, repeat, launch, status, reason, mpi_version, chosen,
                 threads_granted, oversubscribed, nodes, iters, warmup, send_bytes, send_bytes_min,
                 remote_faces, self_faces, offnode_faces, time_us, uni_gbps, duplex_gbps, pages_granted, disturbed)
             VALUES ((SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM outcomes WHERE id = ?1)),
                 ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        let id = insert.insert(params![
            new.id,
            run,
            case,
            new.mpi,
            new.repeat,
            new.launch,
            new.status.name(),
            new.reason,
            new.mpi_version,
            new.chosen,
            new.threads_granted,
            new.oversubscribed,
            new.nodes,
            new.iters,
            new.warmup,
            new.send_bytes,
            new.send_bytes_min,
            new.remote_faces,
            new.self_faces,
            new.offnode_faces,
            new.time_us,
            new.uni_gbps,
            new.duplex_gbps,
            new.pages_granted,
            new.disturbed,
        ])?;
        self.insert_details(id, new)
    }

    fn insert_details(&self, id: i64, new: &Record) -> Result<()> {
        for metric in new.metrics.iter().filter(|metric| metric.value.is_finite()) {
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO outcome_metrics VALUES (?, ?, ?, ?)")?;
            insert.execute(params![id, metric.name, metric.value, metric.unit])?;
        }
        if !new.samples_us.is_empty() {
            let samples = serde_json::to_string(&new.samples_us).context("samples are numbers")?;
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO outcome_samples VALUES (?, ?)")?;
            insert.execute(params![id, samples])?;
        }
        Ok(())
    }
}
