//! Parses a suite file. A suite says what to measure, and holds nothing specific to a cluster.

use std::collections::HashSet;
use std::path::{self, Path};
use std::time::Duration;

use anyhow::Result;
use halobench_analysis::Expectation;
use halobench_dataset::Weights;
use halobench_model::protocol::USUAL_SAMPLING;
use halobench_model::{
    Case, InvalidInput, Key, KeyValue, Method, Patterns, UNSET, Value, invalid, unknown,
};
use halobench_report::figures::FigureSpec;
use halobench_results::Filter;
use halobench_results::secrets::learn_json;
use itertools::Itertools;

use super::defaults::SiteDefaults;
use super::expand::{Block, Cases};
use super::figure::{check_keys, figure};
use super::overrides::{KeyOverride, margin, repeats};
use super::patterns::parse_patterns;
use super::sweeps::{is_open, refuse_secrets};
use super::values::{MAX_CASES, TOO_MANY};
use super::weights::WeightedCases;
use super::{EXPECT, Override, ProgramSpec, Programs, Repeats, bundled, expectations};
use crate::exit::bad_input;
use crate::output::note;
use crate::yaml::{Document, Field, Fields, Node, duration};

pub const SUITE: &[Field] = &[
    ("name", "The suite's name; by default its file's."),
    ("description", "One line on what it is for."),
    (
        "repeats",
        "Independent launches of every case; 3 by default. With `auto`, as many as its verdict needs.",
    ),
    ("budget", "The most time that `repeats: auto` or `tune` may spend; 10m by default."),
    (
        "margin",
        "The smallest difference that `repeats: auto` or `tune` must resolve; 5% by default.",
    ),
    (
        "sampling",
        "How long each case is timed in one launch, unless it has `iters`; 40ms by default.",
    ),
    ("timeout", "The time that one case may take, such as 60s (the default) or 10m."),
    ("seed", "Fixes the random order of the launches; 1 by default."),
    ("programs", "Your own programs by name, which a block runs with `program`."),
    ("patterns", "Lists of messages by name, which a block exchanges with `messages`."),
    (
        "application_time",
        "How long the application runs for which the blocks have a `weight`, such as 12s.",
    ),
    ("sweep", "Blocks. Each is the product of its keys, and the blocks are joined."),
    (
        "baseline",
        "What `repeats: auto` and the report compare with, such as mpi=openmpi or method=datatype.",
    ),
    (
        "sign_off",
        "Whether the report opens with whether each candidate can safely replace the baseline.",
    ),
    ("figures", "Figures to draw besides the default ones."),
    ("default_figures", "With false, a run draws only the suite's own figures."),
    EXPECT,
];

pub const USUAL_MARGIN: f64 = 0.05;

/// The part of a suite that concerns its report.
pub struct Presentation {
    pub baseline: Option<(Key, Value)>,
    pub sign_off: bool,
    pub figures: Vec<(FigureSpec, Filter)>,
    pub default_figures: bool,
}

impl Default for Presentation {
    fn default() -> Self {
        Self { baseline: None, sign_off: false, figures: Vec::new(), default_figures: true }
    }
}

impl Presentation {
    pub fn of_stored(suite_text: &str) -> Result<Self> {
        Self::parse(&Document::parse("the run's suite", suite_text)?.root().fields(SUITE)?, None)
    }

    /// What a run with these MPI builds is compared with, in order of preference: the suite's
    /// baseline, the first MPI that works, a swept variable's `unset` or else its first value, and
    /// except for a sign-off the usual method. `values` are those of the cases' keys, in the suite's order.
    pub fn baselines(
        &self,
        mpis: &[String],
        values: impl Iterator<Item = (Key, Value)>,
    ) -> Vec<(Key, Value)> {
        let variables = values.filter(|own| own.0.variable().is_some()).unique_by(|own| own.0);
        let variables = variables.flat_map(|first| [(first.0, UNSET.into()), first]);
        let methods = [Method::Datatype, Method::Mpi].map(|method| (Key::Method, method.value()));
        let methods = methods.into_iter().filter(|_| !self.sign_off);
        let mpis = mpis.iter().map(|mpi| (Key::Mpi, mpi.as_str().into()));
        self.baseline.iter().cloned().chain(mpis).chain(variables).chain(methods).collect()
    }

