//! One value to plot.

use halobench_dataset::Spread;
use halobench_model::Parameters;

pub struct Datum {
    pub point: Parameters,
    /// The bytes that the case sends. For `copy`, which sends nothing, those that an exchange would.
    pub bytes: Option<f64>,
    pub y: Spread,
    /// The curve's name if this value is a bound for the others, such as `copy (floor)`.
    pub limit: Option<&'static str>,
    pub is_in_other_state: bool,
    /// What disturbed it.
    pub disturbances: Vec<String>,
    /// The number of its range in a fitted model, and the model's y.
    pub fitted: Option<(usize, f64)>,
}

impl Datum {
    pub fn new(point: Parameters, y: Spread) -> Self {
        Self {
            point,
            bytes: None,
            y,
            limit: None,
            is_in_other_state: false,
            disturbances: Vec::new(),
            fitted: None,
        }
    }
}
