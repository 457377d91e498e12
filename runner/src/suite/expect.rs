//! Reads `expect`, the absolute limits of a suite or a site file.

use anyhow::Result;
use halobench_analysis::{Expectation, Limit};
use halobench_model::{InvalidInput, Key, Measurement, invalid};
use halobench_report::figures::FigureSpec;
use halobench_results::Filter;

use super::figure::{check_keys, conditions};
use crate::yaml::{Field, Node};

pub const EXPECT: Field = (
    "expect",
    "Limits that `check` holds results to, such as {where: op=latency, time_us: {max: 2}}.",
);
pub const LIMIT: &[Field] =
    &[("min", "The lowest value that passes."), ("max", "The highest value that passes.")];

/// Whether `name` is so close to one of `known` that it must be a misspelling.
fn is_typo<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known.into_iter().find(|known| name.len() > 3 && strsim::osa_distance(name, known) == 1)
}

fn number(text: &str) -> Result<f64, InvalidInput> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| {
        invalid!("`{text}` is not a number; a limit is in its metric's unit, which is not written")
    })
}

fn limit(name: &str, node: Node) -> Result<Limit> {
    if let Some(known) = is_typo(name, Measurement::COLUMNS.into_iter().chain(["where"])) {
        return Err(node.error(format!("unknown metric `{name}`; did you mean `{known}`?")));
    }
    let usage = || {
        node.error(format!(
            "a metric takes limits, as in `{name}: {{max: 2}}`; conditions belong under `where`"
        ))
    };
    let fields = node.is_map().then(|| node.fields(LIMIT)).ok_or_else(usage)??;
    match (fields.parse("min", number)?, fields.parse("max", number)?) {
        (None, None) => Err(usage()),
        (Some(min), Some(max)) if min > max => {
            Err(node.error("`min` is above `max`, so nothing could pass"))
        }
        (min, max) => Ok(Limit {
            metric: FigureSpec::parse_y(name).map_err(|error| node.error(error))?,
            min,
            max,
        }),
    }
}

/// Rejects unknown keys in a rule's `where`. A site file's rules may name the open keys of any suite, so
/// without `open_keys` only near-misspellings of built-in keys are rejected.
fn check_filter(filter: &Filter, open_keys: Option<&[Key]>) -> Result<(), InvalidInput> {
    let plausible = |key: &Key| {
        matches!(key, Key::Open(_)) && is_typo(key.name(), Key::built_in().map(Key::name)).is_none()
    };
    let assumed = Vec::from_iter(filter.keys().filter(plausible));
    check_keys(filter.keys(), open_keys.unwrap_or(&assumed))?;
    open_keys.map_or(Ok(()), |known| filter.check_values(known))
}

/// `open_keys` are those that the rules may name, if they are known.
pub fn expectations(
    node: Option<Node>,
    is_required: bool,
    open_keys: Option<&[Key]>,
) -> Result<Vec<Expectation>> {
    let rule = |node: Node| {
        let (places, limits): (Vec<_>, Vec<_>) =
            node.entries()?.into_iter().partition(|entry| entry.0.eq_ignore_ascii_case("where"));
        let (filter, conditions) = conditions(places.first().map(|entry| entry.1))?;
        check_filter(&filter, open_keys).map_err(|error| node.error(error))?;
        if limits.is_empty() {
            return Err(node.error("the rule has no limit; add one such as `time_us: {max: 2}`"));
        }
        let limits =
            limits.into_iter().map(|(name, node)| limit(name, node)).collect::<Result<_>>()?;
        Ok(Expectation { conditions, limits, is_required })
    };
    node.map(Node::items).unwrap_or_default().into_iter().map(rule).collect()
}