    /// Refuses keys that are neither built in nor among `open_keys`, if those are given.
    fn parse(fields: &Fields, open_keys: Option<&[Key]>) -> Result<Self> {
        let baseline = |text: &str| {
            let (name, value) = text.split_once('=').unwrap_or(("mpi", text));
            let key = Key::any(name);
            open_keys.iter().try_for_each(|known| check_keys([key], known))?;
            match key.parse_value(value.trim()) {
                Err(_) if open_keys.is_none_or(|known| known.contains(&key)) => {
                    Ok((key, Value::of_text(value.trim())))
                }
                parsed => parsed,
            }
        };
        let figures = fields.get("figures").map(Node::items).unwrap_or_default().into_iter();
        Ok(Self {
            baseline: fields.parse("baseline", baseline)?,
            sign_off: fields.parse("sign_off", bool::parse)?.unwrap_or(false),
            default_figures: fields.parse("default_figures", bool::parse)?.unwrap_or(true),
            figures: figures.map(|node| figure(node, open_keys)).try_collect()?,
        })
    }
}

/// A parsed suite, with its sweep expanded into cases.
pub struct Suite {
    pub name: String,
    pub description: String,
    pub repeats: Repeats,
    pub budget: Duration,
    pub margin: f64,
    pub expect: Vec<Expectation>,
    pub sampling: Duration,
    pub timeout: Duration,
    pub seed: u32,
    /// Whether some block has `ranks: all`.
    pub has_all_ranks: bool,
    pub programs: Programs,
    pub patterns: Patterns,
    pub baseline: Option<(Key, Value)>,
    /// The cases in the order of their blocks, without duplicates.
    pub cases: Vec<Case>,
    /// The cases that `algorithm: all` must not stand for.
    pub(super) excluded: HashSet<Case>,
    pub(super) weighted: WeightedCases,
    pub(super) application_time: Option<Duration>,
    /// The suite's YAML source, which is stored with the run.
    pub text: String,
}

impl Suite {
    /// The weight of each case, where a race over the keys `over` may have added some.
    pub fn weights(&self, over: &[Key]) -> Weights {
        self.weighted.weights(&self.cases, over, self.application_time)
    }

    /// `source` is a file, or else the name of a bundled suite.
    pub fn load(source: &Path, overrides: &[Override], defaults: SiteDefaults) -> Result<Self> {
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
        Self::parse(&document, source, overrides, defaults)
    }

    pub fn bundled(name: &str) -> Result<Self> {
        Self::parse(
            &Document::parse(name, bundled::text(name).unwrap_or_default())?,
            name.as_ref(),
            &[],
            SiteDefaults::default(),
        )
    }

