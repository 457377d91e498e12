//! Results as they are read from the database: the repeats of one case under one MPI build in one
//! run, and summaries of those repeats.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::{
    Better, DUPLEX_GBPS, Disturbance, Key, Measurement, NCCL_CHOICE, Parameters, Scope, Status,
    TIME_US, UNI_GBPS, Value, median,
};

use crate::{Run, Weight};

/// The separator between a failure's reason and the path of its log.
pub const SEE_LOG: &str = "; see ";

/// The stored outcome of one repeat.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub id: i64,
    pub repeat: i64,
    pub launch: Option<i64>,
    pub status: Status,
    pub reason: Option<String>,
    pub time_us: Option<f64>,
    /// The mean of the iterations, where `time_us` is their median.
    pub mean_us: Option<f64>,
    pub uni_gbps: Option<f64>,
    pub duplex_gbps: Option<f64>,
    pub chosen: Option<String>,
    pub transport: Option<String>,
    pub nodes: Option<i64>,
    pub disturbances: Vec<Disturbance>,
    pub core_latency_ns: Option<f64>,
    /// Whether summaries leave this row out, because it was measured in another machine state than they show.
    pub is_set_aside: bool,
    /// If this row is `wrong`, the statuses of the other attempts at the same repeat.
    pub retries: Vec<Status>,
    /// The metrics that have no column of their own. Only `Detail::Metrics` loads them.
    pub measurements: Vec<Measurement>,
}

/// All repeats of one case under one MPI build in one run.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub run: Rc<Run>,
    pub case_id: i64,
    pub case: Rc<Parameters>,
    /// For a row of a table that a program printed, the case of the plan that launched it.
    pub planned_case: Option<Rc<Parameters>>,
    pub mpi: String,
    pub mpi_version: Option<String>,
    pub send_bytes: Option<i64>,
    /// Whether any repeat failed verification. That casts doubt on the other repeats too, so the
    /// group reports no times or rates.
    pub is_wrong: bool,
    pub oversubscribed: bool,
    /// Whether a collective's time is a mean over its ranks, if that is known.
    pub is_mean_over_ranks: Option<bool>,
    /// Whether none of its rows is from the state of the machine that was usual in its run.
    pub is_in_other_state: bool,
    pub weight: Option<Weight>,
    pub rows: Vec<Row>,
}

