//! Reads runs, cases, plans, launches and metrics.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use halobench_dataset::{Call, Plan, Run, Weights};
use halobench_model::{Better, Key, KeyValue, Measurement, Parameters, Scope, Status};
use itertools::Itertools;
use rusqlite::OptionalExtension;
use rusqlite::types::FromSqlError;

use super::Database;
use super::cases::read_cases;
use crate::rows::Retry;

/// The name of the provenance entry which records that a launch crashed or hung after its last
/// case.
pub const FAULT: &str = "fault";

/// Which measurements to read. Those of single ranks and of pairs far outnumber the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scopes {
    World,
    All,
}

pub(super) fn status(text: &str) -> Result<Status> {
    Status::parse(text).context("a stored row cannot be read")
}

fn better(higher_is_better: Option<bool>) -> Option<Better> {
    higher_is_better.map(|higher| if higher { Better::Higher } else { Better::Lower })
}

impl Database {
    pub(super) fn list<T>(
        &self,
        sql: &str,
        id: i64,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map([id], read)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn case(&self, id: i64) -> Result<Rc<Parameters>> {
        if let Some(keys) = self.cases.borrow().get(&id) {
            return Ok(Rc::clone(keys));
        }
        let keys = Rc::new(
            read_cases(&self.connection, "id = ?", id)?.pop().context("a row's case is missing")?.1,
        );
        self.cases.borrow_mut().insert(id, Rc::clone(&keys));
        Ok(keys)
    }

    /// The open keys that any stored case has.
    pub fn open_keys(&self) -> Result<Vec<Key>> {
        let sql = "SELECT DISTINCT key FROM cases, json_each(parameters) WHERE cases.id > ?";
        self.list(sql, 0, |row| Ok(Key::any(row.get_ref(0)?.as_str()?)))
    }

    /// Whether some stored case has the open key `key` with exactly this value.
    pub fn has_parameter(&self, key: Key, value: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM cases, json_each(parameters) WHERE key = ? AND value = ?";
        Ok(self.connection.prepare_cached(sql)?.exists([key.name(), value])?)
    }

    pub(super) fn retries(&self, result: i64) -> Result<Vec<Retry>> {
        let sql = "SELECT launch, status, reason, time_us, disturbed, metrics, times_us
                   FROM outcome_retries WHERE result = ? ORDER BY attempt";
        self.list(sql, result, Retry::read)
    }

    /// The run as it is stored now.
    pub fn run(&self, id: i64) -> Result<Rc<Run>> {
        self.read_runs("id = ?", id)?.pop().with_context(|| format!("run {id} has been deleted"))
    }

    pub(super) fn read_runs(&self, condition: &str, id: i64) -> Result<Vec<Rc<Run>>> {
        let columns = "id, uid, label, machine, started, suite, command, version, adaptive";
        self.list(&format!("SELECT {columns} FROM runs WHERE {condition}"), id, |row| {
            let (id, uid, label, machine, started, suite, command, version, adaptive) =
                row.try_into()?;
            let adaptive = Option::<String>::map(adaptive, |json| serde_json::from_str(&json));
            let adaptive = adaptive.transpose().map_err(FromSqlError::other)?;
            Ok(Rc::new(Run { id, uid, label, machine, started, suite, command, version, adaptive }))
        })
    }

    /// The MPI and the reason of each launch that crashed or hung after its last case.
    pub fn launch_faults(&self, run: i64) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT mpi, value FROM launches JOIN launch_facts ON launch = id WHERE run = ? AND name = '{FAULT}' ORDER BY id"
        );
        self.list(&sql, run, |row| row.try_into())
    }

    /// The text of the suite and the runner's settings; an imported run has neither.
    pub fn suite_and_settings(&self, run: i64) -> Result<Option<(String, String)>> {
        let sql = "SELECT suite_text, settings FROM runs WHERE id = ? AND repeats IS NOT NULL";
        Ok(self.connection.query_row(sql, [run], |row| row.try_into()).optional()?)
    }

    pub fn plan(&self, run: i64) -> Result<Option<Plan>> {
        let Some((suite_text, settings)) = self.suite_and_settings(run)? else {
            return Ok(None);
        };
        let sql = "SELECT case_id FROM planned_cases WHERE run = ? ORDER BY position";
        let ids = self.list(sql, run, |row| row.get(0))?;
        let case = |id| self.case(id)?.case().context("a stored case cannot be read");
        let (cases, mpis) = (ids.into_iter().map(case).try_collect()?, self.planned_mpis(run)?);
        let repeats = self.list("SELECT repeats FROM runs WHERE id = ?", run, |row| row.get(0))?[0];
        Ok(Some(Plan { cases, mpis, repeats, weights: self.weights(run)?, suite_text, settings }))
    }

    pub fn weights(&self, run: i64) -> Result<Weights> {
        let sql =
            "SELECT position, call, weight FROM planned_cases WHERE run = ? AND weight NOT NULL";
        let calls = self.list(sql, run, |row| {
            let (position, number, count): (u32, _, _) = row.try_into()?;
            Ok((position as usize, Call { number, count }))
        })?;
        let times =
            self.list("SELECT application_s FROM runs WHERE id = ?", run, |row| row.get(0))?;
        Ok(Weights {
            calls: calls.into_iter().collect(),
            application_s: times.into_iter().next().flatten(),
        })
    }

    pub(super) fn planned_mpis(&self, run: i64) -> Result<Vec<String>> {
        self.list("SELECT mpi FROM planned_mpis WHERE run = ? ORDER BY position", run, |row| {
            row.get(0)
        })
    }

    /// The measurements of a run that have no column of their own, by the id of their row.
    pub(super) fn metrics(
        &self,
        run: i64,
        scopes: Scopes,
    ) -> Result<HashMap<i64, Vec<Measurement>>> {
        let sql = &format!(
            "SELECT result, name, value, unit, higher_is_better, rank, peer
             FROM outcomes JOIN outcome_metrics ON result = id WHERE run = ? {}",
            if scopes == Scopes::World { "AND rank < 0" } else { "" }
        );
        let mut metrics: HashMap<i64, Vec<Measurement>> = HashMap::new();
        for (result, metric, value, unit, higher, rank, peer) in
            self.list(sql, run, |row| row.try_into())?
        {
            let better = better(higher);
            let scope = match [rank, peer].map(|rank: i64| u32::try_from(rank).ok()) {
                [Some(rank), Some(peer)] => Scope::Pair(rank, peer),
                [rank, _] => rank.map_or(Scope::World, Scope::Rank),
            };
            let measurement = Measurement { metric, value, unit, better, scope };
            metrics.entry(result).or_default().push(measurement);
        }
        Ok(metrics)
    }

    /// The name, unit and better direction of each metric that has no column of its own, in `runs`.
    /// The values are meaningless.
    pub fn metric_kinds(&self, runs: &[Rc<Run>]) -> Result<Vec<Measurement>> {
        let sql = "SELECT DISTINCT name, unit, higher_is_better FROM outcomes JOIN outcome_metrics ON result = id WHERE run = ? AND rank < 0";
        let kind = |row: &rusqlite::Row| {
            let (name, unit, higher): (String, String, _) = row.try_into()?;
            Ok(Measurement { better: better(higher), ..Measurement::new(name, 0.0, &unit) })
        };
        runs.iter().map(|run| self.list(sql, run.id, kind)).flatten_ok().collect()
    }
}
