//! Environment variables as keys. The variable `UCX_TLS` is the open key `env.UCX_TLS`.

use super::{Case, Key, Parameters};
use crate::{Count, InvalidInput, KeyValue, Value, invalid};

const PREFIX: &str = "env.";
/// The value that leaves a variable out of the ranks' environment, even if the site file sets it.
pub const UNSET: &str = "unset";

/// The variable from which a program's `cores_per_rank` follows, and its key.
pub const THREADS_VARIABLE: &str = "OMP_NUM_THREADS";
pub const THREAD_COUNT: Key = Key::Open("env.OMP_NUM_THREADS");

/// The threads that a value of `OMP_NUM_THREADS` asks for. It may list each nesting level: `4,2` makes 8.
pub fn thread_count(value: &str) -> Option<Count> {
    let multiply = |all: u32, level: &str| all.checked_mul(level.trim().parse().ok()?);
    Count::parse(&value.split(',').try_fold(1, multiply)?.to_string()).ok()
}

/// The variables that a case sets, sorted by name. A value of `None` removes the variable.
pub type Variables = Vec<(&'static str, Option<String>)>;

impl Key {
    pub fn of_variable(name: &str) -> Result<Self, InvalidInput> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(invalid!("`{name}` is not a variable's name; write NAME: value"));
        }
        Ok(Self::any(&format!("{PREFIX}{name}")))
    }

    /// The name of the environment variable that this key stands for, if it stands for one.
    pub fn variable(self) -> Option<&'static str> {
        self.name().strip_prefix(PREFIX)
    }
}

fn variables_among<'a>(keys: impl Iterator<Item = &'a (Key, Value)>) -> Variables {
    let variables = keys.filter_map(|(key, value)| {
        Some((key.variable()?, Some(value.to_string()).filter(|text| text != UNSET)))
    });
    variables.collect()
}

impl Parameters {
    pub fn variables(&self) -> Variables {
        variables_among(self.iter())
    }
}

impl Case {
    pub fn variables(&self) -> Variables {
        variables_among(self.open.iter())
    }

    pub fn without_variables(&self) -> Self {
        let mut case = self.clone();
        case.open.retain(|(key, _)| key.variable().is_none());
        case
    }
}

/// Reads a setting's value as Open MPI does: decimal or hexadecimal, with a binary `k`, `m` or `g`.
pub fn setting_number(text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase();
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(|number| number as f64);
    }
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text[digits.len()..].trim_end_matches(['i', 'b']);
    let power = ["", "k", "m", "g"].iter().position(|&known| known == unit)?;
    Some(digits.parse::<f64>().ok()? * 1024_f64.powi(power as i32))
}