/// The median and the range of one metric across launches.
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

    /// Summarises rates by inverting them into times first. The median of an even count averages
    /// two values, and averaging the rates would not give the rate that belongs to the median time.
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
    /// A sort key for rows that are not `ok`: `wrong` comes first, then other failures, then
    /// `skipped`.
    pub fn severity_order(&self) -> (bool, bool) {
        (self.status != Status::Wrong, !self.status.failed())
    }

    /// The logarithm of the iterations' mean over their median, which stalls make positive.
    pub fn tail(&self) -> Option<f64> {
        Some((self.mean_us? / self.time_us?).ln()).filter(|log| log.is_finite())
    }

    /// The transport that was used. NCCL's own description is preferred if it reported one.
    pub fn carrier(&self) -> Option<&str> {
        self.chosen
            .as_deref()
            .filter(|own| own.starts_with(NCCL_CHOICE))
            .or(self.transport.as_deref())
    }

    /// Why the row is not `ok`, without the path of its log, which differs from launch to launch.
    pub fn cause(&self) -> &str {
        let reason = self.reason.as_deref().unwrap_or_default();
        reason
            .rsplit_once(SEE_LOG)
            .filter(|parts| parts.1.starts_with('/'))
            .map_or(reason, |parts| parts.0)
    }

    /// The row's measurement of `metric` over all ranks. A metric with a column of its own, such as
    /// `time_us`, is not found here; [`Self::value`] covers both kinds.
    pub fn measurement(&self, metric: &str) -> Option<&Measurement> {
        self.measurements
            .iter()
            .find(|one| one.metric.eq_ignore_ascii_case(metric) && one.scope == Scope::World)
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

    /// The case's parameters plus the MPI's name, which together identify this group across runs.
    pub fn identity(&self) -> Parameters {
        self.case.with(Key::Mpi, self.mpi.as_str())
    }

    /// [`Self::identity`] plus the keys of the run, such as `machine` and `label`.
    pub fn parameters(&self) -> Parameters {
        self.run.parameters().iter().chain(self.identity().iter()).cloned().collect()
    }

    /// The repeats whose results can be trusted: those that are `ok`, unless any repeat is `wrong`.
    pub fn measured(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.status == Status::Ok && !self.is_wrong)
    }

    /// The trusted repeats that summaries use. They share one state of the machine.
    pub fn summarised(&self) -> impl Iterator<Item = &Row> {
        self.measured().filter(|row| !row.is_set_aside)
    }

    /// The parameters that identify each of `groups`. The run's keys are included only if there are
    /// several runs.
    pub fn points(groups: &[Self]) -> Vec<Parameters> {
        let one_run = groups.iter().all(|group| group.run.id == groups[0].run.id);
        groups.iter().map(if one_run { Self::identity } else { Self::parameters }).collect()
    }

    /// The number of repeats that are `ok`.
    pub fn passed(&self) -> usize {
        self.rows.iter().filter(|row| row.status == Status::Ok).count()
    }

    /// The most severe status among the repeats. It is `wrong` if any repeat failed verification, even
    /// one that `--where` hides.
    pub fn status(&self) -> Status {
        if self.is_wrong {
            Status::Wrong
        } else {
            self.worst_row().map_or(Status::Ok, |row| row.status)
        }
    }

    pub fn is_measured(&self) -> bool {
        self.measured().next().is_some()
    }

    /// Each trusted repeat, with its value of `metric` converted so that larger is
    /// always worse: a time stays as it is, and a rate is inverted. Values that are not positive
    /// are left out. `compare` bases its verdicts on these, whatever the metric.
    pub fn costs(&self, metric: &str) -> impl Iterator<Item = (&Row, f64)> {
        let is_rate = self.is_higher_better(metric);
        self.measured().filter_map(move |row| {
            let value = row.value(metric).filter(|&value| value > 0.0)?;
            Some((row, if is_rate { value.recip() } else { value }))
        })
    }

    /// A weight counts calls, so it says nothing about another metric than their time.
    pub fn weight_for(&self, metric: &str) -> Option<&Weight> {
        self.weight.as_ref().filter(|_| metric == TIME_US)
    }

    pub fn is_higher_better(&self, metric: &str) -> bool {
        let stored = self.rows.iter().find_map(|row| row.measurement(metric)?.better);
        stored == Some(Better::Higher) || [UNI_GBPS, DUPLEX_GBPS].contains(&metric)
    }

    /// The median and the range of `metric` in the usual state. A metric with no column of
    /// its own, such as `pack_us`, is taken only from [`Self::with_median_choice`]: `auto` may pick
    /// different techniques in different repeats, and their phase times are not comparable.
    pub fn spread(&self, metric: &str) -> Option<Spread> {
        let values = self.summarised().filter_map(|row| row.value(metric));
        match metric {
            TIME_US => Spread::of(values),
            UNI_GBPS | DUPLEX_GBPS => Spread::of_rates(values),
            _ => Spread::of(self.with_median_choice().filter_map(|row| row.value(metric))),
        }
    }

    pub fn median(&self, metric: &str) -> Option<f64> {
        self.spread(metric).map(|spread| spread.median)
    }

    /// What `auto` selected in the repeat with the median time. With an even number of repeats, the
    /// faster of the middle two counts.
    pub fn chosen(&self) -> Option<&str> {
        let mut rows = Vec::from_iter(self.summarised());
        rows.sort_by(|a, b| a.time_us.unwrap_or(0.0).total_cmp(&b.time_us.unwrap_or(0.0)));
        rows.get(rows.len().saturating_sub(1) / 2)?.chosen.as_deref()
    }

    /// The repeats in the usual state in which `auto` selected the same as in [`Self::chosen`].
    pub fn with_median_choice(&self) -> impl Iterator<Item = &Row> {
        let chosen = self.chosen();
        self.summarised().filter(move |row| row.chosen.as_deref() == chosen)
    }

    /// Each cause that disturbed a measured repeat, with the number of those repeats.
    pub fn disturbances(&self) -> BTreeMap<&Disturbance, usize> {
        let mut counts = BTreeMap::new();
        for cause in self.measured().flat_map(|row| &row.disturbances) {
            *counts.entry(cause).or_default() += 1;
        }
        counts
    }

    /// Whether at least half of the repeats behind its median were disturbed.
    pub fn is_mostly_disturbed(&self) -> bool {
        let disturbed = self.summarised().filter(|row| !row.disturbances.is_empty()).count();
        disturbed > 0 && 2 * disturbed >= self.summarised().count()
    }

    /// The repeat with the most severe status, or `None` if all are `ok`.
    pub fn worst_row(&self) -> Option<&Row> {
        let troubled = self.rows.iter().filter(|row| row.status != Status::Ok);
        troubled.min_by_key(|row| row.severity_order())
    }
}
