//! The records that describe a run, its plan and its launches.

use halobench_model::{Case, Key, Parameters, Value};
use jiff::Timestamp;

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
/// `resume` needs to continue it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub cases: Vec<Case>,
    pub mpis: Vec<String>,
    pub repeats: u32,
    pub suite_text: String,
    /// The runner's settings as JSON, which this crate stores without interpreting.
    pub settings: String,
}
