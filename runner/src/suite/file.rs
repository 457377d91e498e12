//! Parses a suite file. A suite says what to measure, and holds nothing specific to a cluster.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use halobench_model::{Case, Count, InvalidInput, Key, KeyValue, Setting, Value, invalid, unknown};

use super::expand::{Block, Cases};
use super::figure::known_key;
use super::values::{MAX_CASES, TOO_MANY};
use super::{FigureSpec, bundled, values};
use crate::exit::bad_input;
use crate::output::note;
use crate::yaml::{Document, Field, Fields, Node, duration};

const MAX_REPEATS: usize = 10_000;

pub const SUITE: &[Field] = &[
    ("name", "The suite's name; by default its file's."),
    ("description", "One line on what it is for."),
    ("repeats", "Independent launches of every case; 3 by default."),
    ("timeout", "The time that one case may take, such as 60s (the default) or 10m."),
    ("seed", "Fixes the random order of the launches; 1 by default."),
    ("sweep", "Blocks. Each is the product of its keys, and the blocks are joined."),
    ("baseline", "What the report compares with, such as mpi=openmpi or method=datatype."),
    ("figures", "Figures to draw besides the usual ones."),
];

/// One `--set KEY=VALUE` argument, which replaces a value of the suite.
#[derive(Clone, Debug)]
pub enum Override {
    Repeats(u32),
    Timeout(Duration),
    Seed(u32),
    Values(Vec<Setting>),
}

fn repeats(text: &str) -> Result<u32, InvalidInput> {
    let count = Count::parse(text).ok().filter(|count| count.get() <= MAX_REPEATS);
    count
        .map(|count| count.get() as u32)
        .ok_or_else(|| invalid!("`{text}` is not a whole number from 1 to {MAX_REPEATS}"))
}

impl FromStr for Override {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (name, value) =
            text.split_once('=').ok_or("expected KEY=VALUE, such as size=64,128")?;
        let value = value.trim().trim_start_matches('[').trim_end_matches(']');
        match name.trim().to_lowercase().as_str() {
            "repeats" => repeats(value).map(Self::Repeats),
            "timeout" => duration(value).map(Self::Timeout),
            "seed" => u32::parse(value).map(Self::Seed),
            name => values::of_text(Key::named(name)?, value).map(Self::Values),
        }
    }
}

/// The part of a suite that concerns its report.
#[derive(Clone, Debug, Default)]
pub struct Presentation {
    pub baseline: Option<(Key, Value)>,
    pub figures: Vec<FigureSpec>,
}

impl Presentation {
    pub fn of_stored(suite_text: &str) -> Result<Self> {
        Self::parse(&Document::parse("the run's suite", suite_text)?.root().fields(SUITE)?)
    }

    fn parse(fields: &Fields) -> Result<Self> {
        let baseline = |text: &str| {
            let (name, value) = text.split_once('=').unwrap_or(("mpi", text));
            known_key(name)?.parse_value(value.trim())
        };
        let figures = fields.get("figures").map(Node::items).unwrap_or_default();
        Ok(Self {
            baseline: fields.parse("baseline", baseline)?,
            figures: figures.into_iter().map(FigureSpec::parse).collect::<Result<_>>()?,
        })
    }
}

/// A parsed suite, with its sweep expanded into cases.
pub struct Suite {
    pub name: String,
    pub description: String,
    pub repeats: u32,
    pub timeout: Duration,
    pub seed: u32,
    /// The cases in the order of their blocks, without duplicates.
    pub cases: Vec<Case>,
    /// The suite's YAML source, which is stored with the run.
    pub text: String,
}

impl Suite {
    /// `source` is a file, or else the name of a bundled suite.
    pub fn load(source: &Path, overrides: &[Override]) -> Result<Self> {
        let name = source.to_string_lossy();
        let document = match bundled::text(&name) {
            Some(text) if !source.is_file() => Document::parse(&name, text)?,
            None if !source.exists() && !name.contains(['/', '.']) => {
                return Err(bad_input(format!(
                    "no such file, and an {}",
                    unknown("suite", &name, bundled::names())
                )));
            }
            _ => Document::read(source)?,
        };
        Self::parse(&document, &source.file_stem().unwrap_or_default().to_string_lossy(), overrides)
    }

    pub fn bundled(name: &str) -> Result<Self> {
        Self::parse(&Document::parse(name, bundled::text(name).unwrap_or_default())?, name, &[])
    }

    fn parse(document: &Document, file_name: &str, overrides: &[Override]) -> Result<Self> {
        let root = document.root();
        if let Some((name, node)) = root
            .entries()?
            .into_iter()
            .find(|entry| Key::named(entry.0).is_ok() && !entry.1.is_anchored())
        {
            return Err(node.error(format!("`{name}` belongs in a block under `sweep:`")));
        }
        let fields = root.fields(SUITE)?;
        Presentation::parse(&fields)?;
        let mut suite = Self {
            name: fields.text("name")?.unwrap_or_else(|| file_name.to_owned()),
            description: fields.text("description")?.unwrap_or_default(),
            repeats: fields.parse("repeats", repeats)?.unwrap_or(3),
            timeout: fields.parse("timeout", duration)?.unwrap_or(Duration::from_secs(60)),
            seed: fields.parse("seed", u32::parse)?.unwrap_or(1),
            cases: Vec::new(),
            text: document.text.clone(),
        };
        let mut swept = Vec::new();
        for change in overrides {
            match change {
                Override::Repeats(repeats) => suite.repeats = *repeats,
                Override::Timeout(timeout) => suite.timeout = *timeout,
                Override::Seed(seed) => suite.seed = *seed,
                Override::Values(values) => {
                    let key = values[0].key();
                    if swept.iter().any(|earlier: &Vec<Setting>| earlier[0].key() == key) {
                        note(format!(
                            "warning: only the last --set {key} counts; write {key}=A,B for several values"
                        ));
                    }
                    swept.push(values.clone());
                }
            }
        }

        let sweep = fields.get("sweep").ok_or_else(|| {
            root.error("the suite has no `sweep`; `halobench init` writes an example")
        })?;
        let (mut blocks, mut count, mut budget) = (Vec::new(), 0, MAX_CASES + MAX_CASES / 10);
        for node in sweep.items() {
            let block = Block::parse(node, &swept, &mut budget)?;
            count += block.count();
            if count > MAX_CASES {
                return Err(node.error(TOO_MANY));
            }
            blocks.push(block);
        }
        let mut cases = Cases::with_capacity(count);
        blocks.iter().try_for_each(|block| block.expand(&mut cases))?;
        suite.cases = cases.list;
        if suite.cases.is_empty() {
            return Err(
                sweep.error("the sweep has no cases: it is empty, or all of it is excluded")
            );
        }
        match swept
            .iter()
            .map(|values| values[0].key())
            .find(|key| !suite.cases.iter().any(|case| key.workloads().contains(&case.workload)))
        {
            Some(key) => {
                Err(bad_input(format!("--set {key}: no workload of this suite has that key")))
            }
            None => Ok(suite),
        }
    }
}

#[cfg(test)]
#[path = "file_tests.rs"]
mod tests;
