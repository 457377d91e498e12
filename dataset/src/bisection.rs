//! How far `bisect` has come. It is stored with its run as JSON, so a new field needs a default.

use serde::{Deserialize, Serialize};

/// The state of a search. Other fields refer to a value by its index in `values`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    pub key: String,
    /// The values of `key`, in the order in which they were written.
    pub values: Vec<String>,
    /// The values that are not slower than the first of them, in ascending order.
    pub good: Vec<usize>,
    /// The values that are slower, in descending order.
    pub slow: Vec<usize>,
    /// The values that could not be built or measured.
    pub broken: Vec<usize>,
    /// The points at which the last value is slower, each by its keys. Until that is known, all count.
    pub points: Vec<String>,
    pub step: Step,
    /// The first repeat of `step`.
    pub from: u32,
    /// How often new launches have contradicted a step.
    pub reversals: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Starting,
    /// This value is measured against the first.
    Testing(usize),
    /// The values on either side of the boundary are measured again.
    Confirming,
    Found,
    NothingSlower,
    /// Fewer than two values can be measured.
    TooFewValues,
    /// The steps keep contradicting each other.
    Contradictory,
}

impl Step {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Starting | Self::Testing(_) | Self::Confirming)
    }
}
