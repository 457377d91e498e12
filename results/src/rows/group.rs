//! What is read from the database: the repeats of one case under one MPI in one run.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::{
    Better, DUPLEX_GBPS, Key, Measurement, Parameters, Scope, Status, TIME_US, UNI_GBPS, Value,
    median,
};

use super::Run;

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub repeat: i64,
    pub launch: Option<i64>,
    pub status: Status,
    pub reason: Option<String>,
    pub time_us: Option<f64>,
    pub uni_gbps: Option<f64>,
    pub duplex_gbps: Option<f64>,
    pub chosen: Option<String>,
    pub nodes: Option<i64>,
    pub disturbed: Option<String>,
    /// How the later attempts at a `wrong` row ended.
    pub retries: Vec<Status>,
    /// Filled only by `Database::groups_with_metrics`.
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub run: Rc<Run>,
    pub(crate) case_id: i64,
    pub case: Rc<Parameters>,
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
    pub(crate) fn severity_order(&self) -> (bool, bool) {
        (self.status != Status::Wrong, !self.status.failed())
    }

    /// The row's measurement of `metric` for the whole world, unless that metric has a column.
    pub fn measurement(&self, metric: &str) -> Option<&Measurement> {
        self.measurements.iter().find(|one| one.metric == metric && one.scope == Scope::World)
    }

    /// The value of any metric, whether or not it has a column.
    pub fn value(&self, metric: &str) -> Option<f64> {
        match metric {
            TIME_US => self.time_us,
            UNI_GBPS => self.uni_gbps,
            DUPLEX_GBPS => self.duplex_gbps,
            other => self.measurement(other).map(|measurement| measurement.value),
        }
    }
}

impl Group {
    pub fn value(&self, key: Key) -> Value {
        match key {
            Key::Mpi => self.mpi.as_str().into(),
            Key::MpiVersion => self.mpi_version.as_deref().into(),
            _ if key.belongs_to_run() => self.run.value(key),
            _ => self.case.get(key).clone(),
        }
    }

    /// The case's keys and the MPI's name.
    pub fn identity(&self) -> Parameters {
        self.case.with(Key::Mpi, self.mpi.as_str())
    }

    /// The identity and the run's keys.
    pub fn parameters(&self) -> Parameters {
        self.run.parameters().iter().chain(self.identity().iter()).cloned().collect()
    }

    /// The repeats whose figures can be trusted.
    pub fn measured(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.status == Status::Ok && !self.is_wrong)
    }

    /// Each measured repeat with its value of `metric`, turned so that more is always worse: a time
    /// stays as it is, and a rate is inverted. Verdicts on any metric are drawn from these.
    pub fn costs(&self, metric: &str) -> impl Iterator<Item = (i64, f64)> {
        self.measured().filter_map(move |row| {
            let value = row.value(metric).filter(|&value| value > 0.0)?;
            let better = row.measurement(metric).and_then(|measurement| measurement.better);
            let is_rate =
                better == Some(Better::Higher) || [UNI_GBPS, DUPLEX_GBPS].contains(&metric);
            Some((row.repeat, if is_rate { value.recip() } else { value }))
        })
    }

    /// The median and the range of `metric`. One with no column of its own is taken from the repeats
    /// that chose alike, because the phases of another technique say nothing about this one.
    pub fn spread(&self, metric: &str) -> Option<Spread> {
        let values = self.measured().filter_map(|row| row.value(metric));
        match metric {
            TIME_US => Spread::of(values),
            UNI_GBPS | DUPLEX_GBPS => Spread::of_rates(values),
            _ => Spread::of(self.with_median_choice().filter_map(|row| row.value(metric))),
        }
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
    pub fn worst_row(&self) -> Option<&Row> {
        let troubled = self.rows.iter().filter(|row| row.status != Status::Ok);
        troubled.min_by_key(|row| row.severity_order())
    }
}
