//! The `metrics` of a line of JSON Lines: the measurements that have no column in `results`, as in
//! `{"gflops": {"value": 3.5, "unit": "GFLOP/s", "better": "higher"}}`.

use anyhow::{Context, Result, bail, ensure};
use halobench_model::{Measurement, Scope, unknown};
use serde_json::{Map, Value as Json, json};

pub const METRICS: &str = "metrics";
const FIELDS: [&str; 3] = ["value", "unit", "better"];

/// `None` if there are no measurements.
pub fn metrics_to_json(measurements: &[Measurement]) -> Option<Json> {
    let entry = |Measurement { metric, value, unit, better, .. }: &Measurement| {
        let better = better.map(|better| better.to_string());
        (metric.clone(), json!({"value": value, "unit": unit, "better": better}))
    };
    let of_all_ranks = measurements.iter().filter(|one| one.scope == Scope::World);
    let entries = Map::from_iter(of_all_ranks.map(entry));
    (!entries.is_empty()).then_some(entries.into())
}

/// A bare number is a value with no unit. Without `better`, the unit decides the direction.
fn measurement(name: &str, json: &Json) -> Result<Measurement> {
    ensure!(!Measurement::has_column(name), "it is a column of its own");
    let mut fields = json.as_object().into_iter().flat_map(Map::keys);
    if let Some(field) = fields.find(|field| !FIELDS.contains(&field.as_str())) {
        bail!(unknown("key", field, FIELDS));
    }
    let value = json.get("value").unwrap_or(json).as_f64().context("its value is not a number")?;
    let mut measurement = Measurement::new(name, value, json["unit"].as_str().unwrap_or_default());
    if let Some(better) = json.get("better") {
        let parse = |text: &str| text.parse().context("`better` is neither lower nor higher");
        measurement.better = better.as_str().map(parse).transpose()?;
    }
    Ok(measurement)
}

pub fn metrics_from_json(json: Option<&Json>) -> Result<Vec<Measurement>> {
    let Some(json) = json.filter(|json| !json.is_null()) else { return Ok(Vec::new()) };
    let entries = json.as_object().context("`metrics` is not an object")?;
    let one = |(name, json): (&String, _)| {
        measurement(name, json).with_context(|| format!("the metric `{name}`"))
    };
    entries.iter().map(one).collect()
}
