//! The `programs` of a suite: how to build and run a user's own program, and how to read its
//! output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use halobench_model::{
    Better, InvalidInput, Key, Measurement, TIME_UNITS, TIME_US, invalid, microseconds_in, unknown,
};
use halobench_results::{Filter, LogReader};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::placeholders::{BUILD_DIR, SUITE_DIR, names};
use crate::yaml::{Field, Fields, Node};

pub const PROGRAM: &[Field] = &[
    (
        "build",
        "Bash commands that build it, once for each MPI, with $MPICC, $MPICXX, $MPIFC and $SUITE_DIR.",
    ),
    (
        "command",
        "The program and its arguments. No shell reads them, and {name} stands for a key's value.",
    ),
    ("time", "The pattern and unit of the time that it prints; by default the launch's wall time."),
    ("metrics", "Further numbers that it prints, each with a name and a pattern."),
    ("success", "A pattern that its output must have; otherwise the result is `wrong`."),
    ("format", "The format of a table that it prints, which then gives many rows."),
];
pub const PATTERN: &[Field] = &[
    ("pattern", "A regular expression for one line, whose first group is the number."),
    ("unit", "The number's unit."),
    ("better", "Whether lower or higher is better."),
    ("match", "Which match counts: last (the default), first, min, max, sum, mean or median."),
];

/// The programs of a suite by name.
pub type Programs = BTreeMap<String, ProgramSpec>;

/// How the matches of a pattern become one number.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Match {
    #[default]
    Last,
    First,
    Min,
    Max,
    Sum,
    Mean,
    Median,
}

/// Where a program's output has one number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MetricPattern {
    /// The metric's name. The program's time is `time_us`, whatever `unit` it is printed in.
    pub name: String,
    pub pattern: String,
    pub unit: String,
    pub better: Option<Better>,
    pub pick: Match,
}

/// One entry of `programs`. It is stored with each run for `resume`, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramSpec {
    pub suite_dir: PathBuf,
    pub build: Option<String>,
    pub command: Vec<String>,
    /// The patterns of the time, if it has one, and of the other metrics.
    pub patterns: Vec<MetricPattern>,
    pub success: Option<String>,
    pub format: Option<String>,
}

fn regex(node: Node) -> Result<Regex> {
    let text = node.text()?;
    if text.contains('\n') || text.replace(r"\\", "").contains(r"\n") {
        return Err(node.error(
            "a pattern is matched against one line at a time, so it cannot hold a line break",
        ));
    }
    Regex::new(text).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        node.error(format!("`{text}` is not a regular expression: {cause}"))
    })
}

impl MetricPattern {
    /// `node` is a map with the fields of `PATTERN`, or only the pattern.
    fn parse(name: &str, node: Node) -> Result<Self> {
        let fields =
            if node.is_map() { node.fields(PATTERN)? } else { Fields::only("pattern", node) };
        let source =
            fields.get("pattern").ok_or_else(|| node.error("a `pattern` is missing here"))?;
        let pattern = regex(source)?;
        if pattern.captures_len() < 2 {
            return Err(source
                .error(r"the pattern needs parentheses around the number, as in 'time: (\S+)'"));
        }
        let unit = fields.text("unit")?.unwrap_or_default();
        let better = fields.parse("better", |text| {
            text.parse().map_err(|_| unknown("direction", text, ["lower", "higher"]))
        })?;
        let pick = |text: &str| {
            text.parse().map_err(|_| unknown("match", text, Match::VARIANTS.iter().copied()))
        };
        Ok(Self {
            name: name.to_owned(),
            pattern: pattern.to_string(),
            better: better.or(Measurement::new(name, 0.0, &unit).better),
            pick: fields.parse("match", pick)?.unwrap_or_default(),
            unit,
        })
    }

    fn of_time(node: Node) -> Result<Self> {
        let time = Self::parse(TIME_US, node)?;
        match microseconds_in(&time.unit) {
            Some(_) if time.better == Some(Better::Lower) => Ok(time),
            Some(_) => {
                Err(node.error("a time is better when it is lower; put a rate under `metrics`"))
            }
            None => {
                let units = TIME_UNITS.iter().map(|unit| unit.0).join(", ");
                Err(node.error(format!("the time needs a `unit`, which is one of {units}")))
            }
        }
    }
}

