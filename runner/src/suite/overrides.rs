//! `--set KEY=VALUE`, which replaces a value of the suite.

use std::str::FromStr;
use std::time::Duration;

use halobench_dataset::Adaptive;
use halobench_model::{Count, InvalidInput, Key, KeyValue, Setting, invalid};

use super::values;
use crate::output::note;
use crate::yaml::duration;

const MAX_REPEATS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    Fixed(u32),
    /// Until every point is settled or the budget is spent.
    Auto,
}

impl Repeats {
    pub fn most(self) -> u32 {
        match self {
            Self::Fixed(count) => count,
            Self::Auto => Adaptive::MAX_REPEATS,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Override {
    Repeats(Repeats),
    Budget(Duration),
    Margin(f64),
    Timeout(Duration),
    Seed(u32),
    Values(KeyOverride),
}

/// New values for a key of the sweep. What they mean depends on the block: `method=cg` is an error
/// for a halo exchange, but fine for a program that has a `{method}` of its own.
#[derive(Clone, Debug)]
pub struct KeyOverride {
    pub key: Key,
    /// The values for halobench's own key of that name, or why there are none.
    pub typed: Result<Vec<Setting>, InvalidInput>,
    pub exact: Vec<Setting>,
}

pub fn repeats(text: &str) -> Result<Repeats, InvalidInput> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Repeats::Auto);
    }
    let count = Count::parse(text).ok().filter(|count| count.get() <= MAX_REPEATS);
    count.map(|count| Repeats::Fixed(count.get() as u32)).ok_or_else(|| {
        invalid!("`{text}` is not a whole number from 1 to {MAX_REPEATS}, or `auto`")
    })
}

/// A bare fraction from this value up gets a warning. Such a margin hides most regressions, so
/// `--margin 0.5` (50%) may have been meant as 0.5%.
const SUSPICIOUS_FRACTION: f64 = 0.2;

/// `5%` and `5` are percent; a bare number below 1, such as `0.05`, is a fraction.
pub fn margin(text: &str) -> Result<f64, InvalidInput> {
    let digits = text.trim().trim_end_matches('%');
    let number = digits.trim().parse().ok().filter(|number: &f64| (0.0..=1000.0).contains(number));
    let number = number.ok_or_else(|| invalid!("`{text}` is not a margin such as 5%"))?;
    let is_percent = digits.len() < text.trim().len() || number >= 1.0;
    if !is_percent && number >= SUSPICIOUS_FRACTION {
        let percent = (number * 1e4).round() / 1e2;
        note(format!(
            "warning: a margin of {number} means {percent}%; write {number}% if you meant that"
        ));
    }
    Ok(if is_percent { number / 100.0 } else { number })
}

impl FromStr for Override {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (name, exact) =
            text.split_once('=').ok_or("expected KEY=VALUE, such as size=64,128")?;
        let value = exact.trim().trim_start_matches('[').trim_end_matches(']');
        match name.trim().to_lowercase().as_str() {
            "repeats" => repeats(value).map(Self::Repeats),
            "budget" => duration(value).map(Self::Budget),
            "margin" => margin(value).map(Self::Margin),
            "timeout" => duration(value).map(Self::Timeout),
            "seed" => u32::parse(value).map(Self::Seed),
            _ => {
                let key = Key::any(name);
                key.variable().map(Key::of_variable).transpose()?;
                let typed = match exact.replace(' ', "").starts_with("[[")
                    && [Key::Halo, Key::Periodic].contains(&key)
                {
                    true => Err("give a value for each axis as halo=2x2x1 or periodic=xy".into()),
                    false => Key::named(key.name()).and_then(|key| values::of_text(key, value)),
                };
                Ok(Self::Values(KeyOverride {
                    key,
                    typed,
                    exact: values::exact_of_text(key, exact),
                }))
            }
        }
    }
}
