//! What is read from the database: the repeats of one case under one MPI in one run.

use std::rc::Rc;

use halobench_model::protocol::{Metric, median};
use halobench_model::{Status, Value};

use crate::{CaseKeys, Column, Point, Run};

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub repeat: i64,
    pub launch: Option<i64>,
    pub status: Status,
    pub reason: Option<String>,
    pub time_us: Option<f64>,
    pub uni_gbps: Option<f64>,
    /// Filled only by `Database::groups_with_metrics`.
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub run: Rc<Run>,
    pub(crate) case_id: i64,
    pub case: Rc<CaseKeys>,
    pub mpi: String,
    pub mpi_version: Option<String>,
    pub send_bytes: Option<i64>,
    /// What `auto` settled on in the first repeat.
    pub chosen: Option<String>,
    pub oversubscribed: bool,
    pub rows: Vec<Row>,
}

/// The median and the range of one figure across launches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        let low = values.iter().copied().reduce(f64::min)?;
        let high = values.iter().copied().reduce(f64::max)?;
        Some(Self { median: median(&values), low, high })
    }

    /// Summarises rates through their times: the mean of two rates is the rate of no launch.
    pub fn of_rates(rates: impl IntoIterator<Item = f64>) -> Option<Self> {
        let times = Self::of(rates.into_iter().map(f64::recip))?;
        Some(Self {
            median: times.median.recip(),
            low: times.high.recip(),
            high: times.low.recip(),
        })
    }
}

impl Row {
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }
}

impl Group {
    pub fn value(&self, column: Column) -> Value {
        match column {
            Column::Key(key) => self.case.get(key).clone(),
            Column::Shape => self.case.shape.clone(),
            Column::Mpi => self.mpi.as_str().into(),
            Column::MpiVersion => self.mpi_version.as_deref().into(),
            of_run => self.run.value(of_run),
        }
    }

    pub fn point(&self, columns: impl IntoIterator<Item = Column>) -> Point {
        let values = columns.into_iter().map(|column| (column, self.value(column)));
        Point(values.filter(|(_, value)| *value != Value::Null).collect())
    }

    /// The case's keys and the MPI's name.
    pub fn identity(&self) -> Point {
        self.point(Column::of_cases().chain([Column::Mpi]))
    }

    /// Each measured repeat with its time.
    pub fn times(&self) -> impl Iterator<Item = (i64, f64)> {
        self.rows
            .iter()
            .filter_map(|row| Some((row.repeat, row.time_us.filter(|&time| time > 0.0)?)))
    }

    pub fn time_us(&self) -> Option<Spread> {
        Spread::of(self.rows.iter().filter_map(|row| row.time_us))
    }

    pub fn uni_gbps(&self) -> Option<Spread> {
        Spread::of_rates(self.rows.iter().filter_map(|row| row.uni_gbps))
    }

    pub fn metric(&self, name: &str) -> Option<Spread> {
        Spread::of(self.rows.iter().filter_map(|row| Some(row.metric(name)?.value)))
    }

    /// The repeat with the gravest status, unless all are `ok`.
    pub fn trouble(&self) -> Option<&Row> {
        let troubled = self.rows.iter().filter(|row| row.status != Status::Ok);
        troubled.min_by_key(|row| (row.status != Status::Wrong, !row.status.failed()))
    }

    /// Whether a repeat failed verification, which discredits the times of the others.
    pub fn is_wrong(&self) -> bool {
        self.rows.iter().any(|row| row.status == Status::Wrong)
    }
}
