//! `--set KEY=VALUE`, which replaces a value of the suite.

use std::str::FromStr;
use std::time::Duration;

use halobench_model::{Count, InvalidInput, Key, KeyValue, Setting, invalid};

use super::values;
use crate::yaml::duration;

const MAX_REPEATS: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Override {
    Repeats(u32),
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

pub fn repeats(text: &str) -> Result<u32, InvalidInput> {
    let count = Count::parse(text).ok().filter(|count| count.get() <= MAX_REPEATS);
    count
        .map(|count| count.get() as u32)
        .ok_or_else(|| invalid!("`{text}` is not a whole number from 1 to {MAX_REPEATS}"))
}

impl FromStr for Override {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (name, exact) =
            text.split_once('=').ok_or("expected KEY=VALUE, such as size=64,128")?;
        let value = exact.trim().trim_start_matches('[').trim_end_matches(']');
        match name.trim().to_lowercase().as_str() {
            "repeats" => repeats(value).map(Self::Repeats),
            "timeout" => duration(value).map(Self::Timeout),
            "seed" => u32::parse(value).map(Self::Seed),
            _ => {
                let key = Key::any(name);
                key.variable().map(Key::of_variable).transpose()?;
                let typed = Key::named(key.name()).and_then(|key| values::of_text(key, value));
                Ok(Self::Values(KeyOverride {
                    key,
                    typed,
                    exact: values::exact_of_text(key, exact),
                }))
            }
        }
    }
}
