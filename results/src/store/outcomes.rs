//! Stores the outcome of a case, and decides what happens when the run already has an outcome for
//! the same case, MPI build and repeat.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use halobench_model::{Better, Measurement, Scope, Status};
use rusqlite::{OptionalExtension, params, params_from_iter};

use super::Writer;
use super::read::status;
use crate::Record;
use crate::rows::Retry;
use crate::secrets::mask;

/// The id, status and time of a stored row.
type Stored = (i64, String, Option<f64>);

/// A spreadsheet keeps only about ten digits of an exported time.
fn is_same_time(stored: Option<f64>, new: Option<f64>) -> bool {
    stored.zip(new).map_or(stored == new, |(stored, new)| (stored - new).abs() <= 1e-8 * stored)
}

impl Writer<'_> {
    fn stored(&self, run: i64, case: i64, record: &Record) -> Result<Option<Stored>> {
        let sql = "SELECT id, status, time_us FROM outcomes WHERE run = ? AND case_id = ? AND mpi = ? AND repeat = ?";
        let key = params![run, case, record.mpi, record.repeat];
        Ok(self.transaction.prepare_cached(sql)?.query_row(key, |row| row.try_into()).optional()?)
    }

    /// The id of the row that holds `record`, which must already be stored.
    pub(super) fn result_of(&mut self, run: i64, record: &Record) -> Result<i64> {
        let case = self.case_id(&record.case)?;
        Ok(self.stored(run, case, record)?.context("a row that was stored is missing")?.0)
    }

    /// Stores `record` unless the run already has it, and returns whether anything new was stored.
    /// `retrying` marks a fresh attempt by the runner, as opposed to a copy from an import or a
    /// merge.
    ///
    /// A stored `wrong` row is never replaced, and other attempts are kept as its retries. A stored
    /// `ok` row is replaced only by a `wrong` one, and becomes its retry; a second `ok` with a
    /// different time is an error. Any other stored row is replaced by an `ok` or `wrong` one, or
    /// by any outcome if `retrying` is set.
    pub fn record(&mut self, run: i64, record: &Record, retrying: bool) -> Result<bool> {
        let masked = match record.reason.as_deref().map(mask) {
            Some(Cow::Owned(reason)) => Some(Record { reason: Some(reason), ..record.clone() }),
            _ => None,
        };
        let record = masked.as_ref().unwrap_or(record);
        let case = self.case_id(&record.case)?;
        if let Some(planned) = &record.planned_case {
            // A launch of the program that failed left one row for the planned case itself. The
            // table of a later launch takes its place.
            let planned = self.case_id(planned)?;
            let sql = "DELETE FROM outcomes WHERE run = ? AND case_id = ? AND mpi = ? AND repeat = ? AND status NOT IN ('ok', 'wrong')";
            if planned != case {
                let place = params![run, planned, record.mpi, record.repeat];
                self.transaction.prepare_cached(sql)?.execute(place)?;
            }
        }
        let Some((id, status, time_us)) = self.stored(run, case, record)? else {
            return self.insert(run, case, record).map(|()| true);
        };
        match (self::status(&status)?, record.status) {
            (Status::Wrong, Status::Wrong) if !retrying => Ok(false),
            (Status::Wrong, _) => self.retry(id, &Retry::of(record)?),
            (Status::Ok, Status::Wrong) => {
                let earlier = self.as_retry(id)?;
                self.replace(id, run, case, record)?;
                self.retry(id, &earlier).map(|_| true)
            }
            (Status::Ok, Status::Ok) if !is_same_time(time_us, record.time_us) => bail!(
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

    /// The id of the record's planned case, which [`Self::record`] has looked up or stored.
    fn planned_case(&self, record: &Record) -> Option<i64> {
        record.planned_case.as_ref().map(|planned| self.case_ids[planned])
    }

    fn replace(&self, id: i64, run: i64, case: i64, record: &Record) -> Result<()> {
        self.transaction.execute("DELETE FROM outcomes WHERE id = ?", [id])?;
        self.insert(run, case, &Record { id: Some(id), ..record.clone() })
    }

    /// Adds the launch, metrics and samples of `record` to a stored row. The row lacks some of them
    /// if it was imported from an export.
    fn complete(&self, id: i64, record: &Record) -> Result<()> {
        if record.launch.is_some() {
            let sql = "UPDATE outcomes SET launch = coalesce(launch, ?), disturbed = coalesce(?, disturbed), planned_case = ? WHERE id = ?";
            let values = (record.launch, &record.disturbed, self.planned_case(record), id);
            self.transaction.prepare_cached(sql)?.execute(values)?;
        }
        self.insert_details(id, record)
    }

    fn insert(&self, run: i64, case: i64, new: &Record) -> Result<()> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            let (names, marks) = (Record::COLUMNS.join(", "), ", ?".repeat(Record::COLUMNS.len()));
            format!("INSERT INTO outcomes (id, run, case_id, planned_case, status, {names})
                     VALUES ((SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM outcomes WHERE id = ?1)), ?, ?, ?, ?{marks})")
        });
        let identity = params![new.id, run, case, self.planned_case(new), new.status.name()];
        let cells = identity.iter().copied().chain(new.cells());
        let id = self.transaction.prepare_cached(&SQL)?.insert(params_from_iter(cells))?;
        self.insert_details(id, new)
    }

    fn insert_details(&self, id: i64, new: &Record) -> Result<()> {
        for Measurement { metric, value, unit, better, scope } in &new.measurements {
            let [rank, peer]: [i64; 2] = match *scope {
                Scope::World => [-1, -1],
                Scope::Rank(rank) => [rank.into(), -1],
                Scope::Pair(rank, peer) => [rank.into(), peer.into()],
            };
            let (sql, higher) = (
                "INSERT OR IGNORE INTO outcome_metrics (result, name, value, unit, higher_is_better, rank, peer) VALUES (?, ?, ?, ?, ?, ?, ?)",
                better.map(|better| better == Better::Higher),
            );
            if value.is_finite() {
                self.transaction
                    .prepare_cached(sql)?
                    .execute(params![id, metric, value, unit, higher, rank, peer])?;
            }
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

    /// Adds `retry` to the row `result` unless it is there already, and says whether it did.
    pub(super) fn retry(&self, result: i64, retry: &Retry) -> Result<bool> {
        let Retry { launch, status, reason, time_us, disturbed, metrics, samples } = retry;
        let sql = "WITH earlier AS (SELECT * FROM outcome_retries WHERE result = ?1)
                   INSERT INTO outcome_retries
                   SELECT ?1, (SELECT count(*) + 2 FROM earlier), ?2, ?3, ?4, ?5, ?6, ?7, ?8
                   WHERE NOT EXISTS (SELECT 1 FROM earlier
                       WHERE (status, reason, time_us) IS (?3, ?4, ?5) AND coalesce(launch = ?2, 1))";
        let values = params![result, launch, status, reason, time_us, disturbed, metrics, samples];
        Ok(self.transaction.execute(sql, values)? > 0)
    }

    /// Reads a stored row as a [`Retry`], so that it can be kept with the `wrong` row that is about
    /// to replace it.
    pub(super) fn as_retry(&self, result: i64) -> Result<Retry> {
        let sql = "SELECT launch, status, reason, time_us, disturbed,
                       (SELECT json_group_array(json_object('metric', name, 'value', value, 'unit', unit,
                            'better', CASE higher_is_better WHEN 1 THEN 'Higher' WHEN 0 THEN 'Lower' END,
                            'scope', json(CASE WHEN rank < 0 THEN json_quote('World') WHEN peer < 0 THEN json_object('Rank', rank)
                                               ELSE json_object('Pair', json_array(rank, peer)) END)))
                        FROM outcome_metrics WHERE result = id),
                       coalesce((SELECT times_us FROM outcome_samples WHERE result = id), '[]')
                   FROM outcomes WHERE id = ?";
        Ok(self.transaction.query_row(sql, [result], Retry::read)?)
    }
}
