//! The records that describe a run, its plan, its launches and how it went.

use std::collections::{BTreeMap, HashMap};

use halobench_model::{Case, Key, Parameters, Status, Value};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Bisection, RuleRace, Weights};

/// Formats a time as ISO 8601 in UTC, with microseconds unless they are zero.
pub fn timestamp(time: Timestamp) -> String {
    match time.subsec_microsecond() {
        0 => format!("{time:.0}"),
        _ => format!("{time:.6}"),
    }
}

/// One execution of a suite, or one imported set of results.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: i64,
    /// Identifies the run across databases. Unlike `id`, it is the same in every database that
    /// holds the run.
    pub uid: String,
    pub label: Option<String>,
    pub machine: String,
    pub started: String,
    /// The suite's name, or the imported file's.
    pub suite: String,
    /// The command line that started the run. An imported run has none.
    pub command: Option<String>,
    /// The release of halobench that measured it.
    pub version: Option<String>,
    /// `None` unless the results decided how often each case was repeated.
    pub adaptive: Option<Adaptive>,
}

/// The terms and the progress of a run with `repeats: auto`, or of `tune` or `bisect`. It is stored as JSON, so
/// a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adaptive {
    pub budget_s: f64,
    pub margin: f64,
    pub spent_s: f64,
    /// The rows that the current repeat still lacks. It is 0 only when the run is finished.
    pub missing_rows: u64,
    /// The names of the keys that `tune` races. Any other run has none.
    pub over: Vec<String>,
    /// The first repeat in which `tune` confirmed its winners, once the race has ended.
    pub confirmed_from: Option<u32>,
    /// `tune` must measure this many cases from the start of the plan. It measures the rest, such as
    /// intermediate sizes, only where it needs them.
    pub required_cases: Option<usize>,
    /// The state of the rules. Only a race over `algorithm` has it.
    pub rule_race: Option<RuleRace>,
    /// The state of the search. Only `bisect` has it.
    pub bisection: Option<Bisection>,
}

impl Adaptive {
    /// The most repeats of such a run, whatever its budget.
    pub const MAX_REPEATS: u32 = 1000;

    pub fn raced_keys(&self) -> Vec<Key> {
        self.over.iter().map(|name| Key::any(name)).collect()
    }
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

    /// The keys that all rows of the run share.
    pub fn parameters(&self) -> Parameters {
        Key::built_in()
            .filter(|key| key.belongs_to_run())
            .map(|key| (key, self.value(key)))
            .collect()
    }

    pub fn start(&self) -> Result<Timestamp, jiff::Error> {
        self.started.parse()
    }

    pub fn is_imported(&self) -> bool {
        self.command.is_none()
    }

    /// The day on which the run began, in UTC, such as `2026-03-31`.
    pub fn day(&self) -> &str {
        self.started.split('T').next().unwrap_or_default()
    }

    pub fn value(&self, key: Key) -> Value {
        match key {
            Key::Run => self.id.into(),
            Key::Machine => self.machine.as_str().into(),
            Key::Label => self.label.as_deref().into(),
            Key::Started => self.started.as_str().into(),
            Key::Suite => self.suite.as_str().into(),
            _ => Value::Null,
        }
    }
}

/// One invocation of the MPI launcher within a run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Launch {
    pub mpi: String,
    pub started: String,
    pub command: String,
    pub log: String,
}

/// Everything that a run is to measure (each case under each MPI build, `repeats` times), and what
/// `resume` needs to continue it. In an adaptive run, `repeats` is only a limit.
#[derive(Clone, Debug)]
pub struct Plan {
    pub cases: Vec<Case>,
    pub mpis: Vec<String>,
    pub repeats: u32,
    pub weights: Weights,
    pub suite_text: String,
    /// The runner's settings as JSON, which this crate stores without interpreting.
    pub settings: String,
}

/// How many rows of a run have each status, and how many are still to come.
#[derive(Clone, Debug, Default)]
pub struct StatusCounts {
    pub counts: BTreeMap<Status, u64>,
    pub missing: u64,
    /// The number of launches that crashed or hung after their last case.
    pub launch_faults: u64,
}

impl StatusCounts {
    pub fn has_failures(&self) -> bool {
        self.count(Status::failed) > 0 || self.launch_faults > 0
    }

    /// Whether the run is finished, measured something, and has no failures.
    pub fn is_success(&self) -> bool {
        self.missing == 0 && !self.has_failures() && self.count(|status| status == Status::Ok) > 0
    }

    pub fn count(&self, wanted: impl Fn(Status) -> bool) -> u64 {
        self.counts.iter().filter(|(status, _)| wanted(**status)).map(|(_, count)| count).sum()
    }
}

/// Why a point fails `check` without being slower, the least severe first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Trouble {
    /// It is skipped, or no longer in its suite's runs.
    Missing,
    Failing,
    Wrong,
}

/// The accepted points, keyed by case id and MPI build. The value is the trouble that was acknowledged, if any.
pub type AcceptedPoints = HashMap<(i64, String), Option<Trouble>>;

/// One call of `accept`, for the points of one run.
#[derive(Clone, Debug)]
pub struct Acceptance {
    pub run: i64,
    /// When it was accepted.
    pub accepted: String,
    pub note: Option<String>,
    pub points: AcceptedPoints,
}
