//! Results as they are read from the database: the repeats of one case under one MPI build in one
//! run, and summaries of those repeats.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::{
    Better, DUPLEX_GBPS, Key, Keyed, Measurement, Parameters, Scope, Status, TIME_US, UNI_GBPS,
    Value, median,
};

use itertools::Itertools;

use super::{Run, States};

/// The stored outcome of one repeat.
#[derive(Clone, Debug, Default)]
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
    pub core_latency_ns: Option<f64>,
    /// If this row is `wrong`, the statuses of the other attempts at the same repeat.
    pub retries: Vec<Status>,
    /// The metrics that have no column of their own. Only `Database::groups_with_metrics` loads
    /// them.
    pub measurements: Vec<Measurement>,
}

/// All repeats of one case under one MPI build in one run.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub run: Rc<Run>,
    pub case_id: i64,
    pub case: Rc<Parameters>,
    /// For the rows of a program that prints a table, the case of the plan that launched it. If
    /// the launch failed, its one row has that case as its own too.
    pub planned_case: Option<Rc<Parameters>>,
    pub mpi: String,
    pub mpi_version: Option<String>,
    pub send_bytes: Option<i64>,
    /// Whether any repeat failed verification. That casts doubt on the other repeats too, so the
    /// group reports no times or rates.
    pub is_wrong: bool,
    pub oversubscribed: bool,
    pub over_ranks: Option<String>,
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
    pub(crate) fn severity_order(&self) -> (bool, bool) {
        (self.status != Status::Wrong, !self.status.failed())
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
            _ => self.case.named_value(key),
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

    /// The trusted repeats in the machine's most common [state](States). Summaries use only these,
    /// so that they never average across states.
    pub fn in_usual_state(&self) -> Vec<&Row> {
        States::most_common(self.measured().collect(), |row| row.core_latency_ns)
    }

    pub fn states(&self) -> States {
        States::of(self.measured().map(|row| row.core_latency_ns))
    }

    /// The median core latency of [`Self::in_usual_state`].
    pub fn core_latency_ns(&self) -> Option<f64> {
        let latencies = self.in_usual_state().into_iter().filter_map(|row| row.core_latency_ns);
        Spread::of(latencies).map(|spread| spread.median)
    }

    /// One group for each of `states` that a trusted repeat is in, with the index of that state.
    /// Rows that are in no state join none of them, unless all are.
    pub fn by_state(&self, states: &States) -> Vec<(Option<usize>, Self)> {
        let index = |row: &Row| states.index(row.core_latency_ns);
        let indices = self.measured().filter_map(index).sorted().dedup().collect_vec();
        if indices.is_empty() {
            return vec![(None, self.clone())];
        }
        let part = |state: usize| {
            let rows = self.measured().filter(|row| index(row) == Some(state)).cloned().collect();
            (Some(state), Self { rows, ..self.clone() })
        };
        indices.into_iter().map(part).collect()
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

    pub fn is_higher_better(&self, metric: &str) -> bool {
        let stored = self.rows.iter().find_map(|row| row.measurement(metric)?.better);
        stored == Some(Better::Higher) || [UNI_GBPS, DUPLEX_GBPS].contains(&metric)
    }

    /// The median of [`Self::costs`] in the most common state.
    pub fn median_cost(&self, metric: &str) -> Option<f64> {
        let usual =
            States::most_common(self.costs(metric).collect(), |(row, _)| row.core_latency_ns);
        Spread::of(usual.into_iter().map(|(_, cost)| cost)).map(|costs| costs.median)
    }

    /// Whether this is the failure of a whole launch of a program that prints a table.
    pub fn is_failed_table(&self) -> bool {
        self.planned_case.as_ref() == Some(&self.case) && self.measured().next().is_none()
    }

    /// The median and the range of `metric` in the usual state. A metric with no column of
    /// its own, such as `pack_us`, is taken only from [`Self::with_median_choice`]: `auto` may pick
    /// different techniques in different repeats, and their phase times are not comparable.
    pub fn spread(&self, metric: &str) -> Option<Spread> {
        let values = self.in_usual_state().into_iter().filter_map(|row| row.value(metric));
        match metric {
            TIME_US => Spread::of(values),
            UNI_GBPS | DUPLEX_GBPS => Spread::of_rates(values),
            _ => Spread::of(self.with_median_choice().filter_map(|row| row.value(metric))),
        }
    }

    /// What `auto` selected in the repeat with the median time. With an even number of repeats, the
    /// faster of the middle two counts.
    pub fn chosen(&self) -> Option<&str> {
        let mut rows = self.in_usual_state();
        rows.sort_by(|a, b| a.time_us.unwrap_or(0.0).total_cmp(&b.time_us.unwrap_or(0.0)));
        rows.get(rows.len().saturating_sub(1) / 2)?.chosen.as_deref()
    }

    /// The repeats in the usual state in which `auto` selected the same as in [`Self::chosen`].
    pub fn with_median_choice(&self) -> impl Iterator<Item = &Row> {
        let chosen = self.chosen();
        self.in_usual_state().into_iter().filter(move |row| row.chosen.as_deref() == chosen)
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

    /// The repeat with the most severe status, or `None` if all are `ok`.
    pub fn worst_row(&self) -> Option<&Row> {
        let troubled = self.rows.iter().filter(|row| row.status != Status::Ok);
        troubled.min_by_key(|row| row.severity_order())
    }
}
