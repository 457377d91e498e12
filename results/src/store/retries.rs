//! The other attempts at a case, MPI and repeat whose row is `wrong`. Corruption that comes and
//! goes must stay on record, so a later success never takes that row's place.

use anyhow::Result;
use halobench_model::Status;
use rusqlite::params;

use super::read::status;
use super::{Database, Writer};
use crate::Record;

pub(super) struct Retry {
    pub launch: Option<i64>,
    status: String,
    reason: Option<String>,
    time_us: Option<f64>,
    disturbed: Option<String>,
    /// JSON, as are the samples.
    metrics: String,
    samples: String,
}

impl Retry {
    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self {
            launch: record.launch,
            status: record.status.name().into(),
            reason: record.reason.clone(),
            time_us: record.time_us,
            disturbed: record.disturbed.clone(),
            metrics: serde_json::to_string(&record.metrics)?,
            samples: serde_json::to_string(&record.samples_us)?,
        })
    }

    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let (launch, status, reason, time_us, disturbed, metrics, samples) = row.try_into()?;
        Ok(Self { launch, status, reason, time_us, disturbed, metrics, samples })
    }
}

impl Database {
    pub(super) fn retries(&self, result: i64) -> Result<Vec<Retry>> {
        let sql = "SELECT launch, status, reason, time_us, disturbed, metrics, times_us
                   FROM outcome_retries WHERE result = ? ORDER BY attempt";
        self.list(sql, result, Retry::read)
    }

    pub(super) fn retry_statuses(&self, result: i64) -> Result<Vec<Status>> {
        self.retries(result)?.iter().map(|retry| status(&retry.status)).collect()
    }
}

impl Writer<'_> {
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

    /// A stored row, as a retry of the `wrong` row that is about to take its place.
    pub(super) fn as_retry(&self, result: i64) -> Result<Retry> {
        let sql = "SELECT launch, status, reason, time_us, disturbed,
                       (SELECT json_group_array(json_object('name', name, 'value', value, 'unit', unit))
                        FROM outcome_metrics WHERE result = id),
                       coalesce((SELECT times_us FROM outcome_samples WHERE result = id), '[]')
                   FROM outcomes WHERE id = ?";
        Ok(self.transaction.query_row(sql, [result], Retry::read)?)
    }
}
