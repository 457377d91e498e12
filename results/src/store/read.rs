//! Reads runs, plans, launches and groups of results. Each query for results covers a single run,
//! so its cost does not grow with the database and no lock is held for long.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result};
use halobench_model::{Better, Key, KeyValue, Measurement, Parameters, Scope, Status, TIME_US};
use itertools::Itertools;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, Value as Sql, ValueRef};
use rusqlite::{OptionalExtension, params_from_iter};

use super::cases::read_cases;
use super::{Database, Filter};
use crate::rows::Retry;
use crate::{Adaptive, Group, Launch, Plan, Row, Run};

/// The name of the provenance entry which records that a launch crashed or hung after its last
/// case.
pub const FAULT: &str = "fault";

/// Which measurements to read. Those of single ranks and of pairs far outnumber the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scopes {
    World,
    All,
}

/// How many rows of a run have each status, and how many are still to come.
#[derive(Clone, Debug, Default)]
pub struct StatusCounts {
    pub counts: BTreeMap<Status, u64>,
    pub missing: u64,
    /// The number of launches that crashed or hung after their last case.
    pub launch_faults: u64,
}

impl StatusCounts {
    pub fn has_failures(&self) -> bool {
        self.count(Status::failed) > 0 || self.launch_faults > 0
    }

    /// Whether the run is finished, measured something, and has no failures.
    pub fn is_success(&self) -> bool {
        self.missing == 0 && !self.has_failures() && self.count(|status| status == Status::Ok) > 0
    }

    pub fn count(&self, wanted: impl Fn(Status) -> bool) -> u64 {
        self.counts.iter().filter(|(status, _)| wanted(**status)).map(|(_, count)| count).sum()
    }
}

pub(super) fn status(text: &str) -> Result<Status> {
    Status::parse(text).context("a stored row cannot be read")
}

fn better(higher_is_better: Option<bool>) -> Option<Better> {
    higher_is_better.map(|higher| if higher { Better::Higher } else { Better::Lower })
}

