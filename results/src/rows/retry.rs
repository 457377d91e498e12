//! The other attempts at a case, MPI and repeat whose row is `wrong`. Corruption that comes and
//! goes must stay on record, so a later success never takes that row's place.

use anyhow::Result;

use super::Record;

pub struct Retry {
    pub launch: Option<i64>,
    pub status: String,
    pub reason: Option<String>,
    pub time_us: Option<f64>,
    pub disturbed: Option<String>,
    /// JSON, as are the samples.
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
