//! How often an application makes the calls that a suite's cases stand for.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::Parameters;
use serde::{Deserialize, Serialize};

/// One kind of call. Cases with the same `number` are variants of it, such as its host and GPU forms.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub number: u32,
    pub count: f64,
}

/// The weights of a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Weights {
    /// The call that each case stands for, keyed by the case's index.
    pub calls: BTreeMap<usize, Call>,
    /// How long the application runs.
    pub application_s: Option<f64>,
}

/// What a suite with weights stands for.
#[derive(Debug, PartialEq)]
pub struct Application {
    pub suite: String,
    /// The number of its kinds of call.
    pub calls: usize,
    pub time_s: Option<f64>,
}

/// The weight of one case in one run.
#[derive(Clone, Debug)]
pub struct Weight {
    pub call: Call,
    pub case: Rc<Parameters>,
    pub run: i64,
    pub application: Rc<Application>,
}
