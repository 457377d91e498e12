//! Write transactions, and the storing of runs, plans, cases and launches. Each call of
//! [`Database::write`] is one transaction. Outcomes are stored in `outcomes.rs`.
//!
//! Free text is masked here, on its way in, so nothing that is read back holds a secret.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use halobench_dataset::{Adaptive, HostRanges, Launch, Plan, Run};
use halobench_model::{Disturbance, Parameters};
use rusqlite::{OptionalExtension, Transaction, params};

use super::Database;
use super::cases::{insert_case, read_cases};
use super::claim::Claim;
use super::read::FAULT;
use crate::secrets::{mask, masked_fact, masked_settings};

/// An open write transaction, which [`Database::write`] passes to its closure.
pub struct Writer<'a> {
    pub(super) transaction: Transaction<'a>,
    pub(super) case_ids: &'a mut HashMap<Parameters, i64>,
    /// Whether this transaction has already updated `case_ids` with the cases that other processes
    /// stored before it began.
    refreshed: bool,
    /// The runs that this transaction added.
    pub(super) new_runs: HashSet<i64>,
}

impl Database {
    /// Runs `work` in one transaction, so that either all of its writes are stored or none are.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let path = self.path().display().to_string();
        let attempt = || {
            self.claim.iter_mut().try_for_each(Claim::renew)?;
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
    pub(super) fn case_id(&mut self, keys: &Parameters) -> Result<i64> {
        if !self.case_ids.contains_key(keys) && !std::mem::replace(&mut self.refreshed, true) {
            let known = self.case_ids.values().max().copied().unwrap_or(0);
            let newer = read_cases(&self.transaction, "id > ?", known)?;
            self.case_ids.extend(newer.into_iter().map(|(id, keys)| (keys, id)));
        }
        if let Some(&id) = self.case_ids.get(keys) {
            return Ok(id);
        }
        let id = insert_case(&self.transaction, keys)?;
        self.case_ids.insert(keys.clone(), id);
        Ok(id)
    }

    /// Stores `run` unless a run with its `uid` exists, and returns the stored run's id and whether
    /// it is new. A new run keeps `run.id` if that is positive and no run, even a deleted one, has
    /// had it.
    pub fn run(&mut self, run: &Run) -> Result<(i64, bool)> {
        let known =
            self.transaction
                .query_row("SELECT id FROM runs WHERE uid = ?", [&run.uid], |row| row.get(0));
        if let Some(id) = known.optional()? {
            return Ok((id, false));
        }
        self.transaction.execute(
            "INSERT INTO runs (id, uid, label, machine, started, suite, command, version)
             VALUES (iif(?1 > 0 AND ?1 NOT IN (SELECT id FROM runs) AND ?1 NOT IN deleted_runs, ?1,
                         1 + max(coalesce((SELECT max(id) FROM runs), 0), coalesce((SELECT max(id) FROM deleted_runs), 0))),
                 ?, ?, ?, ?, ?, ?, ?)",
            params![run.id, run.uid, run.label, run.machine, run.started, run.suite, run.command.as_deref().map(mask), run.version],
        )?;
        let id = self.transaction.last_insert_rowid();
        self.new_runs.insert(id);
        Ok((id, true))
    }

    /// Whether the database has a run with the same id, machine, start time and label as `run`.
    pub(crate) fn holds(&self, run: &Run) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE (id, machine, started) = (?, ?, ?) AND label IS ?";
        let identity = params![run.id, run.machine, run.started, run.label];
        Ok(self.transaction.prepare_cached(sql)?.exists(identity)?)
    }

    /// Stores the progress of an adaptive run, unless the database has later progress already.
    pub fn adaptive(&mut self, run: i64, adaptive: &Adaptive) -> Result<()> {
        let sql = "UPDATE runs SET adaptive = ?1 WHERE id = ?2
                   AND coalesce(adaptive ->> 'spent_s', 0) <= ?1 ->> 'spent_s'";
        self.transaction.prepare_cached(sql)?.execute((serde_json::to_string(adaptive)?, run))?;
        Ok(())
    }

    pub fn plan(&mut self, run: i64, plan: &Plan) -> Result<()> {
        self.transaction.execute(
            "UPDATE runs SET repeats = ?, suite_text = ?, settings = ?, application_s = ? WHERE id = ?",
            params![plan.repeats, mask(&plan.suite_text), masked_settings(&plan.settings)?, plan.weights.application_s, run],
        )?;
        for (position, mpi) in (0_i64..).zip(&plan.mpis) {
            let sql = "INSERT OR IGNORE INTO planned_mpis VALUES (?, ?, ?)";
            self.transaction.execute(sql, params![run, mpi, position])?;
        }
        for (position, case) in (0_i64..).zip(&plan.cases) {
            let case = self.case_id(&case.parameters())?;
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO planned_cases VALUES (?, ?, ?, ?, ?)")?;
            let call = plan.weights.calls.get(&(position as usize));
            let (weight, call) = call.map(|own| (own.count, own.number)).unzip();
            insert.execute((run, position, case, weight, call))?;
        }
        Ok(())
    }

    pub fn launch(
        &mut self,
        run: i64,
        launch: &Launch,
        launch_provenance: &[(String, String)],
    ) -> Result<i64> {
        let id = self.transaction.query_row(
            "INSERT INTO launches (run, mpi, started, command, log) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET log = log RETURNING id",
            params![run, launch.mpi, launch.started, mask(&launch.command), launch.log],
            |row| row.get(0),
        )?;
        for (name, value) in launch_provenance {
            let mut insert = self
                .transaction
                .prepare_cached("INSERT OR IGNORE INTO launch_facts VALUES (?, ?, ?)")?;
            insert.execute(params![id, name, masked_fact(name, value)])?;
        }
        Ok(id)
    }

    pub fn launch_hosts(&mut self, launch: i64, hosts: &HostRanges) -> Result<()> {
        let mut insert = self
            .transaction
            .prepare_cached("INSERT OR IGNORE INTO launch_hosts VALUES (?, ?, ?)")?;
        for (first_rank, host) in hosts {
            insert.execute((launch, first_rank, host))?;
        }
        Ok(())
    }

    /// Records that a launch failed after its last case, and marks its `ok` rows as disturbed by
    /// `cause`.
    pub fn launch_fault(&mut self, launch: i64, cause: &Disturbance, reason: &str) -> Result<()> {
        self.transaction.execute(
            "INSERT INTO launch_facts VALUES (?, ?, ?)",
            params![launch, FAULT, mask(reason)],
        )?;
        self.transaction.execute(
            "UPDATE outcomes SET disturbed = coalesce(disturbed || '; ', '') || ?2
             WHERE run = (SELECT run FROM launches WHERE id = ?1) AND launch = ?1 AND status = 'ok'",
            params![launch, cause.to_string()],
        )?;
        Ok(())
    }
}
