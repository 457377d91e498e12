//! What is written to the database: a run, a launch, and the outcome of one case.

use halobench_model::protocol::{Failure, Measurement, Metric};
use halobench_model::{Case, Status, Traffic, Value};
use jiff::Timestamp;

use crate::{CaseKeys, Column};

/// UTC in ISO 8601, with microseconds if there are any.
pub fn timestamp(time: Timestamp) -> String {
    match time.subsec_microsecond() {
        0 => format!("{time:.0}"),
        _ => format!("{time:.6}"),
    }
}

/// The cause in `disturbed` for ranks that outnumber their cores.
pub const OVERSUBSCRIBED: &str = "oversubscribed";

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: i64,
    /// The same in every database that holds this run.
    pub uid: String,
    pub label: Option<String>,
    pub machine: String,
    pub started: String,
    /// The suite's name, or the imported file's.
    pub suite: String,
    pub command: Option<String>,
    /// The release of halobench that measured it.
    pub version: Option<String>,
}

impl Run {
    pub fn new(machine: &str, started: Timestamp, label: Option<&str>, suite: &str) -> Self {
        let started = timestamp(started);
        Self {
            uid: format!("{machine}|{started}|{}", label.unwrap_or_default()),
            label: label.map(str::to_owned),
            machine: machine.to_owned(),
            started,
            suite: suite.to_owned(),
            ..Self::default()
        }
    }

    /// Null for a column that does not belong to whole runs.
    pub fn value(&self, column: Column) -> Value {
        match column {
            Column::Machine => self.machine.as_str().into(),
            Column::Run => self.id.into(),
            Column::Label => self.label.as_deref().into(),
            Column::Started => self.started.as_str().into(),
            _ => Value::Null,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub mpi: String,
    pub started: String,
    pub command: String,
    pub log: String,
}

/// One row of `results`, with its metrics and samples.
#[derive(Clone, Debug)]
pub struct Record {
    /// The number to give the row, if that is free.
    pub id: Option<i64>,
    pub case: CaseKeys,
    pub mpi: String,
    pub repeat: i64,
    pub launch: Option<i64>,
    pub status: Status,
    pub reason: Option<String>,
    pub mpi_version: Option<String>,
    pub chosen: Option<String>,
    pub threads_granted: Option<String>,
    pub oversubscribed: Option<bool>,
    pub pages_granted: Option<String>,
    /// Why the time may not be what an undisturbed machine gives; several causes are joined by `; `.
    pub disturbed: Option<String>,
    pub nodes: Option<i64>,
    pub iters: Option<i64>,
    pub warmup: Option<i64>,
    pub send_bytes: Option<i64>,
    pub send_bytes_min: Option<i64>,
    pub remote_faces: Option<i64>,
    pub self_faces: Option<i64>,
    pub offnode_faces: Option<i64>,
    pub time_us: Option<f64>,
    pub uni_gbps: Option<f64>,
    pub duplex_gbps: Option<f64>,
    pub metrics: Vec<Metric>,
    pub samples_us: Vec<f64>,
}

impl Record {
    /// An `ok` row with no figures yet.
    pub fn new(case: CaseKeys, mpi: &str, repeat: i64) -> Self {
        Self {
            id: None,
            case,
            mpi: mpi.to_owned(),
            repeat,
            launch: None,
            status: Status::Ok,
            reason: None,
            mpi_version: None,
            chosen: None,
            threads_granted: None,
            oversubscribed: None,
            pages_granted: None,
            disturbed: None,
            nodes: None,
            iters: None,
            warmup: None,
            send_bytes: None,
            send_bytes_min: None,
            remote_faces: None,
            self_faces: None,
            offnode_faces: None,
            time_us: None,
            uni_gbps: None,
            duplex_gbps: None,
            metrics: Vec::new(),
            samples_us: Vec::new(),
        }
    }

    /// A row of one of our own cases, with the traffic that follows from its keys.
    pub fn of(case: &Case, mpi: &str, repeat: i64) -> Self {
        let mut record = Self::new(CaseKeys::of(case), mpi, repeat);
        if let Some(traffic) = case.obstacle().is_none().then(|| Traffic::of(case)).flatten() {
            record.send_bytes = i64::try_from(traffic.send_bytes).ok();
            record.send_bytes_min = i64::try_from(traffic.send_bytes_min).ok();
            record.remote_faces = traffic.remote_faces.map(i64::from);
            record.self_faces = traffic.self_faces.map(i64::from);
        }
        record
    }

    pub fn failed(self, failure: Failure) -> Self {
        Self {
            status: failure.status,
            reason: Some(failure.reason),
            time_us: None,
            uni_gbps: None,
            duplex_gbps: None,
            ..self
        }
    }

    pub fn measured(mut self, measurement: Measurement) -> Self {
        self.set_time(measurement.time_us());
        Self {
            iters: Some(measurement.samples_us.len() as i64),
            warmup: Some(measurement.warmup as i64),
            offnode_faces: measurement.offnode_faces.map(i64::from),
            nodes: measurement.nodes.map(|nodes| nodes as i64).or(self.nodes),
            chosen: measurement.chosen,
            pages_granted: measurement.pages_granted,
            disturbed: Some(measurement.disturbances.join("; ")).filter(|text| !text.is_empty()),
            metrics: measurement.metrics,
            samples_us: measurement.samples_us,
            ..self
        }
    }

    /// Sets the time, and the rates that follow from it if anything was sent.
    pub fn set_time(&mut self, time_us: f64) {
        self.time_us = Some(time_us);
        let sent = self.send_bytes.filter(|&bytes| bytes > 0 && time_us > 0.0);
        self.set_rate(sent.map(|bytes| bytes as f64 / time_us / 1e3));
    }

    pub(crate) fn set_rate(&mut self, uni_gbps: Option<f64>) {
        self.uni_gbps = uni_gbps;
        self.duplex_gbps = uni_gbps.filter(|_| self.case.is_duplex()).map(|rate| 2.0 * rate);
    }
}
