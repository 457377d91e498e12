//! The records that describe a run, its plan and its launches.

use halobench_model::{Case, Key, Parameters, Value};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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
    pub command: Option<String>,
    /// The release of halobench that measured it.
    pub version: Option<String>,
    /// `None` unless the results decided how often each case was repeated.
    pub adaptive: Option<Adaptive>,
}

/// The terms and the progress of a run with `repeats: auto`, or of `tune`. It is stored as JSON, so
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
        let texts = [Some(&self.machine), self.label.as_ref(), Some(&self.started)];
        let texts = [Key::Machine, Key::Label, Key::Started].into_iter().zip(texts);
        let texts = texts.map(|(key, text)| (key, text.map(String::as_str).into()));
        texts.into_iter().chain([(Key::Run, self.id.into())]).collect()
    }

    /// The day on which the run began, in UTC, such as `2026-03-31`.
    pub fn day(&self) -> &str {
        self.started.split('T').next().unwrap_or_default()
    }

    pub fn value(&self, key: Key) -> Value {
        self.parameters().get(key).clone()
    }
}

/// One invocation of the MPI launcher within a run.
#[derive(Clone, Debug, Default)]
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
    pub suite_text: String,
    /// The runner's settings as JSON, which this crate stores without interpreting.
    pub settings: String,
}
