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
        "build_per",
        "Keys for whose every value it is built again. The build gets each as a variable.",
    ),
    ("inputs", "Files or folders beside the suite, which are copied into each launch's folder."),
    ("output", "A file that it writes in that folder. The patterns read it too."),
    (
        "command",
        "The program and its arguments. No shell reads them, and {name} stands for a key's value.",
    ),
    ("time", "The pattern and unit of the time that it prints; by default the launch's wall time."),
    ("metrics", "Further numbers that it prints, each with a name and a pattern."),
    ("success", "A pattern that its output must have; otherwise the result is `wrong`."),
    ("failure", "A pattern that makes the result `wrong` if any line has it."),
    ("format", "The format of a table that it prints, which then gives many rows."),
];
pub const PATTERN: &[Field] = &[
    ("pattern", "A regular expression for one line, whose first group is the number."),
    ("unit", "The number's unit."),
    ("better", "Whether lower or higher is better."),
    (
        "match",
        "Which match counts: last, first, min, max, sum, mean or median. By default, the worst of the ranks' last.",
    ),
    (
        "agree",
        "Makes the number an answer, which may differ from the baseline's by at most this share.",
    ),
];

/// The programs of a suite by name.
pub type Programs = BTreeMap<String, ProgramSpec>;

/// How the matches of a pattern become one number.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Match {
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
    /// By default each rank's last match counts, and the worst of those.
    pub pick: Option<Match>,
    /// The relative tolerance, if the number is an answer.
    pub agree: Option<f64>,
}

/// One entry of `programs`. It is stored with each run for `resume`, so a new field needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramSpec {
    pub suite_dir: PathBuf,
    pub build: Option<String>,
    /// The names of keys.
    pub build_per: Vec<String>,
    pub inputs: Vec<String>,
    pub output: Option<String>,
    pub command: Vec<String>,
    /// The patterns of the time, if it has one, and of the other metrics.
    pub patterns: Vec<MetricPattern>,
    pub success: Option<String>,
    pub failure: Option<String>,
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
        let tolerance = |text: &str| {
            let share = text.parse().ok().filter(|share: &f64| (0.0..1.0).contains(share));
            share.ok_or_else(|| invalid!("`{text}` is not a relative tolerance, such as 1e-9 or 0"))
        };
        Ok(Self {
            name: name.to_owned(),
            pattern: pattern.to_string(),
            better: better.or(Measurement::new(name, 0.0, &unit).better),
            pick: fields.parse("match", pick)?,
            agree: fields.parse("agree", tolerance)?,
            unit,
        })
    }

    fn of_time(node: Node) -> Result<Self> {
        let time = Self::parse(TIME_US, node)?;
        match microseconds_in(&time.unit) {
            _ if time.agree.is_some() => {
                Err(node.error("a time is no answer; `agree` belongs under `metrics`"))
            }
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

/// A path, which may have placeholders.
fn path(node: Node) -> Result<String> {
    let path = node.word()?;
    names(&path).try_for_each(|name| key_of(name).map(drop)).map_err(|error| node.error(error))?;
    if path.trim().is_empty() { Err(node.error("the path is empty")) } else { Ok(path) }
}

fn build_key(node: Node) -> Result<String> {
    node.parse(|name| {
        let is_variable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_ascii_digit());
        match key_of(name)? {
            Some(_) if is_variable => Ok(name.to_owned()),
            _ => Err(invalid!("the build gets `{name}` as a variable, so it must be a key of letters, digits and `_`")),
        }
    })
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
        if let Some(node) = fields.get("build_per").filter(|_| fields.get("build").is_none()) {
            return Err(node.error("`build_per` needs a `build`"));
        }
        let each = |name: &str, parse: fn(Node) -> Result<String>| {
            fields.get(name).into_iter().flat_map(Node::items).map(parse).collect::<Result<_>>()
        };
        let pattern = |name: &str| {
            fields
                .get(name)
                .map(|node| Ok::<_, anyhow::Error>(regex(node)?.to_string()))
                .transpose()
        };
        Ok(Self {
            suite_dir: suite_dir.to_owned(),
            build: fields.get("build").map(Node::lines).transpose()?,
            command: command(
                fields.get("command").ok_or_else(|| node.error("the program needs a `command`"))?,
            )?,
            patterns,
            build_per: each("build_per", build_key)?,
            inputs: each("inputs", path)?,
            output: fields.get("output").map(path).transpose()?,
            success: pattern("success")?,
            failure: pattern("failure")?,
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

    /// The keys that its placeholders stand for, and those that it is built for.
    pub fn keys(&self) -> Vec<Key> {
        let words = self.command.iter().chain(&self.inputs).chain(&self.output);
        let names =
            words.flat_map(|word| names(word)).chain(self.build_per.iter().map(String::as_str));
        names.filter_map(|name| key_of(name).ok().flatten()).unique().collect()
    }
}
