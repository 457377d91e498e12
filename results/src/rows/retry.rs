//! The other attempts at a case, MPI build and repeat whose row is `wrong`. Intermittent data
//! corruption must stay on record, so a later success is stored beside that row and never replaces
//! it.

use anyhow::Result;

use super::{Disturbed, Record};

/// One such attempt, as it is stored in the `outcome_retries` table.
pub struct Retry {
    pub launch: Option<i64>,
    pub status: String,
    pub reason: Option<String>,
    pub time_us: Option<f64>,
    pub disturbed: Disturbed,
    /// The measurements as JSON text. `samples` is JSON text too.
    pub metrics: String,
    pub samples: String,
}

impl Retry {
    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self {
            launch: record.launch,
            status: record.status.name().into(),
            reason: record.reason.clone(),
            time_us: record.time_us,
            disturbed: record.disturbed.clone(),
            metrics: serde_json::to_string(&record.measurements)?,
            samples: serde_json::to_string(&record.samples_us)?,
        })
    }

    pub fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let (launch, status, reason, time_us, disturbed, metrics, samples) = row.try_into()?;
        Ok(Self { launch, status, reason, time_us, disturbed, metrics, samples })
    }
}
