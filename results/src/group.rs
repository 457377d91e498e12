//! What is read from the database: the repeats of one case under one MPI in one run.

use std::collections::BTreeMap;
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
    pub chosen: Option<String>,
    pub nodes: Option<i64>,
    pub disturbed: Option<String>,
    /// How the later attempts at a `wrong` row ended.
    pub retries: Vec<Status>,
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
    /// Whether a repeat failed verification. That discredits the others, so the group has no figures.
    pub is_wrong: bool,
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
    /// Orders rows with no time: `wrong` first, then other failures, then `skipped`.
    pub(crate) fn mildness(&self) -> (bool, bool) {
        (self.status != Status::Wrong, !self.status.failed())
    }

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

    /// The repeats whose figures can be trusted.
    pub fn measured(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.status == Status::Ok && !self.is_wrong)
    }

    /// Each measured repeat with its time.
    pub fn times(&self) -> impl Iterator<Item = (i64, f64)> {
        self.measured()
            .filter_map(|row| Some((row.repeat, row.time_us.filter(|&time| time > 0.0)?)))
    }

    pub fn time_us(&self) -> Option<Spread> {
        Spread::of(self.measured().filter_map(|row| row.time_us))
    }

    pub fn uni_gbps(&self) -> Option<Spread> {
        Spread::of_rates(self.measured().filter_map(|row| row.uni_gbps))
    }

    /// What `auto` settled on in the repeat with the median time; of two, the quicker.
    pub fn chosen(&self) -> Option<&str> {
        let mut rows = Vec::from_iter(self.measured());
        rows.sort_by(|a, b| a.time_us.unwrap_or(0.0).total_cmp(&b.time_us.unwrap_or(0.0)));
        rows.get(rows.len().saturating_sub(1) / 2)?.chosen.as_deref()
    }

    /// The repeats that made the choice of [`Self::chosen`].
    pub fn with_median_choice(&self) -> impl Iterator<Item = &Row> {
        let chosen = self.chosen();
        self.measured().filter(move |row| row.chosen.as_deref() == chosen)
    }

    /// Over the repeats that chose alike: the phases of another technique are not this one's.
    pub fn metric(&self, name: &str) -> Option<Spread> {
        Spread::of(self.with_median_choice().filter_map(|row| Some(row.metric(name)?.value)))
    }

    /// Each cause that disturbed a measured repeat, with the number of those repeats.
    pub fn disturbances(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        let causes = self.measured().filter_map(|row| row.disturbed.as_deref());
        causes
            .flat_map(|causes| causes.split("; "))
            .for_each(|cause| *counts.entry(cause).or_default() += 1);
        counts
    }

    /// The repeat with the gravest status, unless all are `ok`.
    pub fn trouble(&self) -> Option<&Row> {
        let troubled = self.rows.iter().filter(|row| row.status != Status::Ok);
        troubled.min_by_key(|row| row.mildness())
    }
}