    fn parse(
        document: &Document,
        source: &Path,
        overrides: &[Override],
        defaults: SiteDefaults,
    ) -> Result<Self> {
        let root = document.root();
        if let Some((name, node)) = root.entries()?.into_iter().find(|entry| {
            (Key::named(entry.0).is_ok() || entry.0 == "env") && !entry.1.is_anchored()
        }) {
            return Err(node.error(format!("`{name}` belongs in a block under `sweep:`")));
        }
        let fields = root.fields(SUITE)?;
        let (file_name, path) = (source.file_stem().unwrap_or_default(), path::absolute(source)?);
        let mut suite = Self {
            name: fields.text("name")?.unwrap_or_else(|| file_name.to_string_lossy().into_owned()),
            description: fields.text("description")?.unwrap_or_default(),
            repeats: fields.parse("repeats", repeats)?.unwrap_or(Repeats::Fixed(3)),
            budget: fields.parse("budget", duration)?.unwrap_or(Duration::from_secs(600)),
            margin: fields.parse("margin", margin)?.unwrap_or(USUAL_MARGIN),
            expect: Vec::new(),
            sampling: fields.parse("sampling", duration)?.unwrap_or(USUAL_SAMPLING),
            timeout: fields.parse("timeout", duration)?.unwrap_or(Duration::from_secs(60)),
            seed: fields.parse("seed", u32::parse)?.unwrap_or(1),
            programs: ProgramSpec::parse_all(
                fields.get("programs"),
                path.parent().unwrap_or(&path),
            )?,
            patterns: parse_patterns(fields.get("patterns"))?,
            has_all_ranks: false,
            baseline: None,
            cases: Vec::new(),
            excluded: HashSet::new(),
            weighted: WeightedCases::default(),
            application_time: fields.parse("application_time", duration)?,
            text: document.text.clone(),
        };
        learn_json(&serde_json::json!(suite.programs));
        let mut swept = Vec::new();
        for change in overrides {
            match change {
                Override::Repeats(repeats) => suite.repeats = *repeats,
                Override::Budget(budget) => suite.budget = *budget,
                Override::Margin(margin) => suite.margin = *margin,
                Override::Timeout(timeout) => suite.timeout = *timeout,
                Override::Seed(seed) => suite.seed = *seed,
                // `--set sampling` changes the suite's setting, unless a program has a key of its own with
                // that name.
                Override::Values(KeyOverride {
                    key: key @ Key::Open("sampling"), exact, ..
                }) if !suite.programs.values().flat_map(ProgramSpec::keys).contains(key) => {
                    let text = exact.iter().map(|own| own.value()).join(",");
                    suite.sampling = duration(&text)
                        .map_err(|error| bad_input(format!("--set sampling: {error}")))?;
                }
                Override::Values(values) => {
                    let key = values.key;
                    suite.check_values(values)?;
                    if swept.iter().any(|earlier: &KeyOverride| earlier.key == key) {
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
            let block = Block::parse(node, &suite.programs, &swept, &defaults, &mut budget)?;
            count += block.count();
            if count > MAX_CASES {
                return Err(node.error(TOO_MANY));
            }
            suite.has_all_ranks |= block.has_all_ranks();
            blocks.push(block);
        }
        let mut cases = Cases::with_capacity(count);
        for (number, block) in blocks.iter().enumerate() {
            let weighted = block.expand(&mut cases, &suite.patterns)?;
            suite.weighted.add(number, block.weight.unwrap_or_default(), weighted);
        }
        if let Some(node) = fields.get("application_time")
            && blocks.iter().all(|block| block.weight.is_none())
        {
            return Err(node.error("it makes no difference, because no block has a `weight`"));
        }
        (suite.cases, suite.excluded) = (cases.list, cases.excluded);
        if suite.cases.is_empty() {
            return Err(
                sweep.error("the sweep has no cases: it is empty, or all of it is excluded")
            );
        }
        let open_keys = suite.open_keys();
        let is_used = |key: &Key| {
            let has_it = |case: &Case| {
                key.applies_to(case.workload)
                    && (*key != Key::Size || case.messages.get().is_none())
                    && (*key != Key::Size || case.program.get().is_none() || case.uses(*key))
            };
            open_keys.contains(key) || suite.cases.iter().any(has_it)
        };
        if let Some(key) = swept.iter().map(|change| change.key).find(|key| !is_used(key)) {
            return Err(bad_input(format!("--set {key}: no workload of this suite has that key")));
        }
        // The table that a program prints may have open keys that the suite does not know.
        let prints_tables = suite.programs.values().any(|program| program.format.is_some());
        let open_keys = (!prints_tables).then_some(&open_keys[..]);
        suite.baseline = Presentation::parse(&fields, open_keys)?.baseline;
        suite.expect = expectations(fields.get("expect"), true, open_keys)?;
        Ok(suite)
    }

    /// The variables and the programs' own keys that the cases have.
    pub(super) fn open_keys(&self) -> Vec<Key> {
        self.cases.iter().flat_map(|case| &case.open).map(|entry| entry.0).unique().collect()
    }

    /// Fails if no row under `mpis` can have the baseline's value. That is not known of a key that
    /// belongs to a run, or that a program's table may give.
    pub fn check_baseline(&self, mpis: &[String]) -> Result<(), InvalidInput> {
        let Some((key, value)) = self.baseline.as_ref().filter(|(key, _)| !key.belongs_to_run())
        else {
            return Ok(());
        };
        let values: Vec<Value> = match key {
            Key::Mpi => mpis.iter().map(|name| name.as_str().into()).collect(),
            _ if self.programs.values().any(|program| program.format.is_some()) => return Ok(()),
            _ => self.cases.iter().map(|case| case.value(*key)).unique().collect(),
        };
        match values.contains(value) {
            true => Ok(()),
            false => Err(invalid!(
                "the suite's `baseline` is {key}={value}, but {key} is only {}",
                values.iter().take(12).join(", ")
            )),
        }
    }

    /// Refuses a `--set` whose key is unknown or whose values do not fit that key.
    fn check_values(&self, change: &KeyOverride) -> Result<()> {
        let KeyOverride { key, typed, exact } = change;
        refuse_secrets(exact).map_err(|error| bad_input(format!("--set: {error}")))?;
        let own_keys = self.programs.values().flat_map(ProgramSpec::keys).collect_vec();
        let error = match typed {
            Ok(_) => return Ok(()),
            Err(_) if is_open(*key, own_keys.contains(key)) => return Ok(()),
            Err(error) if key.form().is_some() => error.clone(),
            Err(_) => {
                unknown("key", key.name(), own_keys.iter().chain(Key::ALL).map(|key| key.name()))
            }
        };
        Err(bad_input(format!("--set {key}: {error}")))
    }
}

#[cfg(test)]
#[path = "file_tests.rs"]
mod tests;
