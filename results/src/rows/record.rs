//! The outcome of one case, MPI build and repeat, as it is written to the database.

use halobench_model::protocol::{Failure, Measured};
use halobench_model::{Case, Measurement, Parameters, Status, Workload};

use super::disturbed::Disturbed;

/// The values of the `over_ranks` column, which says how a collective's time sums up its ranks' times.
pub const SLOWEST_RANK: &str = "slowest";
pub const MEAN_OF_RANKS: &str = "mean";

/// Declares [`Record`]. Each listed field is stored in the column of `outcomes` with its name.
macro_rules! record {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// One row of `results`, with its other measurements and its samples.
        #[derive(Clone, Debug, Default)]
        pub struct Record {
            /// The preferred row id. The row gets a new id if this one is taken.
            pub id: Option<i64>,
            pub case: Parameters,
            /// The case of the run's plan, if that is a program which prints a table of many rows.
            pub planned_case: Option<Parameters>,
            pub status: Status,
            pub measurements: Vec<Measurement>,
            pub samples_us: Vec<f64>,
            $($(#[$doc])* pub $field: $type,)+
        }

        impl Record {
            pub(crate) const COLUMNS: &[&str] = &[$(stringify!($field)),+];

            pub(crate) fn cells(&self) -> [&dyn rusqlite::ToSql; Self::COLUMNS.len()] {
                [$(&self.$field),+]
            }

            pub(crate) fn from_cells(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                Ok(Self { $($field: row.get(stringify!($field))?,)+ ..Self::default() })
            }
        }
    };
}

record! {
    mpi: String,
    repeat: i64,
    launch: Option<i64>,
    reason: Option<String>,
    mpi_version: Option<String>,
    chosen: Option<String>,
    threads_granted: Option<String>,
    oversubscribed: Option<bool>,
    pages_granted: Option<String>,
    disturbed: Disturbed,
    nodes: Option<i64>,
    iters: Option<i64>,
    warmup: Option<i64>,
    send_bytes: Option<i64>,
    send_bytes_min: Option<i64>,
    remote_faces: Option<i64>,
    self_faces: Option<i64>,
    offnode_faces: Option<i64>,
    time_us: Option<f64>,
    uni_gbps: Option<f64>,
    duplex_gbps: Option<f64>,
    core_latency_ns: Option<f64>,
    over_ranks: Option<String>,
    transport: Option<String>,
}

impl Record {
    /// An `ok` row with no time or rates yet.
    pub fn new(case: Parameters, mpi: &str, repeat: i64) -> Self {
        Self { case, mpi: mpi.to_owned(), repeat, ..Self::default() }
    }

    /// A row for a case that halobench can describe fully, with the bytes and faces that it sends
    /// computed from its keys.
    pub fn of(case: &Case, mpi: &str, repeat: i64) -> Self {
        let mut record = Self::new(case.parameters(), mpi, repeat);
        if let Some(traffic) = case.why_invalid().is_none().then(|| case.traffic()).flatten() {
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
            measurements: Vec::new(),
            ..self
        }
    }

    pub fn measured(mut self, measured: Measured) -> Self {
        self.set_time(measured.time_us());
        let distribution = measured.distribution();
        Self {
            core_latency_ns: measured.core_latency_ns(),
            iters: Some(measured.samples_us.len() as i64),
            warmup: Some(measured.warmup as i64),
            offnode_faces: measured.offnode_faces.map(i64::from),
            nodes: measured.nodes.map(|nodes| nodes as i64),
            oversubscribed: Some(measured.oversubscribed),
            over_ranks: (self.case.workload() == Some(Workload::Collective))
                .then(|| SLOWEST_RANK.into()),
            chosen: measured.chosen,
            transport: measured.transport,
            pages_granted: measured.pages_granted,
            disturbed: Disturbed(measured.disturbances),
            measurements: distribution.into_iter().chain(measured.measurements).collect(),
            samples_us: measured.samples_us,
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