/// The key that a placeholder stands for, or `None` if it stands for a folder.
fn key_of(name: &str) -> Result<Option<Key>, InvalidInput> {
    let key = Key::any(name);
    let is_column = Filter::reserved_names()
        .chain(["env", "exclude"])
        .any(|own| own.eq_ignore_ascii_case(name));
    match key {
        _ if [SUITE_DIR, BUILD_DIR].contains(&name) => Ok(None),
        Key::Open(_) if !is_column => Ok(Some(key)),
        _ if key.form().is_some() && key != Key::Workload => Ok(Some(key)),
        _ => Err(invalid!(
            "`{name}` has another meaning in halobench; give the placeholder {{{name}}} another name"
        )),
    }
}

fn command(node: Node) -> Result<Vec<String>> {
    let words = match node.list() {
        Some(items) => items.into_iter().map(Node::word).collect::<Result<_>>()?,
        None => node.parse(|line| shlex::split(line).ok_or("a quote is not closed".into()))?,
    };
    if words.first().is_none_or(String::is_empty) {
        return Err(node.error("the command is empty"));
    }
    let is_shell_syntax =
        |word: &&String| ["|", "||", "&&", ";", ">", ">>", "<", "2>&1"].contains(&word.as_str());
    if let Some(word) = words.iter().find(is_shell_syntax).filter(|_| node.list().is_none()) {
        return Err(node.error(format!(
            "no shell reads the command, so `{word}` has no effect; put such commands in a script"
        )));
    }
    let program = Path::new(&words[0]).file_name().unwrap_or_default().to_string_lossy();
    if ["mpirun", "mpiexec", "srun"].contains(&program.split('.').next().unwrap_or_default()) {
        return Err(node.error(format!("halobench starts the command with each MPI's launcher; leave `{program}` and its options out")));
    }
    for name in words.iter().flat_map(|word| names(word)) {
        key_of(name).map_err(|error| node.error(error))?;
    }
    Ok(words)
}

impl ProgramSpec {
    fn parse(node: Node, suite_dir: &Path) -> Result<Self> {
        let fields = node.fields(PROGRAM)?;
        let mut patterns =
            Vec::from_iter(fields.get("time").map(MetricPattern::of_time).transpose()?);
        for (name, metric) in
            fields.get("metrics").map(Node::entries).transpose()?.unwrap_or_default()
        {
            if Measurement::has_column(name)
                || patterns.iter().any(|other| other.name.eq_ignore_ascii_case(name))
            {
                return Err(metric
                    .error(format!("there is a metric `{name}` already; choose another name")));
            }
            patterns.push(MetricPattern::parse(name, metric)?);
        }
        let format = fields.parse("format", |text| {
            let known = LogReader::format_names().find(|name| name.eq_ignore_ascii_case(text));
            known
                .map(str::to_owned)
                .ok_or_else(|| unknown("format", text, LogReader::format_names()))
        })?;
        if let Some(node) = fields.get("format").filter(|_| !patterns.is_empty()) {
            return Err(node
                .error("a `format` gives the times and metrics; leave out `time` and `metrics`"));
        }
        Ok(Self {
            suite_dir: suite_dir.to_owned(),
            build: fields.get("build").map(Node::lines).transpose()?,
            command: command(
                fields.get("command").ok_or_else(|| node.error("the program needs a `command`"))?,
            )?,
            patterns,
            success: fields
                .get("success")
                .map(regex)
                .transpose()?
                .map(|pattern| pattern.to_string()),
            format,
        })
    }

    pub(super) fn parse_all(node: Option<Node>, suite_dir: &Path) -> Result<Programs> {
        let entries = node.map(Node::entries).transpose()?.unwrap_or_default();
        entries
            .into_iter()
            .map(|(name, node)| Ok((name.trim().to_owned(), Self::parse(node, suite_dir)?)))
            .collect()
    }

    /// The keys that the command's placeholders stand for.
    pub fn keys(&self) -> Vec<Key> {
        let names = self.command.iter().flat_map(|word| names(word));
        names.filter_map(|name| key_of(name).ok().flatten()).unique().collect()
    }
}