impl FromSql for Adaptive {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
    }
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

    pub(super) fn retry_statuses(&self, result: i64) -> Result<Vec<Status>> {
        self.retries(result)?.iter().map(|retry| status(&retry.status)).collect()
    }

    /// Every run, the latest last.
    pub fn runs(&self) -> Result<Vec<Rc<Run>>> {
        // The final `Z` is trimmed for sorting. Otherwise `00:00:05Z` would sort after
        // `00:00:05.250000Z`, because `Z` is greater than `.`.
        self.read_runs("id > ? ORDER BY rtrim(started, 'Z'), id", 0)
    }

    /// The run as it is stored now.
    pub fn run(&self, id: i64) -> Result<Rc<Run>> {
        self.read_runs("id = ?", id)?.pop().with_context(|| format!("run {id} has been deleted"))
    }

    fn read_runs(&self, condition: &str, id: i64) -> Result<Vec<Rc<Run>>> {
        let columns = "id, uid, label, machine, started, suite, command, version, adaptive";
        self.list(&format!("SELECT {columns} FROM runs WHERE {condition}"), id, |row| {
            let (id, uid, label, machine, started, suite, command, version, adaptive) =
                row.try_into()?;
            Ok(Rc::new(Run { id, uid, label, machine, started, suite, command, version, adaptive }))
        })
    }

    /// Counts the rows of `run` by status, and the planned rows that it still lacks.
    pub fn status_counts(&self, run: i64) -> Result<StatusCounts> {
        let sql = "SELECT status, count(*) FROM outcomes WHERE run = ? GROUP BY status";
        let mut counts = StatusCounts::default();
        for (name, count) in self.list(sql, run, |row| <(String, i64)>::try_from(row))? {
            counts.counts.insert(status(&name)?, count as u64);
        }
        let sql = "SELECT coalesce(repeats, 0) * (SELECT count(*) FROM planned_cases WHERE run = ?1)
                       * (SELECT count(*) FROM planned_mpis WHERE run = ?1)
                       -- A program's table has many rows where the plan counts one.
                       + (SELECT coalesce(sum(extra), 0) FROM (SELECT count(*) - 1 AS extra FROM outcomes
                          WHERE run = ?1 AND planned_case IS NOT NULL GROUP BY planned_case, mpi, repeat))
                       , adaptive
                   FROM runs WHERE id = ?1";
        let (planned, adaptive): (i64, Option<Adaptive>) =
            self.connection.prepare_cached(sql)?.query_row([run], |row| row.try_into())?;
        let unmeasured = (planned as u64).saturating_sub(counts.count(|_| true));
        counts.missing = adaptive.map_or(unmeasured, |adaptive| adaptive.missing_rows);
        counts.launch_faults = self.launch_faults(run)?.len() as u64;
        Ok(counts)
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
        Ok(Some(Plan {
            cases: ids
                .into_iter()
                .map(|id| self.case(id)?.case().context("a stored case cannot be read"))
                .collect::<Result<_>>()?,
            mpis: self.list("SELECT mpi FROM planned_mpis WHERE run = ?", run, |row| row.get(0))?,
            repeats: self.list("SELECT repeats FROM runs WHERE id = ?", run, |row| row.get(0))?[0],
            suite_text,
            settings,
        }))
    }

    pub fn launches(&self, run: i64) -> Result<Vec<(i64, Launch)>> {
        let sql = "SELECT id, mpi, started, command, log FROM launches WHERE run = ? ORDER BY id";
        self.list(sql, run, |row| {
            let (id, mpi, started, command, log) = row.try_into()?;
            Ok((id, Launch { mpi, started, command, log }))
        })
    }

    pub fn provenance_entry(&self, launch: i64, name: &str) -> Result<Option<String>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT value FROM launch_facts WHERE launch = ? AND name = ?")?;
        Ok(statement.query_row((launch, name), |row| row.get(0)).optional()?)
    }

    pub fn launch_provenance(&self, launch: i64) -> Result<Vec<(String, String)>> {
        self.list("SELECT name, value FROM launch_facts WHERE launch = ?", launch, |row| {
            row.try_into()
        })
    }

    /// Each distinct MPI build, name and value among the provenance entries of a run.
    pub(crate) fn run_provenance(&self, run: i64) -> Result<Vec<(String, String, String)>> {
        let sql = "SELECT mpi, name, value FROM launches JOIN launch_facts ON launch = id WHERE run = ?1
                   UNION SELECT mpi, 'library', mpi_version FROM outcomes WHERE run = ?1 AND mpi_version NOT NULL";
        self.list(sql, run, |row| row.try_into())
    }

    /// The rows of `run` that pass `filter`, grouped by case and MPI build. The groups are sorted
    /// so that the sizes of one curve are in order.
    pub fn groups(&self, run: &Rc<Run>, filter: &Filter) -> Result<Vec<Group>> {
        let mut groups = self.unsorted_groups(run, filter)?;
        groups
            .sort_by(|a, b| a.case.curve_order().cmp(b.case.curve_order()).then(a.mpi.cmp(&b.mpi)));
        Ok(groups)
    }

    pub(crate) fn unsorted_groups(&self, run: &Rc<Run>, filter: &Filter) -> Result<Vec<Group>> {
        let (condition, values) = filter.sql();
        let filtered = match filter.0.is_empty() {
            true => String::new(),
            false => format!("AND +id IN (SELECT id FROM results WHERE run = ?1 AND {condition})"),
        };
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT case_id, mpi, id, repeat, launch, status, reason, time_us, uni_gbps,
                    mpi_version, send_bytes, chosen, oversubscribed, nodes, disturbed, duplex_gbps, planned_case,
                    core_latency_ns, over_ranks
             FROM outcomes WHERE run = ?1 {filtered} ORDER BY case_id, mpi, repeat"
        ))?;
        let mut rows =
            statement.query(params_from_iter([Sql::Integer(run.id)].into_iter().chain(values)))?;
        // The `wrong` rows are read without the filter. Otherwise a filter that hid them would make
        // a case that failed verification look trustworthy.
        let sql = "SELECT case_id, mpi FROM outcomes WHERE run = ? AND status = 'wrong'";
        let wrong =
            HashSet::<(i64, String)>::from_iter(self.list(sql, run.id, |row| row.try_into())?);
        let mut groups: Vec<Group> = Vec::new();
        while let Some(row) = rows.next()? {
            let (case_id, mpi) = (row.get(0)?, row.get_ref(1)?.as_str()?);
            if !groups.last().is_some_and(|last| last.case_id == case_id && last.mpi == mpi) {
                let planned: Option<i64> = row.get(16)?;
                let is_wrong = |case: i64| wrong.contains(&(case, mpi.to_owned()));
                groups.push(Group {
                    run: Rc::clone(run),
                    case_id,
                    case: self.case(case_id)?,
                    planned_case: planned.map(|id| self.case(id)).transpose()?,
                    mpi: mpi.to_owned(),
                    mpi_version: None,
                    send_bytes: row.get(10)?,
                    is_wrong: !wrong.is_empty()
                        && (is_wrong(case_id) || planned.is_some_and(is_wrong)),
                    oversubscribed: false,
                    over_ranks: row.get(18)?,
                    rows: Vec::new(),
                });
            }
            let group = groups.last_mut().expect("pushed above");
            if group.mpi_version.is_none() {
                group.mpi_version = row.get(9)?;
            }
            let (id, status) = (row.get(2)?, status(row.get_ref(5)?.as_str()?)?);
            group.oversubscribed |= row.get::<_, Option<bool>>(12)? == Some(true);
            group.rows.push(Row {
                id,
                repeat: row.get(3)?,
                launch: row.get(4)?,
                status,
                reason: row.get(6)?,
                time_us: row.get(7)?,
                uni_gbps: row.get(8)?,
                duplex_gbps: row.get(15)?,
                chosen: row.get(11)?,
                nodes: row.get(13)?,
                disturbed: row.get(14)?,
                core_latency_ns: row.get(17)?,
                retries: if status == Status::Wrong {
                    self.retry_statuses(id)?
                } else {
                    Vec::new()
                },
                measurements: Vec::new(),
            });
        }
        Ok(groups)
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
            metrics.entry(result).or_default().push(Measurement {
                metric,
                value,
                unit,
                better,
                scope,
            });
        }
        Ok(metrics)
    }

    /// Loads what `groups`, which are all of one run, need in order to give values of `metric`.
    pub(crate) fn load_metric(&self, metric: &str, groups: &mut [Group]) -> Result<()> {
        if metric == TIME_US { Ok(()) } else { self.load_measurements(groups) }
    }

    fn load_measurements(&self, groups: &mut [Group]) -> Result<()> {
        let Some(first) = groups.first() else { return Ok(()) };
        let mut metrics = self.metrics(first.run.id, Scopes::World)?;
        for row in groups.iter_mut().flat_map(|group| &mut group.rows) {
            row.measurements = metrics.remove(&row.id).unwrap_or_default();
        }
        Ok(())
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

    /// The groups of `run` with their values of `metric`, in the order in which the suite or the
    /// imported file has them. `mpis` gives the order of the MPI builds.
    pub fn groups_as_written(
        &self,
        run: &Rc<Run>,
        filter: &Filter,
        metric: &str,
        mpis: &[String],
    ) -> Result<Vec<Group>> {
        let sql = "SELECT case_id, position FROM planned_cases WHERE run = ?";
        let positions = self.list(sql, run.id, |row| <(i64, i64)>::try_from(row))?;
        let positions: HashMap<_, _> = positions
            .into_iter()
            .map(|(id, position)| anyhow::Ok((self.case(id)?, position)))
            .try_collect()?;
        let mut groups = self.unsorted_groups(run, filter)?;
        groups.sort_by_cached_key(|group| {
            let position = positions.get(group.planned_case.as_ref().unwrap_or(&group.case));
            (
                position,
                mpis.iter().position(|mpi| *mpi == group.mpi),
                group.rows.iter().map(|row| row.id).min(),
            )
        });
        self.load_metric(metric, &mut groups).map(|()| groups)
    }

    /// As [`Self::groups_with_metrics`], for several runs in turn.
    pub fn groups_of_runs(&self, runs: &[Rc<Run>], filter: &Filter) -> Result<Vec<Group>> {
        let each = runs.iter().map(|run| self.groups_with_metrics(run, filter));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// As [`Self::groups`], but also loads every row's measurements of all ranks together.
    pub fn groups_with_metrics(&self, run: &Rc<Run>, filter: &Filter) -> Result<Vec<Group>> {
        let mut groups = self.groups(run, filter)?;
        self.load_measurements(&mut groups).map(|()| groups)
    }
}
